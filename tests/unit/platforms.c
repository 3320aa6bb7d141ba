/* Forged events and statements of servers that the integration tests cannot start. */
#include "tests/unit/unit.h"

#include "binlog/decode/layout.h"
#include "binlog/decode/status_variables.h"
#include "common/ddl/statement.h"

static const struct framing mysql_5 = {.version = 50744}, mysql_8 = {.version = 80402},
                            mariadb = {.version = 110809, .mariadb = true};

#define BYTES(text) cursor_over(text, sizeof(text) - 1)
#define GBK_CLIENT "\x04\x1c\x00\x1c\x00\x08\x00"

static struct query_event read_variables(const struct framing *writer, struct cursor variables)
{
    struct query_event query = {.session = variables};
    status_variables_read(&query, writer);
    return query;
}

/* Every value is made of bytes that are no code, so a wrong size shows. */
#define COMMON_VARIABLES                                                                           \
    "\x00~~~~"                                                                                     \
    "\x01~~~~~~~~"                                                                                 \
    "\x02\x03~~~\0"                                                                                \
    "\x03~~~~"                                                                                     \
    "\x05\x02~~"                                                                                   \
    "\x06\x03~~~"                                                                                  \
    "\x07~~"                                                                                       \
    "\x08~~"                                                                                       \
    "\x09~~~~~~~~"                                                                                 \
    "\x0a~~~~"                                                                                     \
    "\x0b\x01~\x02~~"                                                                              \
    "\x0c\x02~\0~~\0"                                                                              \
    "\x0c\xfe"                                                                                     \
    "\x0d~~~"

TEST(no_status_variable_of_mysql_hides_the_character_sets)
{
    struct query_event query =
        read_variables(&mysql_8, BYTES(COMMON_VARIABLES "\x10\x00"
                                                        "\x11~~~~~~~~"
                                                        "\x13~"
                                                        "\x14~"
                                                        "\x12\x2d\x00" GBK_CLIENT));
    assert_int_equal(query.unreadable_variable, -1);
    assert_int_equal(query.client_collation, 28);
    assert_true(query.dialect.implicit_timestamps);
    assert_int_equal(query.default_collation_count, 1);
    assert_int_equal(query.default_collations[0], 45);
}

TEST(no_status_variable_of_mariadb_hides_the_character_sets)
{
    struct query_event query = read_variables(
        &mariadb, BYTES(COMMON_VARIABLES "\x80~~~"
                                         "\x81~~~~~~~~"
                                         "\x82\x02"
                                         "\x82\x04~~~~~~~~"
                                         "\x83\x02\x21\x00\x00\x08\x2d\x00\x00\x09" GBK_CLIENT));
    assert_int_equal(query.unreadable_variable, -1);
    assert_int_equal(query.client_collation, 28);
    assert_int_equal(query.server_collation, 8);
    assert_int_equal(query.default_collation_count, 2);
    assert_int_equal(query.default_collations[1], 2304);
}

TEST(an_unknown_status_variable_counts_only_where_it_may_hide_something)
{
    assert_int_equal(read_variables(&mariadb, BYTES("\x84~" GBK_CLIENT)).unreadable_variable, 132);
    assert_int_equal(read_variables(&mariadb, BYTES(GBK_CLIENT "\x84~")).unreadable_variable, -1);
    assert_int_equal(read_variables(&mariadb, BYTES("\x04\x1c")).unreadable_variable, 4);
    assert_int_equal(read_variables(&mysql_5, BYTES(GBK_CLIENT "\x15~")).unreadable_variable, -1);
    assert_int_equal(read_variables(&mysql_8, BYTES(GBK_CLIENT "\x15~")).unreadable_variable, 21);
    /* Percona XtraDB Cluster's 128 has one byte, where MariaDB's has three. */
    struct query_event query = read_variables(&mysql_8, BYTES(GBK_CLIENT "\x12\xff\x00\x80\x01"));
    assert_int_equal(query.unreadable_variable, -1);
    assert_int_equal(query.default_collation_count, 0);
}

static bool is_tentative(struct cursor flags)
{
    uint8_t bytes[64] = {[4] = EVENT_MARIADB_GTID};
    size_t flags_at = EVENT_HEADER_BYTES + 12;
    memcpy(bytes + flags_at, flags.next, flags.left);
    bytes[9] = (uint8_t)(flags_at + flags.left);
    struct framing framing = {.is_tentative = true};
    assert_true(framing_read(&framing, bytes, bytes[9], &(struct event){0}, &(struct error){0}));
    return framing.is_tentative;
}

TEST(the_gtid_event_gives_the_phase_of_an_alter)
{
    assert_true(is_tentative(BYTES("\x29\x12")));
    assert_true(is_tentative(BYTES("\x29\x08")));
    assert_false(is_tentative(BYTES("\x29\x14")));
    assert_true(is_tentative(BYTES("\x2b\0\0\0\0\0\0\0\0\x02"))); /* after a group commit's id */
    assert_false(is_tentative(BYTES("\x2b\x02\0\0\0\0\0\0\0")));
    assert_false(is_tentative(BYTES("\x4c\x02\0\0\0"))); /* an XA transaction of format 2 */
}

static struct table *define(const char *sql)
{
    struct error err;
    struct table *table = statement_define(sql, strlen(sql), &(struct table_name){"d", "t"},
                                           &(struct dialect){.version = 80402}, &err);
    if (!table)
        fail_msg("%s", err.message);
    return table;
}

TEST(perconas_compressed_columns_are_ordinary_ones)
{
    struct table *table = define(
        "CREATE TABLE t (a TEXT COLUMN_FORMAT COMPRESSED WITH COMPRESSION_DICTIONARY first NOT "
        "NULL,"
        " b VARCHAR(9) /*!50633 COLUMN_FORMAT COMPRESSED WITH COMPRESSION_DICTIONARY `key` */,"
        " c JSON COLUMN_FORMAT COMPRESSED) CHARSET latin1");
    assert_int_equal(table->column_count, 3);
    assert_int_equal(table->key_count, 0);
    assert_false(table->columns[0].nullable);
    assert_string_equal(table->columns[1].name, "b");
    table_release(table);
}

static bool fits(const char *sql, const struct table_map *map, bool has_implicit_keys)
{
    struct table *table = define(sql);
    struct layout layout;
    bool ok = layout_make(&layout, map, table, has_implicit_keys, &(struct error){0});
    layout_free(&layout);
    table_release(table);
    return ok;
}

TEST(alibabas_hidden_key_is_allowed_only_where_it_can_be)
{
    static const char keyless[] = "CREATE TABLE t (v INT)";
    struct logged_column columns[] = {
        {.storage = STORAGE_LONG, .width = 4, .sign = SIGN_SIGNED, .name = BYTES("v")},
        {.storage = STORAGE_LONGLONG, .width = 8, .name = BYTES("__#alibaba_rds_row_id#__")}};
    struct table_map map = {.columns = columns, .column_count = 2, .key = BYTES("\x01")};
    assert_true(fits(keyless, &map, true));
    assert_false(fits(keyless, &map, false));
    assert_false(fits("CREATE TABLE t (v INT PRIMARY KEY)", &map, true));

    map.has_names = true;
    assert_true(fits(keyless, &map, false));
    struct table *described = layout_describe(&map);
    assert_int_equal(described->column_count, 1);
    assert_int_equal(described->key_count, 0);
    table_release(described);

    columns[1].name = BYTES("added");
    assert_false(fits(keyless, &map, true));
}
