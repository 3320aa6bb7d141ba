/* row.c: a rows event, through its table map and a definition, to JSON that must parse.
 *
 * The input is a dialect, the event's type, and three parts: a CREATE TABLE, or nothing to have the
 * map describe the table; the map's body; and the rows event's body. */
#include "binlog/decode/rows.h"
#include "common/ddl/statement.h"
#include "common/model/json_value.h"
#include "tests/fuzz/fuzz.h"

static void encode(struct table *table, const struct value *row)
{
    struct buffer text = {0};
    struct json_options options = {0};
    if (row) {
        json_add_row(&text, json_plan_for(table), row, &options);
        require_json(&text);
    }
    buffer_free(&options.scratch);
    buffer_free(&text);
}

static void decode(const struct layout *layout, const struct event *event)
{
    struct arena arena = {0};
    struct rows_workspace workspace = {0};
    struct rows rows = rows_new(layout, &arena, &workspace);
    struct error err;
    bool ok = rows_open(&rows, event, &err);
    for (struct change change; ok && rows.in.left && rows_next(&rows, &change, &err);) {
        encode(layout->table, change.before);
        encode(layout->table, change.after);
    }
    rows_workspace_free(&workspace);
    arena_free(&arena);
}

static struct table *describe(struct table_map *map)
{
    enum { BINARY_ID = 63 };
    static const struct collation binary = {"binary", NULL}, text = {"utf8mb4", NULL};
    for (size_t i = 0; i < map->column_count; i++)
        if (map->columns[i].collation_id)
            map->columns[i].collation = map->columns[i].collation_id == BINARY_ID ? &binary : &text;
    return layout_describe(map);
}

static void read_under(struct table_map *map, struct cursor sql, const struct dialect *dialect,
                       const struct event *rows)
{
    struct error err;
    struct layout layout = {0};
    struct table *table = sql.left ? statement_define((const char *)sql.next, sql.left,
                                                      &(struct table_name){"d", "t"}, dialect, &err)
                                   : describe(map);
    if (table && table_bind(table) && layout_make(&layout, map, table, true, &err))
        decode(&layout, rows);
    layout_free(&layout);
    table_release(table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_over(data, size);
    struct dialect dialect = dialect_take(&in);
    struct framing writer = {.mariadb = dialect.mariadb, .version = dialect.version};
    enum event_type type = (enum event_type)cursor_uint(&in, 1);
    struct part sql = part_take(&in), mapped = part_take(&in), rows = part_take(&in);
    struct table_map map = {0};
    struct error err;
    if (rows_operation(type) && table_map_read(&map, &(struct event){.body = mapped.bytes}, &err) &&
        table_map_read_columns(&map, &writer, &err))
        read_under(&map, sql.bytes, &dialect, &(struct event){.type = type, .body = rows.bytes});
    table_map_free(&map);
    part_free(&sql);
    part_free(&mapped);
    part_free(&rows);
    return 0;
}
