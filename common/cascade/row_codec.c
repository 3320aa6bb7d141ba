#include "common/cascade/row_codec.h"

enum { FIRST_LENGTH = VALUE_UNSOUND + 1, MICROS_BITS = 20, CIVIL_BITS = 40 };

static ALWAYS_INLINE bool has_bytes(enum value_form form)
{
    return form == FORM_DECIMAL || (form >= FORM_TEXT && form != FORM_ENUM && form != FORM_SET);
}

static ALWAYS_INLINE bool is_civil(enum value_form form)
{
    return form == FORM_DATE || form == FORM_DATETIME || form == FORM_TIMESTAMP;
}

static ALWAYS_INLINE uint64_t pack_civil(struct civil civil)
{
    return (uint64_t)civil.year << 26 | (uint64_t)civil.month << 22 | (uint64_t)civil.day << 17 |
           (uint64_t)civil.hour << 12 | (uint64_t)civil.minute << 6 | civil.second;
}

static ALWAYS_INLINE struct civil unpack_civil(uint64_t bits)
{
    return (struct civil){(uint16_t)(bits >> 26 & 0x3FFF), (uint8_t)(bits >> 22 & 15),
                          (uint8_t)(bits >> 17 & 31),      (uint8_t)(bits >> 12 & 31),
                          (uint8_t)(bits >> 6 & 63),       (uint8_t)(bits & 63)};
}

static ALWAYS_INLINE uint64_t word_of(enum value_form form, const struct value *value)
{
    uint32_t bits;
    if (is_civil(form))
        return (uint64_t)value->micros << CIVIL_BITS | pack_civil(value->civil);
    if (form != FORM_FLOAT)
        return value->natural;
    memcpy(&bits, &value->single, sizeof bits);
    return bits;
}

static ALWAYS_INLINE size_t width_of(uint64_t word)
{
    return word ? 8 - (size_t)__builtin_clzll(word) / 8 : 0;
}

void row_codec_add_value(struct buffer *out, enum value_form form, const struct value *value)
{
    if (value->state != VALUE_PRESENT) {
        buffer_add_char(out, (char)value->state);
    } else if (has_bytes(form)) {
        char *end = buffer_reserve(out, VARINT_MAX_BYTES + (size_t)value->length);
        end = put_varint(end, FIRST_LENGTH + (uint64_t)value->length);
        buffer_advance(out, value->length ? mempcpy(end, value->bytes, value->length) : end);
    } else {
        uint64_t word = word_of(form, value);
        char *end = buffer_reserve(out, 1 + sizeof word);
        *end = (char)(FIRST_LENGTH + width_of(word));
        word_store(end + 1, word);
        out->length += 1 + width_of(word);
    }
}

void row_codec_take_value(struct cursor *in, enum value_form form, struct value *value)
{
    uint64_t head = take_varint(in), length = head - FIRST_LENGTH;
    *value = (struct value){.state = head < FIRST_LENGTH ? (enum value_state)head : VALUE_PRESENT};
    if (head == VALUE_PRESENT || (!value->state && !has_bytes(form) && length > sizeof(uint64_t)))
        cursor_fail(in);
    if (value->state || in->failed)
        return;
    if (has_bytes(form)) {
        value->bytes = cursor_bytes(in, length);
        value->length = in->failed ? 0 : (uint32_t)length;
        return;
    }
    uint64_t word = cursor_uint(in, length);
    if (is_civil(form)) {
        value->civil = unpack_civil(word);
        value->micros = (uint32_t)(word >> CIVIL_BITS);
    } else if (form == FORM_FLOAT) {
        memcpy(&value->single, &(uint32_t){(uint32_t)word}, sizeof value->single);
    } else {
        value->natural = word;
    }
}

void row_codec_add_row(struct buffer *out, const struct table *table, const struct value *row)
{
    for (size_t i = 0; i < table->column_count; i++)
        row_codec_add_value(out, table->columns[i].form, &row[i]);
}

void row_codec_take_row(struct cursor *in, const struct table *table, struct value *row)
{
    for (size_t i = 0; i < table->column_count; i++)
        row_codec_take_value(in, table->columns[i].form, &row[i]);
}

/* A zero byte in the value is followed by a one, and two zeros end it. */
static void add_escaped(struct buffer *key, const uint8_t *bytes, size_t length)
{
    for (const uint8_t *zero; length && (zero = memchr(bytes, 0, length));) {
        size_t taken = (size_t)(zero - bytes) + 1;
        buffer_add(key, bytes, taken);
        buffer_add_char(key, 1);
        bytes += taken;
        length -= taken;
    }
    buffer_add(key, bytes, length);
    buffer_add(key, "\0", 2);
}

/* A word is a byte for its sign and width, and then that many bytes, highest first. */
void row_codec_add_key_part(struct buffer *key, enum value_form form, const struct value *value)
{
    enum { ZERO = 9, NOT_PRESENT = 32 };
    if (value->state != VALUE_PRESENT)
        return buffer_add_char(key, NOT_PRESENT);
    if (has_bytes(form))
        return add_escaped(key, value->bytes, value->length);
    uint64_t word = is_civil(form) ? pack_civil(value->civil) << MICROS_BITS | value->micros
                                   : word_of(form, value);
    bool is_negative = (form == FORM_SIGNED || form == FORM_TIME) && value->integer < 0;
    size_t width = width_of(is_negative ? ~word : word);
    char *end = buffer_reserve(key, 1 + sizeof word);
    *end = (char)(is_negative ? ZERO - 1 - width : ZERO + width);
    word_store(end + 1, width ? __builtin_bswap64(word << (64 - 8 * width)) : 0);
    key->length += 1 + width;
}
