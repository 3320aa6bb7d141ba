/* bounds.c: the least and greatest values of a column chunk, by which readers skip row groups. */
#include "sinks/format/parquet/encodings.h"

/* Numbers are compared by keys that have their order as unsigned integers. */
enum order { ORDER_UNSIGNED, ORDER_SIGNED, ORDER_REAL };

static struct bound exact(const void *bytes, size_t length)
{
    struct bound bound = {.length = length, .is_exact = true};
    memcpy(bound.bytes, bytes, length);
    return bound;
}

static struct bound exact_word(uint64_t word, size_t width)
{
    char bytes[sizeof word];
    word_store(bytes, word);
    return exact(bytes, width);
}

/* Parquet has a NaN left out, and a zero given as -0 below and as +0 above. */
static ALWAYS_INLINE struct bounds of_numbers(const struct buffer *values, size_t width,
                                              enum order order)
{
    uint64_t sign = UINT64_C(1) << (8 * width - 1), all = sign | (sign - 1);
    uint64_t infinity = width == 4 ? 0x7F800000 : UINT64_C(0x7FF) << 52;
    uint64_t flip = order == ORDER_UNSIGNED ? 0 : sign, least = all, most = 0;
    for (size_t at = 0; at < values->length; at += width) {
        uint64_t word = word_load_part((const uint8_t *)values->data + at, width);
        if (order == ORDER_REAL && (word & ~sign) > infinity)
            continue;
        uint64_t key = word ^ (order == ORDER_REAL && word & sign ? all : flip);
        least = key < least ? key : least;
        most = key > most ? key : most;
    }
    bool exist = least <= most;
    least ^= order == ORDER_REAL && !(least & sign) ? all : flip;
    most ^= order == ORDER_REAL && !(most & sign) ? all : flip;
    if (order == ORDER_REAL) {
        least = least ? least : sign;
        most = most == sign ? 0 : most;
    }
    return (struct bounds){exist, exact_word(least, width), exact_word(most, width)};
}

/* These are big-endian and in two's complement. */
static bool decimal_is_less(const char *a, const char *b, size_t width)
{
    return *a != *b ? (int8_t)*a < (int8_t)*b : memcmp(a, b, width) < 0;
}

static struct bounds of_decimals(const struct buffer *values, size_t width)
{
    const char *least = values->data, *most = least, *end = least + values->length;
    for (const char *value = least; value < end; value += width) {
        least = decimal_is_less(value, least, width) ? value : least;
        most = decimal_is_less(most, value, width) ? value : most;
    }
    return (struct bounds){true, exact(least, width), exact(most, width)};
}

struct string {
    const uint8_t *bytes;
    size_t length;
    uint64_t start; /* its first eight bytes, as a big-endian number */
};

static ALWAYS_INLINE struct string string_at(const char *value)
{
    struct string string = {(const uint8_t *)value + sizeof(uint32_t),
                            .length = half_word_load(value)};
    string.start = __builtin_bswap64(string.length >= sizeof string.start
                                         ? word_load(string.bytes)
                                         : word_load_part(string.bytes, string.length));
    return string;
}

static ALWAYS_INLINE bool string_is_less(struct string a, struct string b)
{
    if (a.start != b.start)
        return a.start < b.start;
    int order = memcmp(a.bytes, b.bytes, a.length < b.length ? a.length : b.length);
    return order ? order < 0 : a.length < b.length;
}

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xC0) == 0x80;
}

static struct bound cut_down(struct string string, bool is_text)
{
    size_t length = string.length < LONGEST_BOUND ? string.length : LONGEST_BOUND;
    while (is_text && length && length < string.length && is_continuation(string.bytes[length]))
        length--;
    struct bound bound = exact(string.bytes, length);
    bound.is_exact = length == string.length;
    return bound;
}

/* Makes a cut string greater than all that begin with it, and keeps a text valid UTF-8. */
static bool round_up(struct bound *bound, bool is_text)
{
    while (bound->length) {
        uint8_t last = (uint8_t)bound->bytes[bound->length - 1];
        if (is_text ? last != 0x7F && last != 0xBF : last != 0xFF) {
            bound->bytes[bound->length - 1] = (char)(last + 1);
            return true;
        }
        do
            last = (uint8_t)bound->bytes[--bound->length];
        while (is_text && bound->length && is_continuation(last));
    }
    return false;
}

static struct bounds of_strings(const struct buffer *values, bool is_text)
{
    struct string least = string_at(values->data), most = least;
    for (size_t at = 0; at < values->length;) {
        struct string string = string_at(values->data + at);
        if (string_is_less(most, string))
            most = string;
        else if (string_is_less(string, least))
            least = string;
        at += sizeof(uint32_t) + string.length;
    }
    struct bounds bounds = {.min = cut_down(least, is_text), .max = cut_down(most, is_text)};
    bounds.exist = bounds.max.is_exact || round_up(&bounds.max, is_text);
    return bounds;
}

struct bounds bounds_of(const struct parquet_field *field, const struct buffer *values)
{
    if (!values->length || field->type == PARQUET_FLOATS)
        return (struct bounds){0};
    bool is_unsigned = field->type >= PARQUET_UINT8 && field->type <= PARQUET_UINT64;
    enum order order = is_unsigned ? ORDER_UNSIGNED : ORDER_SIGNED;
    switch (field->physical) {
    case PHYSICAL_BOOLEAN:
        return of_numbers(values, 1, ORDER_UNSIGNED);
    case PHYSICAL_INT32:
        return of_numbers(values, 4, order);
    case PHYSICAL_INT64:
        return of_numbers(values, 8, order);
    case PHYSICAL_FLOAT:
        return of_numbers(values, 4, ORDER_REAL);
    case PHYSICAL_DOUBLE:
        return of_numbers(values, 8, ORDER_REAL);
    case PHYSICAL_FIXED_BYTES:
        return of_decimals(values, field->width);
    default:
        return of_strings(values, field->type == PARQUET_STRING);
    }
}
