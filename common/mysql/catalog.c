#include "common/mysql/catalog.h"

#include "common/base/number.h"
#include "common/base/text.h"
#include "common/ddl/statement.h"
#include "common/model/shadow.h"
#include "common/mysql/labels.h"

/* Lists the tables of one database, or with NULL of all. `names`, a list in SQL, may narrow that.
 * Some servers compare names without case here. */
static MYSQL_RES *query_tables(struct source *source, const char *columns, const char *db,
                               const char *names, struct error *err)
{
    struct buffer scope = {0};
    if (db) {
        buffer_add_text(&scope, "WHERE TABLE_SCHEMA = ");
        add_quoted_text(&scope, db);
    }
    if (names)
        buffer_printf(&scope, " AND TABLE_NAME IN (%s)", names);
    MYSQL_RES *rows = connection_query(
        source->control, err,
        "SELECT TABLE_SCHEMA, TABLE_NAME, %s FROM information_schema.TABLES %s ORDER BY 1, 2",
        columns, buffer_text(&scope));
    buffer_free(&scope);
    return rows;
}

static void add_name(struct map *by_database, const struct table *table)
{
    struct buffer *names = map_get(by_database, table->db);
    if (names)
        buffer_add_char(names, ',');
    else
        map_put(by_database, table->db, names = memory_zeroed(1, sizeof *names));
    add_quoted_text(names, table->name);
}

static void names_free(void *names)
{
    buffer_free(names);
    free(names);
}

/* Asks only for the named tables, since the server opens each one to estimate its size. If the list
 * is too long, it asks for the whole database. */
static bool add_sizes(struct source *source, const char *db, struct buffer *names,
                      struct map *listing, struct error *err)
{
    enum { MOST_BYTES = 32 << 10 };
    MYSQL_RES *rows = query_tables(source, "TABLE_ROWS", db,
                                   names->length <= MOST_BYTES ? buffer_text(names) : NULL, err);
    if (!rows)
        return false;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        struct listed *listed = find_by_name(listing, row[0], row[1]);
        if (listed)
            parse_unsigned(row[2], &listed->rows);
    }
    mysql_free_result(rows);
    return true;
}

static bool list(struct source *source, const char *db, struct map *listing, struct error *err)
{
    enum { DB, NAME, TYPE, ENGINE };
    MYSQL_RES *rows = query_tables(source, "TABLE_TYPE, ENGINE", db, NULL, err);
    if (!rows)
        return false;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        if ((db && !text_equal(row[DB], db)) || find_by_name(listing, row[DB], row[NAME]))
            continue;
        struct listed *listed = memory_zeroed(1, sizeof *listed);
        listed->table = table_new(row[DB], row[NAME]);
        listed->is_table =
            text_equal(row[TYPE], "BASE TABLE") || text_equal(row[TYPE], "SYSTEM VERSIONED");
        listed->has_read_view = text_equal(row[ENGINE], "InnoDB");
        map_put(listing, listed->table->id, listed);
    }
    mysql_free_result(rows);
    return true;
}

static bool is_wanted(const struct source *source, const struct map *all,
                      const struct listed *listed)
{
    const char *db = listed->table->db, *name = listed->table->name;
    return listed->is_table && selection_has(&source->selection, db, name) &&
           (registry_find(&source->registry, db, name) ||
            selection_names(&source->selection, db, name) ||
            !(shadow_has_original_in(all, db, name) ||
              registry_has_original_of(&source->registry, db, name)));
}

bool catalog_list(struct source *source, bool with_sizes, struct map *listing, struct error *err)
{
    struct map all = {0}, databases = {0};
    bool ok = list(source, NULL, &all, err);
    MAP_EACH(entry, &all) {
        if (!is_wanted(source, &all, entry->value))
            continue;
        struct listed *listed = memory_zeroed(1, sizeof *listed);
        *listed = *(struct listed *)entry->value;
        map_put(listing, table_retain(listed->table)->id, listed);
        add_name(&databases, listed->table);
    }
    catalog_list_free(&all);
    MAP_EACH(db, &databases)
        ok = ok && (!with_sizes || add_sizes(source, db->key, db->value, listing, err));
    map_free(&databases, names_free);
    return ok;
}

bool catalog_list_database(struct source *source, const char *db, struct map *listing,
                           struct error *err)
{
    return list(source, db, listing, err);
}

static void listed_free(void *listed)
{
    table_release(((struct listed *)listed)->table);
    free(listed);
}

void catalog_list_free(struct map *listing)
{
    map_free(listing, listed_free);
}

bool catalog_databases(struct source *source, struct map *collations, struct error *err)
{
    MYSQL_RES *rows = connection_query(source->control, err,
                                       "SELECT SCHEMA_NAME, DEFAULT_CHARACTER_SET_NAME,"
                                       " DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA");
    if (!rows)
        return false;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        struct collation *collation = memory_zeroed(1, sizeof *collation);
        collation_set(collation, row[1], row[2]);
        collation_delete(map_put(collations, row[0], collation));
    }
    mysql_free_result(rows);
    return true;
}

/* Unlike information_schema, SHOW CREATE TABLE is refused to a user who may see only some columns,
 * so no definition is ever partial. */
static bool read_definition(struct source *source, const struct table_state *table_state,
                            struct table **definition, struct error *err)
{
    MYSQL_RES *rows =
        connection_query(source->control, err, "SHOW CREATE TABLE %s", table_state->id);
    if (!rows)
        return connection_found_nothing(source->control) ||
               connection_needs(source->control, "SELECT", table_state->id, err);
    struct dialect dialect = {
        .version = source->server.version, .mariadb = source->server.mariadb, .is_printed = true};
    MYSQL_ROW row = mysql_fetch_row(rows);
    bool ok = !row || !text_after(row[1], "CREATE TABLE") ||
              (*definition = statement_define(
                   row[1], mysql_fetch_lengths(rows)[1],
                   &(struct table_name){table_state->db, table_state->name}, &dialect, err)) ||
              error_wrap(err, "cannot read the definition of %s.%s; leave it out with --exclude",
                         table_state->db, table_state->name);
    mysql_free_result(rows);
    return ok;
}

bool catalog_define(struct source *source, const struct table_state *table_state,
                    struct table **definition, struct error *err)
{
    *definition = NULL;
    if (!read_definition(source, table_state, definition, err))
        return !table_state->is_captured && (err->kind == ERROR_SETUP || err->kind == ERROR_FATAL);
    return !*definition ||
           (labels_settle(source, *definition, err) &&
            (!table_state->is_captured || labels_look_up(source, *definition, err)));
}

bool catalog_print(struct source *source, const struct table_state *table_state, char **statement,
                   struct error *err)
{
    MYSQL_RES *rows =
        connection_query(source->control, err, "SHOW CREATE TABLE %s", table_state->id);
    MYSQL_ROW row = rows ? mysql_fetch_row(rows) : NULL;
    *statement = row && is_utf8_text(row[1], strlen(row[1])) ? string_copy(row[1]) : NULL;
    mysql_free_result(rows);
    return rows || connection_found_nothing(source->control);
}

bool catalog_probe_unlisted(struct source *source, const char *db, const char *name, bool *exists,
                            struct error *err)
{
    struct connection *control = source->control;
    struct table *table = table_new(db, name);
    *exists = connection_run(control, err, "SELECT 1 FROM %s LIMIT 0", table->id);
    bool ok = *exists || connection_found_nothing(control);
    if (!ok && connection_was_denied(control))
        error_set(
            err, ERROR_SETUP,
            "%s.%s no longer shows to the job's user, who may not ask whether it still exists "
            "(MySQL error %u). To leave it as it is in the sink, use --exclude. If it has been "
            "dropped, grant SELECT on its database. Otherwise run: GRANT SELECT ON %s TO %s;",
            db, name, control->error_number, table->id, control->account);
    else if (!ok && err->kind == ERROR_FATAL)
        error_wrap(err, "cannot tell whether %s.%s is gone; leave it out with --exclude", db, name);
    table_release(table);
    return ok;
}
