#include "tests/unit/unit.h"

#include <string.h>

#include "common/ddl/statement.h"

static void assert_inputs(const struct table *table, const char *column, const char *expected)
{
    char *inputs = strings_join(&table_find_column(table, column)->inputs, ",");
    assert_string_equal(inputs, expected);
    free(inputs);
}

TEST(a_definition_keeps_the_columns_that_its_expressions_name)
{
    const char *sql = "CREATE TABLE t (email TEXT, `lower` INT, `a b` INT,"
                      " g TEXT AS (concat(lower(EMAIL), 'lower', (`a b` + 1))) VIRTUAL,"
                      " h TEXT GENERATED ALWAYS AS (t.g) STORED, one INT AS (1),"
                      " d TEXT DEFAULT (email) COMMENT 'g', m TEXT DEFAULT lcase(`g`) NOT NULL)"
                      " CHARSET=utf8mb4";
    struct table *parsed =
        statement_define(sql, strlen(sql), &(struct table_name){"d", "t"},
                         &(struct dialect){.version = 80400}, &(struct error){0});
    cJSON *json = table_to_json(parsed);
    struct table *table = table_from_json("d", "t", json);
    assert_inputs(table, "g", "email,a b");
    assert_inputs(table, "h", "g");
    assert_inputs(table, "one", "");
    assert_inputs(table, "d", "email");
    assert_inputs(table, "m", "g");
    assert_false(table_find_column(table, "one")->has_unknown_inputs);
    table_release(table);

    cJSON_DeleteItemFromObject(cJSON_GetArrayItem(json_get(json, "columns"), 3), "inputs");
    table = table_from_json("d", "t", json);
    assert_true(table_find_column(table, "g")->has_unknown_inputs);
    table_release(table);
    table_release(parsed);
    cJSON_Delete(json);
}
