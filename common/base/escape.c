#include "common/base/escape.h"

#include <ctype.h>

#include "common/base/text.h"

static const char hex_digits[] = "0123456789abcdef";

char *put_hex_byte(char *out, uint8_t byte)
{
    *out++ = hex_digits[byte >> 4];
    *out++ = hex_digits[byte & 15];
    return out;
}

/* Servers can store half of a UTF-16 pair, which is not UTF-8, but which JSON can name. */
static char *put_if_surrogate(char *out, const uint8_t **in, const uint8_t *end)
{
    const uint8_t *at = *in;
    if (end - at < 3 || (at[1] & 0xE0) != 0xA0 || (at[2] & 0xC0) != 0x80) {
        *out = (char)*(*in)++;
        return out + 1;
    }
    unsigned unit = 0xD000 | (at[1] & 0x3F) << 6 | (at[2] & 0x3F);
    *in += 3;
    return put_hex_byte(put_hex_byte(mempcpy(out, "\\u", 2), (uint8_t)(unit >> 8)), (uint8_t)unit);
}

static char *put_escape(char *out, uint8_t byte)
{
    static const char letters[0x20] = {
        ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    *out++ = '\\';
    if (byte >= 0x20 || letters[byte]) {
        *out++ = (char)(byte >= 0x20 ? byte : letters[byte]);
        return out;
    }
    return put_hex_byte(mempcpy(out, "u00", 3), byte);
}

static ALWAYS_INLINE simd_bytes marks_in(simd_bytes each)
{
    return simd_or(simd_equal(each, '"'), simd_equal(each, '\\'));
}

/* The zeros that fill a short load count too, and so end a run at the text's end. */
static ALWAYS_INLINE unsigned escape_bits(simd_bytes each)
{
    simd_bytes others = simd_or(simd_at_most(each, 0x1F), simd_equal(each, UTF8_SURROGATE_LEAD));
    return simd_bits(simd_or(marks_in(each), others));
}

/* Inserts backslashes into sixteen bytes that have been copied, and need no other escape, as is
 * usual in JSON text. The next sixteen input bytes must be readable. */
static ALWAYS_INLINE char *put_with_backslashes(char *out, const uint8_t *in, unsigned bits)
{
    for (; bits; bits &= bits - 1) {
        unsigned at = (unsigned)__builtin_ctz(bits);
        out[at] = '\\';
        simd_store(++out + at, simd_load(in + at));
    }
    return out + SIMD_BYTES;
}

char *put_json_escaped(char *out, const uint8_t *bytes, size_t length)
{
    for (const uint8_t *in = bytes, *end = in + length;;) {
        for (; end - in >= SIMD_BYTES && !escape_bits(simd_load(in));
             in += SIMD_BYTES, out += SIMD_BYTES)
            simd_store(out, simd_load(in));
        simd_bytes each = simd_load_within(in, (size_t)(end - in));
        unsigned bits = escape_bits(each);
        simd_store(out, each);
        if (end - in >= 2 * SIMD_BYTES && bits == simd_bits(marks_in(each))) {
            out = put_with_backslashes(out, in, bits);
            in += SIMD_BYTES;
            continue;
        }
        in += __builtin_ctz(bits);
        out += __builtin_ctz(bits);
        if (in == end)
            return out;
        out = *in == UTF8_SURROGATE_LEAD ? put_if_surrogate(out, &in, end) : put_escape(out, *in++);
    }
}

void add_json_escaped(struct buffer *out, const void *bytes, size_t length)
{
    enum { SLICE_BYTES = 16 << 10 };
    for (const uint8_t *in = bytes; length;) {
        size_t slice = length <= SLICE_BYTES ? length : SLICE_BYTES;
        for (size_t back = 1; slice < length && back <= 2; back++)
            if (in[SLICE_BYTES - back] == UTF8_SURROGATE_LEAD)
                slice = SLICE_BYTES - back;
        buffer_advance(out,
                       put_json_escaped(buffer_reserve(out, JSON_ESCAPED_ROOM(slice)), in, slice));
        in += slice;
        length -= slice;
    }
}

void add_json_string(struct buffer *out, const char *text)
{
    buffer_add_char(out, '"');
    add_json_escaped(out, text, strlen(text));
    buffer_add_char(out, '"');
}

static ALWAYS_INLINE char *put_base64_group(char *out, uint32_t group)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char four[] = {digits[group >> 18], digits[group >> 12 & 63], digits[group >> 6 & 63],
                   digits[group & 63]};
    return mempcpy(out, four, sizeof four);
}

bool add_json_escaping_controls(struct buffer *out, const void *text, size_t length)
{
    const uint8_t *bytes = text;
    bool has_any = false;
    for (size_t i = 0; i < length; i++)
        has_any |= bytes[i] < ' ';
    for (size_t i = 0; has_any && i < length; i++) {
        if (bytes[i] < ' ')
            add_json_escaped(out, bytes + i, 1);
        else
            buffer_add_char(out, (char)bytes[i]);
    }
    return has_any;
}

char *put_base64(char *out, const uint8_t *bytes, size_t length)
{
    for (; length >= 3; length -= 3, bytes += 3)
        out = put_base64_group(out, (uint32_t)(bytes[0] << 16 | bytes[1] << 8 | bytes[2]));
    if (length) {
        out = put_base64_group(out, (uint32_t)(bytes[0] << 16 | (length == 2 ? bytes[1] << 8 : 0)));
        memset(out - (3 - length), '=', 3 - length);
    }
    return out;
}

void add_base64(struct buffer *out, const void *bytes, size_t length)
{
    buffer_advance(out, put_base64(buffer_reserve(out, (length + 2) / 3 * 4), bytes, length));
}

void add_hex(struct buffer *out, const void *bytes, size_t length)
{
    for (const uint8_t *in = bytes; length--; in++)
        buffer_advance(out, put_hex_byte(buffer_reserve(out, 2), *in));
}

int hex_digit(char c)
{
    const char *found = c ? strchr(hex_digits, tolower((uint8_t)c)) : NULL;
    return found ? (int)(found - hex_digits) : -1;
}

bool parse_hex(const char *hex, size_t count, uint8_t *bytes)
{
    for (size_t i = 0; i < count; i++) {
        int high = hex_digit(hex[2 * i]), low = hex_digit(hex[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        bytes[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}
