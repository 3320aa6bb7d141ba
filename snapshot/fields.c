#include "snapshot/fields.h"

#include "common/model/soundness.h"

/* The bitmap of nulls begins with two spare bits. */
enum { SPARE_BITS = 2 };

static enum value_form usual_form(enum value_form form)
{
    switch (form) {
    case FORM_SIGNED:
    case FORM_UNSIGNED:
    case FORM_ENUM:
    case FORM_SET:
        return FORM_UNSIGNED;
    case FORM_DATE:
    case FORM_DATETIME:
    case FORM_TIMESTAMP:
        return FORM_DATETIME;
    case FORM_FLOAT:
    case FORM_DOUBLE:
    case FORM_TIME:
        return form;
    default:
        return FORM_BYTES;
    }
}

bool field_plan(struct field *field, enum enum_field_types sent_as, struct error *err)
{
    static const struct {
        enum enum_field_types type;
        enum value_form form;
        uint8_t width;
    } sent[] = {
        {MYSQL_TYPE_TINY, FORM_UNSIGNED, 1},      {MYSQL_TYPE_SHORT, FORM_UNSIGNED, 2},
        {MYSQL_TYPE_YEAR, FORM_UNSIGNED, 2},      {MYSQL_TYPE_INT24, FORM_UNSIGNED, 4},
        {MYSQL_TYPE_LONG, FORM_UNSIGNED, 4},      {MYSQL_TYPE_LONGLONG, FORM_UNSIGNED, 8},
        {MYSQL_TYPE_FLOAT, FORM_FLOAT, 4},        {MYSQL_TYPE_DOUBLE, FORM_DOUBLE, 8},
        {MYSQL_TYPE_DATE, FORM_DATETIME, 0},      {MYSQL_TYPE_DATETIME, FORM_DATETIME, 0},
        {MYSQL_TYPE_TIMESTAMP, FORM_DATETIME, 0}, {MYSQL_TYPE_TIME, FORM_TIME, 0},
        {MYSQL_TYPE_BIT, FORM_UNSIGNED, 0},
    };
    enum value_form form = FORM_BYTES;
    for (size_t i = 0; i < COUNT_OF(sent); i++) {
        if (sent[i].type == sent_as) {
            form = sent[i].form;
            field->width = sent[i].width;
        }
    }
    return form == usual_form(field->column->form) ||
           error_set(err, ERROR_FATAL,
                     "column %s is no longer a %s, so the table has been altered where the binlog "
                     "does not show it. Copy it again with: tailrace resnapshot",
                     field->column->name, field->column->type_name);
}

/* The server leaves trailing zero fields out, and a cursor yields zeros past its end. */
static ALWAYS_INLINE void read_civil(struct cursor in, struct value *value)
{
    uint64_t date = cursor_uint(&in, 4), time = cursor_uint(&in, 3);
    value->civil = (struct civil){(uint16_t)date, (uint8_t)(date >> 16), (uint8_t)(date >> 24),
                                  (uint8_t)time,  (uint8_t)(time >> 8),  (uint8_t)(time >> 16)};
    value->micros = (uint32_t)cursor_uint(&in, 4);
}

static ALWAYS_INLINE int64_t read_duration(struct cursor in)
{
    enum { TOO_MANY_DAYS = 1000 };
    bool negative = cursor_uint(&in, 1);
    uint64_t days = cursor_uint(&in, 4), time = cursor_uint(&in, 3);
    uint64_t hours = 24 * (days < TOO_MANY_DAYS ? days : TOO_MANY_DAYS) + (time & 0xFF);
    uint64_t seconds = (hours * 60 + (time >> 8 & 0xFF)) * 60 + (time >> 16);
    int64_t micros = (int64_t)(seconds * 1000000 + cursor_uint(&in, 4));
    return negative ? -micros : micros;
}

static ALWAYS_INLINE void read_bytes(struct cursor *in, struct value *value)
{
    struct cursor bytes = cursor_part(in, cursor_packed(in));
    value->bytes = bytes.next;
    value->length = (uint32_t)bytes.left;
}

static uint64_t read_bits(struct cursor in)
{
    uint64_t bits = 0;
    while (in.left)
        bits = bits << 8 | cursor_uint(&in, 1);
    return bits;
}

/* ZEROFILL is only display. */
static ALWAYS_INLINE void drop_leading_zeros(struct value *decimal)
{
    while (decimal->length > 1 && decimal->bytes[0] == '0' && decimal->bytes[1] != '.') {
        decimal->bytes++;
        decimal->length--;
    }
}

static ALWAYS_INLINE bool read_value(struct cursor *in, const struct field *field,
                                     struct value *value)
{
    const struct column *column = field->column;
    switch (column->form) {
    case FORM_SIGNED:
        value->integer = cursor_int(in, field->width);
        return true;
    case FORM_UNSIGNED:
        value->natural = LIKELY(field->width) ? cursor_uint(in, field->width)
                                              : read_bits(cursor_part(in, cursor_packed(in)));
        return true;
    case FORM_DECIMAL:
        read_bytes(in, value);
        drop_leading_zeros(value);
        return true;
    case FORM_DATE:
    case FORM_DATETIME:
    case FORM_TIMESTAMP:
        read_civil(cursor_part(in, cursor_uint(in, 1)), value);
        return civil_is_sound(value);
    case FORM_TEXT:
        read_bytes(in, value);
        return text_is_sound(column, value);
    case FORM_TIME:
        value->integer = read_duration(cursor_part(in, cursor_uint(in, 1)));
        break;
    case FORM_FLOAT:
        memcpy(&value->single, &(uint32_t){(uint32_t)cursor_uint(in, 4)}, 4);
        break;
    case FORM_DOUBLE: /* as its bits */
    case FORM_ENUM:
    case FORM_SET:
        value->natural = cursor_uint(in, field->width);
        break;
    default:
        read_bytes(in, value);
    }
    return value_is_sound(column->form, column, value);
}

bool fields_read(const struct field *fields, size_t count, struct cursor in, struct value *row,
                 bool *has_unsound, struct error *err)
{
    const uint8_t *nulls = cursor_bytes(&in, (SPARE_BITS + count + 7) / 8);
    for (size_t i = 0; i < count && !in.failed; i++) {
        struct value *value = &row[fields[i].number];
        bool is_null = bit_is_set(nulls, SPARE_BITS + i);
        *value = (struct value){.state = is_null ? VALUE_NULL : VALUE_PRESENT};
        if (is_null || read_value(&in, &fields[i], value))
            continue;
        if (fields[i].is_key || fields[i].column->label_count)
            return value_refuse(fields[i].column, value, err);
        value->state = VALUE_UNSOUND;
        *has_unsound = true;
    }
    return (!in.failed && !in.left) ||
           error_set(err, ERROR_FATAL,
                     "the server sent a row that does not fit its columns. If there is a proxy in "
                     "between, connect without it");
}
