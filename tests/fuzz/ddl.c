/* ddl.c: statements, applied in turn to one table. Each definition must survive its state record.
 *
 * The input is a dialect, and then a part for each statement. */
#include "common/base/json.h"
#include "common/ddl/statement.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static void require_round_trip(const struct table *table)
{
    char *record = json_finish(table_to_json(table));
    cJSON *json = cJSON_Parse(record);
    struct table *copy = table_from_json(table->db, table->name, json);
    if (!copy || copy->column_count != table->column_count || copy->key_count != table->key_count)
        abort();
    table_release(copy);
    cJSON_Delete(json);
    free(record);
}

/* Takes the table over, and gives what it becomes. */
static struct table *apply(struct table *table, const struct statement *statement)
{
    if (statement->problem || !statement->effect_count)
        return table;
    if (statement->effects[0].kind != EFFECT_ALTER) {
        table_release(table);
        table = table_new("d", "t");
    }
    struct altered altered;
    struct collation database = {"utf8mb4", NULL};
    if (!alteration_apply(&statement->alteration, table, &database, &altered, &(struct error){0}) ||
        !altered.table)
        return table;
    require_round_trip(altered.table);
    table_release(table);
    return altered.table;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_over(data, size);
    struct dialect dialect = dialect_take(&in);
    struct table *table = table_new("d", "t");
    while (in.left) {
        struct part sql = part_take(&in);
        struct statement statement;
        statement_parse(&statement, (const char *)sql.bytes.next, sql.bytes.left, "d", &dialect);
        table = apply(table, &statement);
        statement_free(&statement);
        part_free(&sql);
    }
    table_release(table);
    return 0;
}
