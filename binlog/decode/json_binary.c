#include "binlog/decode/json_binary.h"

#include <math.h>

#include "binlog/decode/packed.h"
#include "common/base/escape.h"
#include "common/base/number.h"
#include "common/base/real.h"
#include "common/base/text.h"

enum json_type {
    SMALL_OBJECT,
    LARGE_OBJECT,
    SMALL_ARRAY,
    LARGE_ARRAY,
    LITERAL,
    INT16,
    UINT16,
    INT32,
    UINT32,
    INT64,
    UINT64,
    DOUBLE,
    STRING,
    OPAQUE = 15,
};

/* The server's own limit on nesting is 100. No real document grows more than sevenfold in print;
 * a damaged one whose offsets overlap could grow without end. */
enum { MAX_DEPTH = 128, MAX_GROWTH = 16 };

struct printer {
    struct buffer *out;
    const struct json_style *style;
    size_t limit;
    unsigned depth;
};

static bool print_container(struct printer *printer, uint64_t type, const uint8_t *bytes,
                            size_t length);

static ALWAYS_INLINE struct cursor read_counted(struct cursor *in)
{
    uint64_t length = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 35; shift += 7) {
        byte = (unsigned)cursor_uint(in, 1);
        length |= (uint64_t)(byte & 0x7F) << shift;
    }
    return cursor_part(in, length);
}

/* The server escapes no surrogate, and some leave the character 31 alone as well. */
void json_print_string(const void *text, size_t length, const struct json_style *style,
                       struct buffer *out)
{
    enum { UNIT_SEPARATOR = 31 };
    const uint8_t *bytes = text;
    buffer_add_char(out, '"');
    size_t done = 0;
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] != UTF8_SURROGATE_LEAD &&
            (bytes[i] != UNIT_SEPARATOR || !style->raw_unit_separator))
            continue;
        add_json_escaped(out, bytes + done, i - done);
        buffer_add_char(out, (char)bytes[i]);
        done = i + 1;
    }
    if (done < length)
        add_json_escaped(out, bytes + done, length - done);
    buffer_add_char(out, '"');
}

/* The fast path escapes as for events. Escaping a surrogate or the character 31 adds three bytes or
 * more, so a text that grew by less has neither, and is already as the server prints it. */
static ALWAYS_INLINE bool print_string(struct printer *printer, struct cursor text)
{
    enum { SHORT_BYTES = 4096, LEAST_GROWTH = 3 };
    struct buffer *out = printer->out;
    if (text.left <= SHORT_BYTES) {
        char *start = buffer_reserve(out, JSON_ESCAPED_ROOM(text.left) + 2);
        char *end = put_json_escaped(start + 1, text.next, text.left);
        if ((size_t)(end - start - 1) < text.left + LEAST_GROWTH) {
            *start = *end = '"';
            buffer_advance(out, end + 1);
            return !text.failed;
        }
    }
    json_print_string(text.next, text.left, printer->style, out);
    return !text.failed;
}

static ALWAYS_INLINE bool print_double(struct printer *printer, struct cursor in)
{
    struct buffer *out = printer->out;
    uint64_t bits = cursor_uint(&in, 8);
    double value;
    memcpy(&value, &bits, sizeof value);
    if (in.failed || !isfinite(value))
        return false;
    struct decimal_form form = shortest_double(value);
    bool positional = form.point > -15 && (form.point <= 15 || form.count > form.point);
    char *end = buffer_reserve(out, REAL_MAX_CHARS);
    buffer_advance(out, positional ? put_positional(end, form) : put_scientific(end, form));
    if (positional && form.count <= form.point && !printer->style->bare_whole_doubles)
        buffer_add_text(out, ".0");
    return true;
}

static bool print_decimal(struct buffer *out, struct cursor in)
{
    char text[DECIMAL_TEXT_BYTES(UINT8_MAX)];
    unsigned precision = (unsigned)cursor_uint(&in, 1), scale = (unsigned)cursor_uint(&in, 1);
    size_t length = unpack_decimal(in.next, in.left, precision, scale, text);
    buffer_add(out, text, length);
    return length > 0;
}

enum {
    SQL_TIMESTAMP = 7,
    SQL_DATE = 10,
    SQL_TIME,
    SQL_DATETIME,
    SQL_DECIMAL = 246,
    SQL_TEXT = 253
};

static bool print_temporal(struct buffer *out, uint64_t type, struct cursor in)
{
    int64_t packed = cursor_int(&in, 8);
    uint64_t size = packed < 0 ? 0 - (uint64_t)packed : (uint64_t)packed;
    struct value value = {.civil = civil_from_fields(size >> 24), .micros = size & 0xFFFFFF};
    if (in.failed || value.micros > 999999 || value.civil.year > 9999)
        return false;
    char *end = buffer_reserve(out, TEMPORAL_MAX_CHARS + 2);
    *end++ = '"';
    if (type == SQL_TIME)
        end = put_time(end, (packed < 0 ? -1 : 1) * (micros_from_fields(size >> 24) + value.micros),
                       6);
    else
        end = type == SQL_DATE ? put_date(end, value.civil) : put_datetime(end, &value, ' ', 6);
    *end++ = '"';
    buffer_advance(out, end);
    return true;
}

/* The server breaks base64 into lines. */
static bool print_base64(struct printer *printer, uint64_t type, struct cursor in)
{
    struct buffer *out = printer->out;
    enum { LINE_BYTES = 57 };
    buffer_add_text(out, "\"base64:type");
    buffer_advance(out, put_unsigned(buffer_reserve(out, NUMBER_MAX_CHARS), type));
    buffer_add_char(out, ':');
    while (in.left) {
        struct cursor line = cursor_part(&in, in.left < LINE_BYTES ? in.left : LINE_BYTES);
        add_base64(out, line.next, line.left);
        if (in.left)
            buffer_add_text(out, printer->style->raw_line_ends ? "\n" : "\\n");
    }
    buffer_add_char(out, '"');
    return !in.failed;
}

/* An SQL value that JSON has no type for. */
static bool print_opaque(struct printer *printer, const uint8_t *bytes, size_t length)
{
    struct cursor in = cursor_over(bytes, length);
    struct buffer *out = printer->out;
    uint64_t type = cursor_uint(&in, 1);
    struct cursor value = read_counted(&in);
    switch (type) {
    case SQL_DECIMAL:
        return print_decimal(out, value);
    case SQL_TIMESTAMP:
    case SQL_DATE:
    case SQL_TIME:
    case SQL_DATETIME:
        return print_temporal(out, type, value);
    default:
        return type == SQL_TEXT && !printer->style->text_as_base64
                   ? print_string(printer, value)
                   : print_base64(printer, type, value);
    }
}

static ALWAYS_INLINE bool print_integer(struct buffer *out, uint64_t type, struct cursor in)
{
    size_t width = (size_t)2 << (type - INT16) / 2;
    char *end = buffer_reserve(out, NUMBER_MAX_CHARS);
    buffer_advance(out, (type - INT16) % 2 ? put_unsigned(end, cursor_uint(&in, width))
                                           : put_signed(end, cursor_int(&in, width)));
    return !in.failed;
}

static ALWAYS_INLINE bool print_literal(struct buffer *out, struct cursor in)
{
    static const char *const literals[] = {"null", "true", "false"};
    uint64_t which = cursor_uint(&in, 1);
    if (in.failed || which >= COUNT_OF(literals))
        return false;
    buffer_add_text(out, literals[which]);
    return true;
}

/* Offsets are followed, not assumed: an update in place leaves gaps. */
static ALWAYS_INLINE struct cursor at_offset(struct cursor container, uint64_t offset)
{
    cursor_bytes(&container, offset);
    return container;
}

static ALWAYS_INLINE bool print_key(struct printer *printer, struct cursor container,
                                    struct cursor *keys, size_t width)
{
    struct cursor key = at_offset(container, cursor_uint(keys, width));
    bool ok = print_string(printer, cursor_part(&key, cursor_uint(keys, 2)));
    buffer_add_text(printer->out, ": ");
    return ok;
}

// NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH
/* The functions that are not inlined take no cursor, which would have to go through memory. */
static ALWAYS_INLINE bool print_value(struct printer *printer, uint64_t type, struct cursor in)
{
    if (printer->out->length > printer->limit)
        return false;
    if (type <= LARGE_ARRAY)
        return print_container(printer, type, in.next, in.left);
    switch (type) {
    case LITERAL:
        return print_literal(printer->out, in);
    case DOUBLE:
        return print_double(printer, in);
    case STRING:
        return print_string(printer, read_counted(&in));
    case OPAQUE:
        return print_opaque(printer, in.next, in.left);
    default:
        return type <= UINT64 && print_integer(printer->out, type, in);
    }
}

static ALWAYS_INLINE bool print_member(struct printer *printer, struct cursor container,
                                       struct cursor *entries, size_t width)
{
    uint64_t type = cursor_uint(entries, 1);
    struct cursor slot = cursor_part(entries, width);
    bool is_inline = type >= LITERAL && type <= (width == 4 ? UINT32 : UINT16);
    return print_value(printer, type,
                       is_inline ? slot : at_offset(container, cursor_uint(&slot, width)));
}

static bool print_container(struct printer *printer, uint64_t type, const uint8_t *bytes,
                            size_t length)
{
    struct cursor in = cursor_over(bytes, length);
    bool is_object = type <= LARGE_OBJECT;
    size_t width = type == LARGE_OBJECT || type == LARGE_ARRAY ? 4 : 2;
    struct cursor header = in;
    uint64_t count = cursor_uint(&header, width);
    struct cursor container = cursor_part(&in, cursor_uint(&header, width));
    struct cursor keys = cursor_part(&header, is_object ? count * (width + 2) : 0);
    struct cursor entries = cursor_part(&header, count * (width + 1));
    if (header.failed || container.failed || ++printer->depth > MAX_DEPTH)
        return false;
    buffer_add_char(printer->out, is_object ? '{' : '[');
    for (uint64_t i = 0; i < count; i++) {
        if (i)
            buffer_add_text(printer->out, ", ");
        if ((is_object && !print_key(printer, container, &keys, width)) ||
            !print_member(printer, container, &entries, width))
            return false;
    }
    buffer_add_char(printer->out, is_object ? '}' : ']');
    printer->depth--;
    return true;
}
// NOLINTEND(misc-no-recursion)

bool json_binary_print(const uint8_t *bytes, size_t length, const struct json_style *style,
                       struct buffer *out)
{
    if (!length) { /* what a NOT NULL column holds when it was given no value */
        buffer_add_text(out, "null");
        return true;
    }
    struct printer printer = {
        .out = out, .style = style, .limit = out->length + MAX_GROWTH * length};
    return print_value(&printer, bytes[0], cursor_over(bytes + 1, length - 1));
}
