#include "common/base/java.h"

#include <ctype.h>

#include "common/base/number.h"

enum { FIRST_ASTRAL_LEAD = 0xF0 };

char *put_java_real(char *out, struct decimal_form form)
{
    int exponent = form.point - 1;
    bool is_plain = exponent >= -3 && exponent < 7;
    form.point = is_plain ? form.point : 1;
    out = put_positional(out, form);
    if (form.point >= form.count)
        out = mempcpy(out, ".0", 2);
    *out = 'E';
    return is_plain ? out : put_signed(out + 1, exponent);
}

static size_t char_length(const char *text, size_t left)
{
    size_t length = 1;
    while (length < left && (text[length] & 0xC0) == 0x80)
        length++;
    return length;
}

/* Gives how many there are. */
static int to_utf16(const char *text, size_t length, uint32_t units[2])
{
    uint32_t point = (uint8_t)*text & (length == 1 ? 0xFF : 0xFF >> (length + 1));
    for (size_t i = 1; i < length; i++)
        point = point << 6 | (text[i] & 0x3F);
    units[0] = point < 0x10000 ? point : 0xD800 + ((point - 0x10000) >> 10);
    units[1] = 0xDC00 + (point & 0x3FF);
    return point < 0x10000 ? 1 : 2;
}

uint32_t java_hash(const char *text, size_t length)
{
    uint32_t hash = 0, units[2];
    for (size_t at = 0, size; at < length; at += size) {
        size = char_length(text + at, length - at < 4 ? length - at : 4);
        for (int i = 0, count = to_utf16(text + at, size, units); i < count; i++)
            hash = 31 * hash + units[i];
    }
    return hash;
}

static void add_respelt(struct buffer *json, const char *text, size_t length)
{
    enum { ESCAPE_CHARS = 6 };
    for (size_t at = 0, size; at < length; at += size) {
        uint32_t units[2];
        size = text[at] != '\\'      ? char_length(text + at, length - at < 4 ? length - at : 4)
               : text[at + 1] == 'u' ? ESCAPE_CHARS
                                     : 2;
        if (size == 4 && to_utf16(text + at, size, units) == 2) {
            buffer_printf(json, "\\u%04X\\u%04X", units[0], units[1]);
            continue;
        }
        buffer_add(json, text + at, size);
        for (size_t back = 1; size == ESCAPE_CHARS && back <= 4; back++)
            json->data[json->length - back] = (char)toupper(json->data[json->length - back]);
    }
}

void java_respell_json(struct buffer *json, size_t start)
{
    while (start < json->length && json->data[start] != '\\' &&
           (uint8_t)json->data[start] < FIRST_ASTRAL_LEAD)
        start++;
    size_t length = json->length - start;
    if (!length)
        return;
    char *rest = string_slice(json->data + start, length);
    json->length = start;
    add_respelt(json, rest, length);
    free(rest);
}

uint64_t text_units(const char *text, size_t length, bool as_java)
{
    uint64_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += ((text[i] & 0xC0) != 0x80) + (as_java && (uint8_t)text[i] >= FIRST_ASTRAL_LEAD);
    return count;
}

void text_add_units(struct buffer *out, const char *text, size_t length, uint64_t from, uint64_t to,
                    bool as_java)
{
    uint64_t unit = 0;
    for (size_t at = 0, size; at < length && unit < to && from < to; at += size) {
        size = char_length(text + at, length - at);
        uint64_t next = unit + text_units(text + at, 1, as_java);
        if (unit >= from && next <= to)
            buffer_add(out, text + at, size);
        else if (next > from)
            buffer_add_char(out, '?');
        unit = next;
    }
}
