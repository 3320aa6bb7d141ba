#include "tests/unit/unit.h"

#include "cdc/ddl/statement.h"

static const struct dialect mysql = {.version = 80402};

static void check(const struct dialect *dialect, const char *sql, const char *expected)
{
    static const char *const names[] = {"create", "ensure",  "drop", "truncate", "rebuild",
                                        "alter",  "rewrite", "out",  "in",       "write"};
    struct statement statement;
    struct buffer found = {0};
    statement_parse(&statement, sql, strlen(sql), "d", dialect);
    for (size_t i = 0; i < statement.effect_count; i++) {
        const struct effect *effect = &statement.effects[i];
        buffer_printf(&found, "%s%s %s.%s", i ? "; " : "", names[effect->kind], effect->db,
                      effect->name ? effect->name : "*");
    }
    assert_string_equal(buffer_text(&found), expected);
    buffer_free(&found);
    statement_free(&statement);
}

TEST(statements_name_the_tables_they_touch)
{
    check(&mysql, "/* DROP TABLE x */ truncate # y\n TABLE`a ``b`", "truncate d.a `b");
    check(&mysql, "DROP TABLE IF EXISTS a, e.`b` /* generated */", "drop d.a; drop e.b");
    check(&mysql, "DROP /*!40005 TEMPORARY */ TABLE a", "");
    check(&mysql, "DROP SCHEMA IF EXISTS e", "drop e.*");
    check(&mysql, "RENAME TABLE a TO b, e.c TO a", "out d.a; in d.b; out e.c; in d.a");
    check(&mysql, "ALTER TABLE a ADD b INT COMMENT ', RENAME TO x', RENAME KEY i TO j",
          "alter d.a");
    check(&mysql, "ALTER TABLE a ADD (b INT, modify INT), RENAME AS c", "out d.a; in d.c");
    check(&mysql, "ALTER TABLE a EXCHANGE PARTITION p WITH TABLE b", "rewrite d.a; rewrite d.b");
    check(&mysql, "CREATE UNIQUE INDEX i ON a (b)", "alter d.a");
    check(&mysql, "CREATE TABLE IF NOT EXISTS 2nd_水 (a INT)", "ensure d.2nd_水");
    check(&mysql, "CREATE TRIGGER t AFTER INSERT ON a FOR EACH ROW DELETE FROM b", "");
}

TEST(statements_are_read_in_their_own_dialect)
{
    const char *versioned = "DROP TABLE a /*!80000 , b */ /*!90000 , c */ /*M!100100 , e */";
    check(&mysql, versioned, "drop d.a; drop d.b");
    check(&(struct dialect){.version = 101106, .mariadb = true}, versioned, "drop d.a; drop d.e");
    check(&(struct dialect){.ansi_quotes = true, .fold_names = true}, "TRUNCATE \"A b\"",
          "truncate d.a b");
    check(&(struct dialect){.no_backslash_escapes = true}, "ALTER TABLE a COMMENT '\\', RENAME b",
          "out d.a; in d.b");
}
