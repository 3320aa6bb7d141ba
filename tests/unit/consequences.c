#include "tests/unit/unit.h"

#include "common/ddl/statement.h"

static const struct dialect strict = {.version = 80402, .sql_mode = MODE_STRICT};

/* `alter` is the statement after the word ALTER. */
static void check(const char *columns, const char *alter, const char *expected)
{
    struct buffer sql = {0}, found = {0};
    struct error err = {0};
    buffer_printf(&sql, "CREATE TABLE t (%s) CHARSET utf8mb3 COLLATE utf8mb3_general_ci", columns);
    struct table *old =
        statement_define(sql.data, sql.length, &(struct table_name){"d", "t"}, &strict, &err);
    assert_non_null(old);
    buffer_clear(&sql);
    buffer_printf(&sql, "ALTER %s", alter);
    struct statement statement;
    struct altered altered;
    statement_parse(&statement, sql.data, sql.length, "d", &strict);
    assert_null(statement.problem);
    assert_true(alteration_apply(&statement.alteration, old, &old->collation, &altered, &err));
    const struct consequences *of = &altered.consequences;
    buffer_printf(&found, "%s%s%s%s%s%s", of->respells ? " respells" : "",
                  of->rewrites ? " rewrites" : "", of->computes ? " computes" : "",
                  of->touches_key ? " key" : "", of->loses_rows ? " loses" : "",
                  of->changes_rows ? " changes" : "");
    if (strcmp(buffer_text(&found) + (found.length > 0), expected) != 0)
        fail_msg("%s:%s, and not %s", alter, buffer_text(&found), expected);
    table_release(altered.table);
    table_release(old);
    statement_free(&statement);
    buffer_free(&found);
    buffer_free(&sql);
}

TEST(an_alter_rewrites_only_values_that_the_new_type_cannot_hold)
{
    const char *t = "id INT PRIMARY KEY, d DECIMAL(8,2), s VARCHAR(9), x TEXT, w DATETIME";
    check(t, "TABLE t MODIFY d DECIMAL(4,2), MODIFY s VARCHAR(2) NOT NULL", "");
    check(t, "IGNORE TABLE t MODIFY d DECIMAL(9,2), MODIFY x TEXT CHARSET utf8mb4", "");
    check(t, "IGNORE TABLE t MODIFY d DECIMAL(4,2)", "rewrites");
    check(t, "IGNORE TABLE t MODIFY s VARCHAR(9) NOT NULL", "rewrites");
    check(t, "TABLE t MODIFY d DECIMAL(8,1)", "rewrites");
    check(t, "IGNORE TABLE t MODIFY d DECIMAL(10,4), MODIFY w DATETIME(3)", "respells");
    check(t, "IGNORE TABLE t MODIFY d DECIMAL(8,4)", "respells rewrites");
    check(t, "TABLE t MODIFY w TIMESTAMP NULL", "rewrites");
    check("id INT KEY, s TIMESTAMP", "TABLE t MODIFY s TIMESTAMP(3)", "respells rewrites");
    check(t, "TABLE t MODIFY id CHAR(9)", "rewrites key");
    check("d DECIMAL(8,2)", "TABLE t MODIFY d DECIMAL(8,1)", "rewrites key");
}

TEST(a_new_column_is_computed_unless_its_default_is_a_constant)
{
    const char *t = "id INT PRIMARY KEY";
    check(t, "TABLE t ADD a INT, ADD b INT NOT NULL, ADD c CHAR(3) DEFAULT 0", "");
    check(t, "TABLE t ADD a DATETIME DEFAULT NOW()", "computes");
    check(t, "TABLE t ADD a CHAR(36) DEFAULT (UUID())", "computes");
    check(t, "TABLE t ADD a TIMESTAMP DEFAULT '2030-01-01'", "computes");
    check(t, "TABLE t ADD a INT AS (id + 1)", "computes");
    check("n INT", "TABLE t ADD id SERIAL", "computes key");
}

TEST(a_generated_column_changes_with_its_expression_or_its_inputs)
{
    const char *t = "id INT PRIMARY KEY, s CHAR(3), g INT AS ((LENGTH(`s`) * 2)) STORED";
    check(t, "TABLE t MODIFY g INT AS (length(S)*2) STORED COMMENT 'x', MODIFY id BIGINT", "");
    check(t, "TABLE t MODIFY g INT", "");
    check(t, "TABLE t MODIFY g INT AS (length(s)*3) STORED", "rewrites");
    check(t, "TABLE t MODIFY s CHAR(3) CHARSET utf16", "rewrites");
    t = "id INT PRIMARY KEY, g INT AS ((id + 1) * (id - 1))";
    check(t, "TABLE t MODIFY g INT AS (id + 1 * id - 1)", "rewrites");
    t = "id INT PRIMARY KEY, at TIMESTAMP NULL, day DATE AS (DATE(at)) STORED";
    check(t, "TABLE t ADD KEY (day)", "");
    check(t, "TABLE t MODIFY id BIGINT", "rewrites");
}

TEST(ignore_loses_rows_only_to_a_new_or_looser_constraint)
{
    const char *t = "id INT PRIMARY KEY, n INT, s VARCHAR(9), UNIQUE u (s(5)), UNIQUE ((n + 1))";
    check(t, "IGNORE TABLE t ADD KEY (n), ADD m INT", "");
    t = "id INT PRIMARY KEY, n INT, s VARCHAR(9), UNIQUE u (s(5))";
    check(t, "TABLE t ADD UNIQUE (n)", "");
    check(t, "IGNORE TABLE t ADD UNIQUE (n)", "loses");
    check(t, "IGNORE TABLE t ADD UNIQUE (n, id), ADD UNIQUE (s), ADD m INT UNIQUE", "");
    check(t, "IGNORE TABLE t ADD m INT NOT NULL UNIQUE", "loses");
    check(t, "IGNORE TABLE t DROP KEY u, ADD UNIQUE u (s(4))", "loses");
    check(t, "IGNORE TABLE t CONVERT TO CHARSET utf8mb4 COLLATE utf8mb4_general_ci", "");
    check(t, "IGNORE TABLE t CONVERT TO CHARSET utf8mb4 COLLATE utf8mb4_unicode_ci", "loses");
    check(t, "IGNORE TABLE t MODIFY id SMALLINT", "rewrites key loses");
    check(t, "IGNORE TABLE t ADD CHECK (n > 0)", "loses");
    check(t, "IGNORE TABLE t ADD FOREIGN KEY (n) REFERENCES p (id)", "loses");
    check("a INT, b INT, PRIMARY KEY (a, b)", "IGNORE TABLE t DROP b", "loses");
    t = "id INT PRIMARY KEY";
    check(t, "IGNORE TABLE t PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (9))", "loses");
    check(t, "IGNORE TABLE t PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN MAXVALUE)", "");
}

TEST(only_some_engines_keep_the_rows)
{
    check("id INT", "TABLE t ENGINE = MyISAM, CONNECTION = 'x'", "");
    check("id INT", "TABLE t ENGINE = BLACKHOLE", "changes");
    check("id INT", "TABLE t ENGINE = MERGE, UNION = (a, b)", "changes");
}
