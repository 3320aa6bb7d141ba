/* foreign_keys.c: foreign keys are read from DDL, and followed through it, as a server does. */
#include "tests/unit/unit.h"

#include "common/cascade/row_codec.h"
#include "common/ddl/references.h"
#include "common/ddl/statement.h"
#include "tests/unit/fixtures.h"

static const struct dialect mysql = {.version = 80402},
                            mariadb = {.version = 101106, .mariadb = true};

static struct table *apply(const struct dialect *dialect, const struct table *old, const char *sql)
{
    struct statement statement;
    struct altered altered;
    struct error err;
    statement_parse(&statement, sql, strlen(sql), "session", dialect);
    assert_null(statement.problem);
    assert_true(alteration_apply(&statement.alteration,
                                 old ? old : fixture_keep(table_new("d", "c"), table_release),
                                 &(struct collation){0}, &altered, &err));
    statement_free(&statement);
    return fixture_keep(altered.table, table_release);
}

/* The keys are compared after a trip through a state record. */
static void check(const struct table *table, const char *expected)
{
    cJSON *json = table_to_json(table);
    struct table *stored =
        fixture_keep(table_from_json(table->db, table->name, json), table_release);
    struct buffer found = {0};
    for (size_t i = 0; i < stored->foreign_keys.count; i++) {
        const struct foreign_key *key = &stored->foreign_keys.items[i];
        char *own = strings_join(&key->columns, ","),
             *parents = strings_join(&key->parent_columns, ",");
        buffer_printf(&found, "%s%s(%s) %s.%s(%s) %c%c", i ? "; " : "", key->name, own,
                      key->parent_db, key->parent_name, parents, "-cn"[key->on_delete],
                      "-cn"[key->on_update]);
        free(own);
        free(parents);
    }
    buffer_add_text(&found, stored->foreign_keys.are_guessed ? " (guessed)" : "");
    assert_string_equal(buffer_text(&found), expected);
    buffer_free(&found);
    cJSON_Delete(json);
}

TEST(each_server_names_and_ignores_its_own_foreign_keys)
{
    const char *sql =
        "CREATE TABLE d.c (a INT REFERENCES p ON UPDATE CASCADE, b INT,"
        " FOREIGN KEY i (b) REFERENCES e.p (x) MATCH SIMPLE ON UPDATE NO ACTION ON DELETE SET NULL,"
        " CONSTRAINT k FOREIGN KEY (a, b) REFERENCES p (x, y) ON DELETE CASCADE)";
    check(apply(&mysql, NULL, sql), "c_ibfk_1(b) e.p(x) n-; k(a,b) d.p(x,y) c-");
    check(apply(&mariadb, NULL, sql), "c_ibfk_1(a) d.p() -c; i(b) e.p(x) n-; k(a,b) d.p(x,y) c-");
    check(apply(&mysql, NULL,
                "CREATE TABLE c (a INT, FOREIGN KEY (a) REFERENCES p (x) ON DELETE CASCADE) "
                "ENGINE = MyISAM"),
          "");
}

TEST(foreign_keys_follow_their_tables_ddl)
{
    struct table *table = apply(&mysql, NULL,
                                "CREATE TABLE c (id INT, a INT, FOREIGN KEY (a) REFERENCES p (x),"
                                " FOREIGN KEY (a) REFERENCES c (id) ON DELETE CASCADE)");
    table = apply(&mysql, table,
                  "ALTER TABLE c DROP FOREIGN KEY c_ibfk_1, CHANGE a b INT, RENAME COLUMN id TO n,"
                  " ADD FOREIGN KEY (b) REFERENCES q (x) ON UPDATE SET NULL, DROP CONSTRAINT chk");
    check(table, "c_ibfk_2(b) d.c(n) c-; c_ibfk_3(b) d.q(x) -n");
    check(apply(&mysql, table, "ALTER TABLE c DROP CONSTRAINT C_IBFK_2, DROP FOREIGN KEY unknown"),
          "c_ibfk_3(b) d.q(x) -n (guessed)");
    assert_null(references_follow_rename(table, "e", "q", "d", "r"));
    table = fixture_keep(references_follow_rename(table, "d", "q", "e", "r"), table_release);
    table = fixture_keep(table_copy(table, "d", "z"), table_release);
    references_follow_own_rename(table, "c");
    check(table, "z_ibfk_2(b) d.c(n) c-; z_ibfk_3(b) e.r(x) -n");
}

TEST(stored_values_come_back_as_they_were)
{
    struct table *table =
        fixture_table("t", "a BIGINT, b BIGINT UNSIGNED, c DECIMAL(5, 2), d FLOAT, e DOUBLE,"
                           " f DATETIME(6), g TIME(6), h TEXT, i DATE, j INT, k INT");
    struct value *row = fixture_row(fixture_batch(NULL, NULL), table,
                                    "-1,18446744073709551615,-0.50,1.5,-2.25,"
                                    "9999-12-31 23:59:59.999999,-838:59:59,,0000-00-00,NULL,?"),
                 back[11];
    struct buffer bytes = {0};
    row_codec_add_row(&bytes, table, row);
    struct cursor in = span_cursor(span_of(&bytes));
    row_codec_take_row(&in, table, back);
    assert_true(!in.failed && !in.left);
    for (size_t i = 0; i < COUNT_OF(back); i++)
        assert_true(value_equal(table->columns[i].form, &row[i], &back[i]));
    buffer_free(&bytes);
}

TEST(integer_keys_sort_as_their_numbers_and_none_starts_another)
{
    struct buffer keys[2] = {{0}};
    for (int round = 0; round < 10000; round++) {
        struct value values[2];
        for (size_t i = 0; i < 2; i++) {
            values[i] = (struct value){.integer = (int64_t)random_bits() >> random_below(64)};
            keys[i].length = 0;
            row_codec_add_key_part(&keys[i], FORM_SIGNED, &values[i]);
        }
        struct span a = span_of(&keys[0]), b = span_of(&keys[1]);
        assert_int_equal(span_compare(a, b) < 0, values[0].integer < values[1].integer);
        assert_int_equal(span_starts_with(a, b), values[0].integer == values[1].integer);
    }
    buffer_free(&keys[0]);
    buffer_free(&keys[1]);
}
