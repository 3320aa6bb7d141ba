#include "cdc/base/text.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <strings.h>
#include <wctype.h>

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static const char hex_digits[] = "0123456789abcdef";

char *put_hex_byte(char *out, uint8_t byte)
{
    *out++ = hex_digits[byte >> 4];
    *out++ = hex_digits[byte & 15];
    return out;
}

static bool needs_escape(uint8_t byte)
{
    return byte < 0x20 || byte == '"' || byte == '\\' || byte == UTF8_SURROGATE_LEAD;
}

static bool any_needs_escape(uint64_t eight)
{
    /* A subtraction borrows from a byte's top bit exactly when the byte is too small. */
    uint64_t borrows = (eight - EACH_BYTE(0x20)) | ((eight ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
                       ((eight ^ EACH_BYTE('\\')) - EACH_BYTE(1));
    uint64_t leads = eight ^ EACH_BYTE(UTF8_SURROGATE_LEAD);
    return ((borrows & ~eight) | ((leads - EACH_BYTE(1)) & ~leads)) & EACH_BYTE(0x80);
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

static char *put_escaped(char *out, const uint8_t *in, const uint8_t *end)
{
    while (in < end) {
        for (uint64_t eight; end - in >= 8; in += 8, out += 8) {
            memcpy(&eight, in, 8);
            if (any_needs_escape(eight))
                break;
            memcpy(out, &eight, 8);
        }
        while (in < end && !needs_escape(*in))
            *out++ = (char)*in++;
        if (in < end)
            out = *in == UTF8_SURROGATE_LEAD ? put_if_surrogate(out, &in, end)
                                             : put_escape(out, *in++);
    }
    return out;
}

void add_json_escaped(struct buffer *out, const void *bytes, size_t length)
{
    /* In slices, so that a huge value does not reserve six times its size. */
    enum { SLICE_BYTES = 16 << 10, WORST_GROWTH = 6 };
    for (const uint8_t *in = bytes; length;) {
        size_t slice = length <= SLICE_BYTES ? length : SLICE_BYTES;
        for (size_t back = 1; slice < length && back <= 2; back++)
            if (in[SLICE_BYTES - back] == UTF8_SURROGATE_LEAD)
                slice = SLICE_BYTES - back;
        buffer_advance(out, put_escaped(buffer_reserve(out, WORST_GROWTH * slice), in, in + slice));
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

static char *put_base64_group(char *out, uint32_t group)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (int shift = 18; shift >= 0; shift -= 6)
        *out++ = digits[group >> shift & 63];
    return out;
}

void add_base64(struct buffer *out, const void *bytes, size_t length)
{
    const uint8_t *in = bytes;
    char *end = buffer_reserve(out, (length + 2) / 3 * 4);
    for (; length >= 3; length -= 3, in += 3)
        end = put_base64_group(end, (uint32_t)(in[0] << 16 | in[1] << 8 | in[2]));
    if (length) {
        end = put_base64_group(end, (uint32_t)(in[0] << 16 | (length == 2 ? in[1] << 8 : 0)));
        memset(end - (3 - length), '=', 3 - length);
    }
    buffer_advance(out, end);
}

void add_hex(struct buffer *out, const void *bytes, size_t length)
{
    for (const uint8_t *in = bytes; length--; in++)
        buffer_advance(out, put_hex_byte(buffer_reserve(out, 2), *in));
}

void add_utf8(struct buffer *out, uint32_t code_point)
{
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    buffer_add_char(out, (char)(leads[more] | code_point >> 6 * more));
    while (more--)
        buffer_add_char(out, (char)(0x80 | (code_point >> 6 * more & 63)));
}

int hex_digit(char c)
{
    const char *found = c ? strchr(hex_digits, tolower((uint8_t)c)) : NULL;
    return found ? (int)(found - hex_digits) : -1;
}

bool is_ascii(const void *bytes, size_t length)
{
    const uint8_t *in = bytes;
    uint64_t seen = 0;
    for (uint64_t eight; length >= 8; length -= 8, in += 8) {
        memcpy(&eight, in, 8);
        seen |= eight;
    }
    while (length--)
        seen |= *in++;
    return !(seen & EACH_BYTE(0x80));
}

static bool continues(char byte)
{
    return (byte & 0xC0) == 0x80;
}

size_t utf8_char_length(const char *text)
{
    size_t length = *text != '\0';
    while (length && continues(text[length]))
        length++;
    return length;
}

size_t utf8_prefix(const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);
    while (length && continues(text[length]))
        length--;
    return length;
}

/* The bytes in the character that starts with a byte above 127; 0 if it is ill-formed. */
static size_t wide_length(const uint8_t *at, size_t left)
{
    size_t length = *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : 4;
    if (*at < 0xC2 || *at > 0xF4 || length > left)
        return 0;
    for (size_t i = 1; i < length; i++)
        if (!continues((char)at[i]))
            return 0;
    bool is_overlong = (*at == 0xE0 && at[1] < 0xA0) || (*at == 0xF0 && at[1] < 0x90);
    return is_overlong || (*at == 0xF4 && at[1] >= 0x90) ? 0 : length;
}

static size_t valid_length(const uint8_t *bytes, size_t length)
{
    size_t at = 0;
    for (size_t step = 1; step && at < length; at += step)
        step = bytes[at] < 0x80 ? 1 : wide_length(bytes + at, length - at);
    return at;
}

size_t utf8_valid_length(const char *text)
{
    return valid_length((const uint8_t *)text, strlen(text));
}

bool is_utf8_text(const void *bytes, size_t length)
{
    return is_ascii(bytes, length) || valid_length(bytes, length) == length;
}

static locale_t unicode;

static void load_unicode(void)
{
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* A letter whose lower case has another length is left alone: only a few rare ones do. */
static void lower_one(char *text, size_t length)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_unicode);
    if (!unicode || length > 4)
        return;
    uint32_t code_point = (uint8_t)text[0] & 0x7F >> length;
    for (size_t i = 1; i < length; i++)
        code_point = code_point << 6 | ((uint8_t)text[i] & 63);
    struct buffer lower = {0};
    add_utf8(&lower, towlower_l(code_point, unicode));
    if (lower.length == length)
        memcpy(text, lower.data, length);
    buffer_free(&lower);
}

void utf8_lower(char *text)
{
    for (size_t length; (length = utf8_char_length(text)); text += length) {
        if (length == 1)
            *text = (char)tolower((uint8_t)*text);
        else
            lower_one(text, length);
    }
}

void text_make_printable(char *text)
{
    for (; *text; text++)
        if ((uint8_t)*text < 0x20 || *text == 0x7F)
            *text = ' ';
}

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

int text_index(const char *const *list, const char *text)
{
    for (int i = 0; text && list[i]; i++)
        if (strcasecmp(list[i], text) == 0)
            return i;
    return -1;
}

size_t text_distance(const char *a, const char *b)
{
    enum { LONGEST = 96 };
    size_t row[LONGEST + 1], width = strnlen(b, LONGEST);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < LONGEST; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replace = diagonal + (tolower((uint8_t)a[i]) != tolower((uint8_t)b[j - 1]));
            size_t gap = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = replace < gap ? replace : gap;
        }
    }
    return row[width];
}
