#include "tests/unit/unit.h"

#include "common/ddl/statement.h"

static const struct dialect mysql = {.version = 80402};

static void check(const struct dialect *dialect, const char *sql, const char *expected)
{
    static const char *const names[] = {
        "create",  "like",     "query",   "other",   "alter",  "rename", "drop",
        "unother", "truncate", "rebuild", "drain",   "fill",   "refill", "salvage",
        "write",   "delete",   "relay",   "unrelay", "create", "alter",  "drop"};
    struct statement statement;
    struct buffer found = {0};
    statement_parse(&statement, sql, strlen(sql), "d", dialect);
    for (size_t i = 0; i < statement.effect_count; i++) {
        const struct effect *effect = &statement.effects[i];
        buffer_printf(&found, "%s%s %s.%s", i ? "; " : "", names[effect->kind], effect->table.db,
                      effect->table.name ? effect->table.name : "*");
        if (effect->other.name)
            buffer_printf(&found, " from %s.%s", effect->other.db, effect->other.name);
    }
    buffer_add_text(&found, statement.problem ? " (problem)" : "");
    assert_string_equal(buffer_text(&found), expected);
    buffer_free(&found);
    statement_free(&statement);
}

TEST(statements_name_the_tables_they_touch)
{
    check(&mysql, "/* DROP TABLE x */ truncate # y\n TABLE`a ``b`", "truncate d.a `b");
    check(&mysql, "DROP TABLE IF EXISTS a, e.`b` /* generated */", "drop d.a; drop e.b");
    check(&mysql, "DROP /*!40005 TEMPORARY */ TABLE a", "write d.a");
    check(&mysql, "DROP SCHEMA IF EXISTS e", "drop e.*");
    check(&mysql, "ALTER DATABASE CHAR SET latin1", "alter d.*");
    check(&mysql, "ALTER DATABASE charset CHARSET latin1", "alter charset.*");
    check(&mysql, "RENAME TABLE a TO b, e.c TO a", "rename d.b from d.a; rename d.a from e.c");
    check(&mysql, "ALTER TABLE a ADD b INT COMMENT ', RENAME TO x', RENAME KEY i TO j",
          "alter d.a");
    check(&mysql, "ALTER TABLE a ADD (b INT, modify INT), RENAME AS c",
          "alter d.a; rename d.c from d.a");
    check(&mysql, "ALTER TABLE a EXCHANGE PARTITION p WITH TABLE b",
          "alter d.a; refill d.a; refill d.b");
    check(&mysql, "CREATE UNIQUE INDEX i ON a (b)", "alter d.a");
    check(&mysql, "CREATE TABLE IF NOT EXISTS 2nd_水 (a INT)", "create d.2nd_水");
    check(&mysql, "CREATE TABLE a (LIKE e.b)", "like d.a from e.b");
    check(&mysql, "CREATE TABLE a (n INT) SELECT 1", "query d.a; write d.a");
    check(&mysql, "CREATE TRIGGER t AFTER INSERT ON a FOR EACH ROW DELETE FROM b", "");
    check(&mysql,
          "CREATE DEFINER=`u`@`%` TRIGGER `pt_osc_d_a_del` AFTER DELETE ON `d`.`a` FOR EACH ROW "
          "BEGIN DECLARE CONTINUE HANDLER FOR 1146 begin end; DELETE IGNORE FROM e._a_new; END",
          "relay e._a_new");
    check(&mysql, "DROP TRIGGER IF EXISTS e.pt_osc_e_a_ins", "unrelay e.pt_osc_e_a_ins");
    check(&mysql, "CREATE DEFINER=u@h PROCEDURE p() DELETE FROM b", "");
    check(&mysql, "INSERT IGNORE INTO a (b) SELECT * FROM c", "write d.a");
    check(&mysql, "WITH c AS (SELECT 1) UPDATE a, e.b SET x = y", "write d.a; write e.b");
    check(&mysql, "UPDATE a JOIN b AS x, c SET x.v = (a.v, 1), c.v = 2",
          "write d.b; write d.x; write d.c");
    check(&mysql, "DELETE a.* FROM a, b WHERE 1", "write d.a");
    check(&mysql, "DELETE FROM x USING a x, b", "write d.a; write d.x");
    check(&mysql, "ANALYZE FORMAT=JSON UPDATE a SET v = 1", "write d.a");
}

TEST(unknown_syntax_is_noticed_and_hides_no_rename)
{
    check(&mysql, "ALTER TABLE a FROB (x, y), RENAME b",
          "alter d.a; rename d.b from d.a (problem)");
    check(&mysql, "ALTER TABLE a ADD b INT FROB", "alter d.a (problem)");
    check(&mysql, "ALTER TABLE a ADD b INT frob = 1, frob = 'x'", "alter d.a");
    check(&mysql, "CREATE TABLE a (b INT", "create d.a (problem)");
}

TEST(statements_are_read_in_their_own_dialect)
{
    const char *versioned =
        "DROP TABLE a /*!80000 , b */ /*!90000 , c /* x */ */ /*M!100100 , e */";
    check(&mysql, versioned, "drop d.a; drop d.b");
    check(&(struct dialect){.version = 101106, .mariadb = true}, versioned, "drop d.a; drop d.e");
    check(&(struct dialect){.sql_mode = MODE_ANSI_QUOTES, .fold_names = true}, "TRUNCATE \"A b\"",
          "truncate d.a b");
    check(&(struct dialect){.sql_mode = MODE_NO_BACKSLASH_ESCAPES},
          "ALTER TABLE a COMMENT '\\', RENAME b", "alter d.a; rename d.b from d.a");
}
