#include "common/mysql/catalog.h"

#include "common/base/long_step.h"
#include "common/base/number.h"
#include "common/base/text.h"
#include "common/ddl/statement.h"
#include "common/model/shadow.h"
#include "common/mysql/labels.h"
#include "common/mysql/script.h"

/* Adds a query for the tables of one database, or with NULL of all. `names`, a list in SQL, may
 * narrow that. Some servers compare names without case here. */
static void ask_for_tables(struct script *script, const char *columns, const char *db,
                           const char *names)
{
    struct buffer scope = {0};
    if (db) {
        buffer_add_text(&scope, "WHERE TABLE_SCHEMA = ");
        add_quoted_text(&scope, db);
    }
    if (names)
        buffer_printf(&scope, " AND TABLE_NAME IN (%s)", names);
    strings_printf(
        &script->queries,
        "SELECT TABLE_SCHEMA, TABLE_NAME, %s FROM information_schema.TABLES %s ORDER BY 1, 2",
        columns, buffer_text(&scope));
    buffer_free(&scope);
}

static bool run_and_free(struct source *source, struct script *script, struct error *err)
{
    bool ok = script_run(script, source->control, err);
    strings_free(&script->queries);
    return ok;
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

static void take_sizes(void *listing, size_t number, MYSQL_RES *rows)
{
    (void)number;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        struct listed *listed = find_by_name(listing, row[0], row[1]);
        if (listed)
            parse_unsigned(row[2], &listed->rows);
    }
}

/* Asks only for the named tables, since the server opens each one to estimate its size. If a list
 * is too long, it asks for the whole database. */
static bool add_sizes(struct source *source, const struct map *names_by_database,
                      struct map *listing, struct error *err)
{
    enum { MOST_BYTES = 32 << 10 };
    struct script script = {.take_rows = take_sizes, .context = listing};
    MAP_EACH(db, names_by_database) {
        struct buffer *names = db->value;
        ask_for_tables(&script, "TABLE_ROWS", db->key,
                       names->length <= MOST_BYTES ? buffer_text(names) : NULL);
    }
    return run_and_free(source, &script, err);
}

struct listings {
    const struct strings *databases; /* NULL for one listing of the whole server */
    struct map *maps;
};

static void take_listing(void *context, size_t number, MYSQL_RES *rows)
{
    enum { DB, NAME, TYPE, ENGINE };
    const struct listings *listings = context;
    const char *db = listings->databases ? listings->databases->items[number] : NULL;
    struct map *listing = &listings->maps[number];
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
}

static bool list(struct source *source, struct listings *listings, struct error *err)
{
    const struct strings *databases = listings->databases;
    struct script script = {.take_rows = take_listing, .context = listings};
    for (size_t i = 0; i < (databases ? databases->count : 1); i++)
        ask_for_tables(&script, "TABLE_TYPE, ENGINE", databases ? databases->items[i] : NULL, NULL);
    return run_and_free(source, &script, err);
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
    bool ok = list(source, &(struct listings){NULL, &all}, err);
    MAP_EACH(entry, &all) {
        if (!is_wanted(source, &all, entry->value))
            continue;
        struct listed *listed = memory_zeroed(1, sizeof *listed);
        *listed = *(struct listed *)entry->value;
        map_put(listing, table_retain(listed->table)->id, listed);
        add_name(&databases, listed->table);
    }
    catalog_list_free(&all);
    ok = ok && (!with_sizes || add_sizes(source, &databases, listing, err));
    map_free(&databases, names_free);
    return ok;
}

bool catalog_list_databases(struct source *source, const struct strings *databases,
                            struct map *listings, struct error *err)
{
    return list(source, &(struct listings){databases, listings}, err);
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

/* What the server has said to SHOW CREATE TABLE. */
struct answer {
    unsigned error_number;
    struct buffer text; /* the statement, or the error's message */
};

struct prefetching {
    struct catalog_prefetch *prefetch;
    struct connection *connection;
    struct long_step step;
};

void catalog_prefetch_add(struct catalog_prefetch *prefetch, const struct table_state *table_state)
{
    if (!map_get(&prefetch->answers, table_state->id))
        map_put(&prefetch->answers, table_state->id, memory_zeroed(1, sizeof(struct answer)));
}

static void add_statement(struct buffer *text, MYSQL_RES *rows)
{
    MYSQL_ROW row = mysql_fetch_row(rows);
    if (row && mysql_num_fields(rows) > 1 && row[1])
        buffer_add(text, row[1], mysql_fetch_lengths(rows)[1]);
}

static struct answer *answer_at(const struct prefetching *prefetching, size_t number)
{
    return prefetching->prefetch->answers.entries[number].value;
}

static void take_statement(void *context, size_t number, MYSQL_RES *rows)
{
    struct prefetching *prefetching = context;
    long_step_next(&prefetching->step);
    add_statement(&answer_at(prefetching, number)->text, rows);
}

static bool take_refusal(void *context, size_t number, const struct error *err)
{
    const struct prefetching *prefetching = context;
    struct answer *answer = answer_at(prefetching, number);
    answer->error_number = prefetching->connection->error_number;
    buffer_add_text(&answer->text, mysql_error(prefetching->connection->mysql));
    return err->kind == ERROR_FATAL;
}

/* Unlike information_schema, SHOW CREATE TABLE is refused to a user who may see only some columns,
 * so no definition is ever partial. */
#define SHOW_DEFINITION "SHOW CREATE TABLE %s"

bool catalog_prefetch_read(struct catalog_prefetch *prefetch, struct source *source,
                           struct error *err)
{
    struct prefetching prefetching = {
        prefetch, source->control,
        long_step_begin("reading the source's definitions", prefetch->answers.count)};
    struct script script = {
        .take_rows = take_statement, .take_failure = take_refusal, .context = &prefetching};
    MAP_EACH(entry, &prefetch->answers)
        strings_printf(&script.queries, SHOW_DEFINITION, entry->key);
    return run_and_free(source, &script, err);
}

static void answer_free(void *answer)
{
    buffer_free(&((struct answer *)answer)->text);
    free(answer);
}

void catalog_prefetch_free(struct catalog_prefetch *prefetch)
{
    map_free(&prefetch->answers, answer_free);
}

/* A refusal in the prefetch becomes the connection's last error, as if it had just come. */
static bool show_definition(struct source *source, const struct catalog_prefetch *prefetch,
                            const struct table_state *table_state, struct buffer *text,
                            struct error *err)
{
    struct answer *answer = prefetch ? map_get(&prefetch->answers, table_state->id) : NULL;
    if (answer && answer->error_number)
        return connection_fail_with(source->control, answer->error_number,
                                    buffer_text(&answer->text), err);
    if (answer) {
        buffer_add(text, buffer_text(&answer->text), answer->text.length);
        return true;
    }
    MYSQL_RES *rows = connection_query(source->control, err, SHOW_DEFINITION, table_state->id);
    if (!rows)
        return false;
    add_statement(text, rows);
    mysql_free_result(rows);
    return true;
}

static bool read_definition(struct source *source, const struct catalog_prefetch *prefetch,
                            const struct table_state *table_state, struct table **definition,
                            struct error *err)
{
    struct buffer text = {0};
    if (!show_definition(source, prefetch, table_state, &text, err))
        return connection_found_nothing(source->control) ||
               connection_needs(source->control, "SELECT", table_state->id, err);
    struct dialect dialect = {
        .version = source->server.version, .mariadb = source->server.mariadb, .is_printed = true};
    const char *statement = buffer_text(&text);
    bool ok = !text_after(statement, "CREATE TABLE") ||
              (*definition = statement_define(
                   statement, text.length, &(struct table_name){table_state->db, table_state->name},
                   &dialect, err)) ||
              error_wrap(err, "cannot read the definition of %s.%s; leave it out with --exclude",
                         table_state->db, table_state->name);
    buffer_free(&text);
    return ok;
}

bool catalog_define(struct source *source, const struct catalog_prefetch *prefetch,
                    const struct table_state *table_state, struct table **definition,
                    struct error *err)
{
    *definition = NULL;
    if (!read_definition(source, prefetch, table_state, definition, err))
        return !table_state->is_captured && (err->kind == ERROR_SETUP || err->kind == ERROR_FATAL);
    return !*definition ||
           (labels_settle(source, *definition, err) &&
            (!table_state->is_captured || labels_look_up(source, *definition, err)));
}

bool catalog_print(struct source *source, const struct catalog_prefetch *prefetch,
                   const struct table_state *table_state, char **statement, struct error *err)
{
    struct buffer text = {0};
    bool ok = show_definition(source, prefetch, table_state, &text, err);
    const char *printed = buffer_text(&text);
    *statement =
        text.length && is_utf8_text(printed, strlen(printed)) ? string_copy(printed) : NULL;
    buffer_free(&text);
    return ok || connection_found_nothing(source->control);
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
