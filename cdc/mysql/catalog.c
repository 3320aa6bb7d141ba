#include "cdc/mysql/catalog.h"

#include "cdc/base/number.h"
#include "cdc/base/text.h"
#include "cdc/ddl/column_type.h"
#include "cdc/mysql/charsets.h"

/* Above this many wanted tables, one query for their whole database is the cheaper. */
enum { FEW_TABLES = 16 };

/* A condition for information_schema's tables; the name may be NULL. Some servers compare names
 * without case there, so every row is matched again by its own name. */
static char *scope_of(const char *db, const char *name)
{
    struct buffer sql = {0};
    buffer_add_text(&sql, "TABLE_SCHEMA = ");
    add_quoted_text(&sql, db);
    if (name) {
        buffer_add_text(&sql, " AND TABLE_NAME = ");
        add_quoted_text(&sql, name);
    }
    return buffer_take(&sql);
}

static bool add_sizes(struct source *source, const char *db, struct map *listing, struct error *err)
{
    char *scope = scope_of(db, NULL);
    MYSQL_RES *rows = connection_query(
        source->control, err,
        "SELECT TABLE_NAME, TABLE_ROWS FROM information_schema.TABLES WHERE %s", scope);
    free(scope);
    if (!rows)
        return false;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        struct listed *listed = find_by_name(listing, db, row[0]);
        if (listed)
            parse_unsigned(row[1], &listed->rows);
    }
    mysql_free_result(rows);
    return true;
}

bool catalog_list(struct source *source, bool with_sizes, struct map *listing, struct error *err)
{
    enum { DB, NAME, ENGINE };
    MYSQL_RES *rows =
        connection_query(source->control, err,
                         "SELECT TABLE_SCHEMA, TABLE_NAME, ENGINE FROM information_schema.TABLES"
                         " WHERE TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED') ORDER BY 1, 2");
    if (!rows)
        return false;
    struct map databases = {0};
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        if (!selection_has(&source->selection, row[DB], row[NAME]) ||
            find_by_name(listing, row[DB], row[NAME]))
            continue;
        struct listed *listed = memory_zeroed(1, sizeof *listed);
        listed->table = table_new(row[DB], row[NAME]);
        listed->has_read_view = text_equal(row[ENGINE], "InnoDB");
        map_put(listing, listed->table->id, listed);
        map_put(&databases, row[DB], NULL);
    }
    mysql_free_result(rows);
    bool ok = true;
    MAP_EACH(db, &databases)
        ok = ok && (!with_sizes || add_sizes(source, db->key, listing, err));
    map_free(&databases, NULL);
    return ok;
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

static bool read_columns(struct connection *connection, const char *db, const char *scope,
                         struct map *tables, struct error *err)
{
    enum { TABLE, NAME, TYPE, NULLABLE, CHARSET, COLLATION };
    MYSQL_RES *rows = connection_query(
        connection, err,
        "SELECT TABLE_NAME, COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE, CHARACTER_SET_NAME,"
        " COLLATION_NAME FROM information_schema.COLUMNS WHERE %s ORDER BY ORDINAL_POSITION",
        scope);
    if (!rows)
        return false;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        struct table *table = find_by_name(tables, db, row[TABLE]);
        if (!table)
            continue;
        struct column *column = table_add_column(table, row[NAME]);
        column_type_parse(column, row[TYPE], mysql_fetch_lengths(rows)[TYPE]);
        column->nullable = text_equal(row[NULLABLE], "YES");
        column->charset_name = string_copy(row[CHARSET]);
        column->collation = string_copy(row[COLLATION]);
    }
    mysql_free_result(rows);
    return true;
}

/* The row has the columns of SHOW INDEX. */
static void add_index_part(struct table *table, MYSQL_ROW row)
{
    enum { NON_UNIQUE = 1, INDEX, COLUMN = 4, SUB_PART = 7, TYPE = 10 };
    size_t i = 0;
    while (i < table->index_count && !text_equal(table->indexes[i].name, row[INDEX]))
        i++;
    struct index *index =
        i < table->index_count ? &table->indexes[i] : table_add_index(table, row[INDEX]);
    index->unique = text_equal(row[NON_UNIQUE], "0");
    index->unsorted |= row[SUB_PART] || !text_equal(row[TYPE], "BTREE");
    strings_add(&index->columns, row[COLUMN], row[COLUMN] ? strlen(row[COLUMN]) : 0);
}

static bool add_indexes(MYSQL_RES *rows, const char *db, struct map *tables)
{
    if (!rows)
        return false;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        struct table *table = find_by_name(tables, db, row[0]);
        if (table)
            add_index_part(table, row);
    }
    mysql_free_result(rows);
    return true;
}

static bool read_scope(struct connection *connection, const char *db, const char *name,
                       struct map *tables, struct error *err)
{
    char *scope = scope_of(db, name);
    bool ok = read_columns(connection, db, scope, tables, err) &&
              add_indexes(connection_query(connection, err,
                                           "SELECT TABLE_NAME, NON_UNIQUE, INDEX_NAME, 0,"
                                           " COLUMN_NAME, 0, 0, SUB_PART, 0, 0, INDEX_TYPE"
                                           " FROM information_schema.STATISTICS WHERE %s"
                                           " ORDER BY SEQ_IN_INDEX",
                                           scope),
                          db, tables);
    free(scope);
    return ok;
}

/* Without a primary key the first unique one serves, and only SHOW INDEX tells which is first. */
static bool order_indexes(struct connection *connection, struct table *table, struct map *tables,
                          struct error *err)
{
    size_t unique = 0;
    for (size_t i = 0; i < table->index_count; i++) {
        if (text_equal(table->indexes[i].name, "PRIMARY"))
            return true;
        unique += table->indexes[i].unique;
    }
    if (unique < 2)
        return true;
    table_drop_indexes(table);
    return add_indexes(connection_query(connection, err, "SHOW INDEX FROM %s", table->id),
                       table->db, tables) ||
           connection_found_nothing(connection);
}

static bool may_be_garbled(const struct column *column)
{
    static const char *const wide[] = {"utf8mb4", "utf16", "utf16le", "utf32", "gb18030", NULL};
    for (size_t i = 0; i < column->label_count; i++)
        if (memchr(column->labels[i].text, '?', column->labels[i].length))
            return text_index(wide, column->charset_name) >= 0;
    return false;
}

/* The catalog prints a label's four-byte characters as '?'. A recursive query's columns take
 * their types from its first parts, so storing each number in one makes the server spell it.
 * Without the leading NULL, MySQL would widen the type to VARCHAR. */
static bool read_labels(struct connection *connection, const struct table *table,
                        struct column *column, struct error *err)
{
    struct buffer name = {0};
    add_quoted_name(&name, column->name);
    MYSQL_RES *rows = NULL;
    if (connection_run(connection, err,
                       "SET sql_big_selects = 1 /*!80003 , cte_max_recursion_depth = 70000 */"
                       " /*M!100202 , max_recursive_iterations = 70000 */"))
        rows = connection_query(
            connection, err,
            "WITH RECURSIVE labels (n, label) AS (SELECT 0, NULL UNION ALL SELECT 0, %s FROM %s"
            " WHERE FALSE UNION ALL SELECT n + 1, %s FROM labels WHERE n < %zu)"
            " SELECT label FROM labels WHERE n > 0 ORDER BY n",
            buffer_text(&name), table->id, column->form == FORM_SET ? "1 << n" : "n + 1",
            column->label_count);
    buffer_free(&name);
    if (!rows)
        return connection_found_nothing(connection) ||
               error_wrap(err, "cannot read the labels of %s.%s, column %s", table->db, table->name,
                          column->name);
    MYSQL_ROW row;
    for (size_t i = 0; i < column->label_count && (row = mysql_fetch_row(rows)); i++) {
        size_t length = mysql_fetch_lengths(rows)[0];
        free(column->labels[i].text);
        column->labels[i] = (struct label){string_slice(row[0], length), length};
    }
    mysql_free_result(rows);
    return true;
}

/* A grant on some columns hides the others, and the catalog gives no sign of that. */
static bool check_all_visible(struct connection *connection, const struct table *table,
                              struct error *err)
{
    return connection_run(connection, err, "SHOW CREATE TABLE %s", table->id) ||
           connection_found_nothing(connection) ||
           connection_needs(connection, "SELECT", table->id, err);
}

static bool complete(struct source *source, struct table *table, struct map *tables,
                     struct error *err)
{
    if (!check_all_visible(source->control, table, err) ||
        !order_indexes(source->control, table, tables, err))
        return false;
    table_finish(table);
    for (size_t i = 0; i < table->column_count; i++)
        if (may_be_garbled(&table->columns[i]) &&
            !read_labels(source->control, table, &table->columns[i], err))
            return false;
    return charsets_bind(source, table, err);
}

bool catalog_define(struct source *source, struct tracked *const *wanted, size_t count,
                    struct map *definitions, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        map_put(definitions, wanted[i]->id, table_new(wanted[i]->db, wanted[i]->name));

    struct map databases_read = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        if (count <= FEW_TABLES)
            ok = read_scope(source->control, wanted[i]->db, wanted[i]->name, definitions, err);
        else if (!map_put(&databases_read, wanted[i]->db, wanted[i]))
            ok = read_scope(source->control, wanted[i]->db, NULL, definitions, err);
    }
    map_free(&databases_read, NULL);

    for (size_t i = 0; ok && i < count; i++) {
        struct table *table = map_get(definitions, wanted[i]->id);
        if (table->column_count)
            ok = complete(source, table, definitions, err);
        else
            table_release(map_remove(definitions, wanted[i]->id));
    }
    return ok;
}
