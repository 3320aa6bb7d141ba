#include "tests/unit/unit.h"

#include "common/ddl/statement.h"

static const struct dialect dialect = {.version = 80402};

/* Takes the old definition over, and passes the new one through its state record. */
static struct table *alter(struct table *old, const struct statement *statement)
{
    struct altered altered;
    assert_true(alteration_apply(&statement->alteration, old, &old->collation, &altered,
                                 &(struct error){0}));
    cJSON *json = table_to_json(altered.table);
    struct table *table = table_from_json("d", "t", json);
    cJSON_Delete(json);
    table_release(altered.table);
    table_release(old);
    return table;
}

static void describe(const struct partition_rows *rows, struct buffer *out)
{
    buffer_add_text(out, !rows ? "unknown" : !rows->column ? "all" : rows->has_nulls ? "NULL" : "");
    for (const struct value_span *span = rows ? rows->spans : NULL; span; span = span->next)
        if (span->only)
            buffer_printf(out, "[%s]", span->only);
        else
            buffer_printf(out, "[%s,%s)", span->from ? span->from : "",
                          span->below ? span->below : "");
}

/* `clauses` are those of ALTER statements, between semicolons. The last one loses the rows. */
static void check(const char *type, const char *scheme, const char *clauses, const char *expected)
{
    struct buffer sql = {0}, found = {0};
    struct arena arena = {0};
    buffer_printf(&sql, "CREATE TABLE t (c %s, d INT) CHARSET utf8mb4 PARTITION BY %s", type,
                  scheme);
    struct table *table = statement_define(sql.data, sql.length, &(struct table_name){"d", "t"},
                                           &dialect, &(struct error){0});
    assert_non_null(table);
    for (const char *next = clauses, *end = ";"; *end; next = end + 1) {
        struct statement statement;
        end = strchrnul(next, ';');
        buffer_clear(&sql);
        buffer_printf(&sql, "ALTER TABLE t %.*s", (int)(end - next), next);
        statement_parse(&statement, sql.data, sql.length, "d", &dialect);
        assert_null(statement.problem);
        if (*end)
            table = alter(table, &statement);
        else
            describe(partitioning_select(table, &statement.alteration.partitions.names, &arena),
                     &found);
        statement_free(&statement);
    }
    if (strcmp(buffer_text(&found), expected) != 0)
        fail_msg("%s; %s: %s, and not %s", scheme, clauses, buffer_text(&found), expected);
    table_release(table);
    arena_free(&arena);
    buffer_free(&sql);
    buffer_free(&found);
}

#define TWO(a, b) " (PARTITION a VALUES LESS THAN (" a "), PARTITION b VALUES LESS THAN (" b "))"

TEST(a_range_reaches_from_the_bound_before_it)
{
    const char *scheme = "RANGE (c)" TWO("-5", "10");
    check("INT", scheme, "DROP PARTITION a", "NULL[,-5)");
    check("INT", scheme, "TRUNCATE PARTITION B", "[-5,10)");
    check("INT", scheme, "DROP PARTITION a; TRUNCATE PARTITION b", "NULL[,10)");
    check("INT", scheme, "ADD PARTITION (PARTITION z VALUES LESS THAN MAXVALUE); DROP PARTITION z",
          "[10,)");
    check("INT", scheme,
          "REORGANIZE PARTITION a INTO (PARTITION x VALUES LESS THAN (-9) COMMENT 'x,', "
          "PARTITION y VALUES LESS THAN (-5)); ADD e INT; DROP PARTITION y",
          "[-9,-5)");
    check("INT", scheme, "PARTITION BY RANGE (d)" TWO("1", "2") "; DROP PARTITION b", "[1,2)");
    check("INT", "HASH (c)", "TRUNCATE PARTITION ALL", "all");
}

TEST(a_function_is_inverted_to_times)
{
    check("DATE", "RANGE (to_days(`c`))" TWO("741839", "TO_DAYS('2031-03-01')"), "DROP PARTITION b",
          "[2031-02-01 00:00:00,2031-03-01 00:00:00)");
    check("DATE", "RANGE (TO_DAYS(c))" TWO("0", "741839"), "DROP PARTITION a",
          "NULL[,0001-01-01 00:00:00)");
    check("DATETIME", "LIST (YEAR(c)) (PARTITION a VALUES IN (2030))", "TRUNCATE PARTITION a",
          "[2030-01-01 00:00:00,2031-01-01 00:00:00)");
    check("TIMESTAMP(3)", "RANGE (FLOOR(UNIX_TIMESTAMP(c)))" TWO("86400", "MAXVALUE"),
          "DROP PARTITION b", "[1970-01-02 00:00:00,)");
}

TEST(rows_are_unknown_unless_every_bound_that_matters_is_certain)
{
    const char *const scheme = "RANGE (c)" TWO("1", "2"), *const drop = "DROP PARTITION b";
    check("INT", "RANGE (c)" TWO("1 + 1", "5"), drop, "unknown");
    check("INT", "RANGE (c + 1)" TWO("1", "5"), drop, "unknown");
    check("INT", "RANGE COLUMNS (c, d)" TWO("1, 1", "5, 5"), drop, "unknown");
    check("BIGINT UNSIGNED", "RANGE (c)" TWO("1", "18446744073709551615"), drop, "unknown");
    check("CHAR(1)", "RANGE COLUMNS (c)" TWO("'a'", "'b'"), drop, "unknown");
    check("DATE", "RANGE COLUMNS (c)" TWO("'2031-1-1'", "MAXVALUE"), drop, "unknown");
    check("DATE", "RANGE (YEAR(c))" TWO("0", "2031"), drop, "unknown");
    check("DATE", "RANGE (TO_DAYS(c))" TWO("TO_DAYS('2031-01-01') + 1", "MAXVALUE"), drop,
          "unknown");
    check("DATE", "LIST (TO_DAYS(c)) (PARTITION b VALUES IN (NULL))", drop, "unknown");
    check("INT", "LIST (c) (PARTITION a VALUES IN (1), PARTITION b DEFAULT)", drop, "unknown");
    check("INT", "LIST (c) (PARTITION a DEFAULT, PARTITION b VALUES IN (1))", drop, "unknown");
    check("INT", "LIST (c) (PARTITION a VALUES IN (DEFAULT), PARTITION b VALUES IN (1))", drop,
          "unknown");
    check("INT", scheme, "ORDER BY c, d PARTITION BY KEY (c) (PARTITION b); TRUNCATE PARTITION b",
          "unknown");
    check("INT", scheme, "TRUNCATE PARTITION bsp0", "unknown");
    check("INT", scheme, "DROP PARTITION unseen; DROP PARTITION b", "unknown");
    check("INT", scheme, "CHANGE c d INT, CHANGE d c INT; DROP PARTITION b", "unknown");
    check("INT", scheme, "PARTITION BY KEY (c) (PARTITION b); TRUNCATE PARTITION b", "unknown");
}
