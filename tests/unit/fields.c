#include "tests/unit/unit.h"

#include <stdlib.h>

#include "snapshot/fields.h"

static struct field planned(struct column *column, size_t number, const char *type,
                            enum enum_field_types sent_as)
{
    *column = (struct column){.name = string_copy(type)};
    column_set_type(column, type);
    struct field field = {.column = column, .number = number};
    assert_true(field_plan(&field, sent_as, &(struct error){0}));
    return field;
}

TEST(a_snapshot_row_is_read_whole_or_refused)
{
    static const uint8_t packet[] = {
        1 << 3,                                  /* the second is NULL */
        0xFE,   0xFF, 0xFF, 0xFF,                /* -2 */
        4,      0xE8, 0x07, 2,    29,            /* a midnight, without its time */
        6,      '0',  '0',  '0',  '.', '5', '0', /* filled with zeros */
        12,     1,    2,    0,    0,   0,   1,   0, 3, 7, 0, 0, 0, /* -49:00:03.000007 */
        0};                                                        /* one too many */
    struct column *columns = memory_zeroed(5, sizeof *columns);
    struct field fields[] = {planned(&columns[0], 0, "mediumint", MYSQL_TYPE_INT24),
                             planned(&columns[1], 1, "double", MYSQL_TYPE_DOUBLE),
                             planned(&columns[2], 2, "datetime", MYSQL_TYPE_DATETIME),
                             planned(&columns[3], 3, "decimal", MYSQL_TYPE_NEWDECIMAL),
                             planned(&columns[4], 4, "time", MYSQL_TYPE_TIME)};
    struct value row[COUNT_OF(fields)];
    struct error err;
    for (size_t length = 0; length <= sizeof packet; length++) {
        uint8_t *bytes = memcpy(memory_resize(NULL, length, 1), packet, length);
        assert_int_equal(fields_read(fields, COUNT_OF(fields), cursor_over(bytes, length), row,
                                     &(bool){0}, &err),
                         length == sizeof packet - 1);
        free(bytes);
    }
    assert_true(fields_read(fields, COUNT_OF(fields), cursor_over(packet, sizeof packet - 1), row,
                            &(bool){0}, &err));
    assert_true(row[0].integer == -2 && row[1].state == VALUE_NULL);
    assert_true(
        value_equal(FORM_DATETIME, &row[2], &(struct value){.civil = {2024, 2, 29, 0, 0, 0}}));
    assert_true(row[3].length == 4 && !memcmp(row[3].bytes, "0.50", 4));
    assert_true(row[4].integer == -(INT64_C(49) * 3600 + 3) * 1000000 - 7);
    assert_false(field_plan(&fields[0], MYSQL_TYPE_VAR_STRING, &err));
    assert_contains(err.message, "column mediumint is no longer a mediumint");
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        column_free(&columns[i]);
    free(columns);
}
