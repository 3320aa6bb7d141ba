#include "tests/unit/unit.h"

#include "common/mysql/grants.h"
#include "sinks/database/writes.h"

static int effect(const char *line, const char *table)
{
    return grant_line_effect(line, "TRIGGER", "my_shop", table);
}

TEST(a_grant_covers_a_table_from_any_level)
{
    assert_int_equal(effect("GRANT ALL PRIVILEGES ON *.* TO `u`@`%` WITH GRANT OPTION", "t"), 1);
    assert_int_equal(effect("GRANT SELECT, TRIGGER ON `my_shop`.* TO `u`@`%`", "t"), 1);
    assert_int_equal(effect("GRANT TRIGGER ON `my\\_s%`.* TO `u`@`%`", NULL), 1);
    assert_int_equal(effect("GRANT SELECT (`on`, `b`), TRIGGER ON `my_shop`.`t` TO u", "t"), 1);
    assert_int_equal(effect("REVOKE TRIGGER ON `my_shop`.* FROM `u`@`%`", "t"), -1);
}

TEST(a_grant_of_something_else_covers_nothing)
{
    static const char *const lines[] = {"GRANT SELECT, EVENT ON *.* TO `trigger`@`%`",
                                        "GRANT SELECT (`TRIGGER`) ON `my_shop`.`t` TO u",
                                        "GRANT TRIGGER ON `my_shop`.`other` TO u",
                                        "GRANT TRIGGER ON `my_sho_`.`t` TO u",
                                        "GRANT TRIGGER ON `my_sh*`.* TO u",
                                        "GRANT TRIGGER ON `my\\%`.* TO u",
                                        "GRANT ALL PRIVILEGES ON PROCEDURE `my_shop`.`t` TO u",
                                        "GRANT `all`@`%` TO `u`@`%`",
                                        "GRANT PROXY ON ''@'' TO u",
                                        ""};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_int_equal(effect(lines[i], "t"), 0);
    assert_int_equal(effect("GRANT TRIGGER ON `my_shop`.`t` TO u", NULL), 0);
}

static void check_writes(const char *body, bool is_postgresql, const char *expected)
{
    struct strings labels = {0};
    writes_list(body, "d", is_postgresql, &labels);
    char *found = strings_join(&labels, " ");
    assert_string_equal(found, expected);
    free(found);
    strings_free(&labels);
}

TEST(a_body_names_the_tables_that_it_writes)
{
    check_writes(
        "BEGIN INSERT IGNORE INTO a VALUES (1) ON DUPLICATE KEY UPDATE b = 1;"
        " replace `e`.`c d` SET x = 1; UPDATE LOW_PRIORITY a SET x = 2; DELETE FROM f; END",
        false, "d.a e.c d d.f");
    check_writes("BEGIN INSERT INTO \"S\".\"T\" VALUES ('\\') ON CONFLICT (k) DO UPDATE SET v = 1;"
                 " TRUNCATE TABLE ONLY u; RETURN NEW; END",
                 true, "S.T d.u");
}

TEST(a_body_that_only_reads_names_no_table)
{
    check_writes("SET NEW.v = REPLACE((SELECT v FROM a FOR UPDATE NOWAIT), 'DELETE FROM b', '')"
                 " /* UPDATE c */",
                 false, "");
}
