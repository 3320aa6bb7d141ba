#include "sinks/clickhouse/tombstones.h"

#include "sinks/clickhouse/sql.h"

/* A tombstone keeps its row's values, so that a TTL or a constraint treats the two alike. */
static char *list_kept_columns(const struct ch_target *target)
{
    struct buffer list = {0};
    for (size_t i = 0; i < target->column_count; i++) {
        const struct ch_column *column = &target->columns[i];
        if (!column->is_computed && column != target->version && column != target->deleted)
            ch_add_sql(&list, list.length ? ", %N" : "%N", column->name);
    }
    return buffer_take(&list);
}

/* Appends the statement as far as its FROM. */
static void begin(struct buffer *sql, const struct ch_target *target, const char *columns,
                  uint64_t version)
{
    ch_add_sql(sql, "INSERT INTO %s (%s, %N, %N) SELECT %s, %U, 1 FROM ", target->id, columns,
               target->version->name, target->deleted->name, columns, version);
}

static char *finish(struct buffer *sql, char *columns)
{
    buffer_add_text(sql, " SETTINGS max_partitions_per_insert_block = 0, async_insert = 0");
    free(columns);
    return buffer_take(sql);
}

char *ch_sql_delete_older(const struct ch_target *target, const char *condition, uint64_t version)
{
    struct buffer sql = {0};
    char *columns = list_kept_columns(target);
    begin(&sql, target, columns, version);
    ch_add_sql(&sql, "%s FINAL WHERE (%s) AND %N < %U", target->id, condition,
               target->version->name, version);
    return finish(&sql, columns);
}

char *ch_sql_delete_superseded(const struct ch_target *target, const char *key, const char *scope,
                               uint64_t first_version)
{
    /* The bytes of a key compare as the source's values do, even where one is NULL. */
    char *condition =
        ch_sql("%s AND formatRow('RowBinary', %s) IN (SELECT formatRow('RowBinary', %s)"
               " FROM %s WHERE %s AND %N >= %U)",
               scope, key, key, target->id, scope, target->version->name, first_version);
    char *sql = ch_sql_delete_older(target, condition, first_version);
    free(condition);
    return sql;
}

/* The sorting key narrows the search before whole rows are compared. */
static void add_narrowing(struct buffer *sql, const struct ch_target *target,
                          const struct ch_markers *markers, const char *marked)
{
    for (size_t i = 0; i < target->order.count; i++) {
        const char *name = target->order.items[i];
        if (!strings_have(markers->columns, name))
            continue;
        ch_add_sql(sql, "(%N IN (SELECT %N FROM %s)", name, name, marked);
        if (ch_target_column(target, name)->type.nullable)
            ch_add_sql(sql, " OR %N IS NULL", name);
        buffer_add_text(sql, ") AND ");
    }
}

/* A repeat finds the rows that it has deleted as their tombstones, and so picks the same ones. */
char *ch_sql_delete_marked(const struct ch_target *target, const struct ch_markers *markers)
{
    const char *version = target->version->name, *deleted = target->deleted->name,
               *row = target->row_number->name;
    struct buffer sql = {0}, values = {0};
    buffer_add_text(&values, "sipHash128(formatRow('RowBinary', ");
    ch_add_names(&values, markers->columns);
    buffer_add_text(&values, "))");
    char *columns = list_kept_columns(target),
         *marked = ch_sql("%s WHERE %N = %U AND %N > %N", target->id, version, markers->version,
                          row, version);
    begin(&sql, target, columns, markers->tombstone_version);
    ch_add_sql(
        &sql,
        "(SELECT %s, _tailrace_values, row_number() OVER (PARTITION BY _tailrace_values ORDER"
        " BY %N) AS _tailrace_place FROM (SELECT %s, %N, %N, %s AS _tailrace_values FROM %s"
        " WHERE ",
        columns, row, columns, version, deleted, buffer_text(&values), target->id);
    add_narrowing(&sql, target, markers, marked);
    ch_add_sql(
        &sql,
        "%N >= %U AND %N <= %N AND _tailrace_values IN (SELECT %s FROM %s) ORDER BY %N DESC"
        " LIMIT 1 BY %N) WHERE %N = 0 OR %N = %U) AS _tailrace_rows JOIN (SELECT %s AS"
        " _tailrace_values, count() AS _tailrace_count, max(%N) AS _tailrace_last FROM (SELECT"
        " * FROM %s LIMIT 1 BY %N) GROUP BY _tailrace_values) AS _tailrace_markers USING"
        " (_tailrace_values) WHERE _tailrace_place <= _tailrace_count AND %N < _tailrace_last",
        row, markers->least_row, row, version, values.data, marked, version, row, deleted, version,
        markers->tombstone_version, values.data, row, marked, row, row);
    free(marked);
    buffer_free(&values);
    return finish(&sql, columns);
}
