#include "sinks/clickhouse/column_type.h"

#include <stdio.h>

#include "common/base/text.h"

enum { MOST_DIGITS = 76, MOST_SCALE = 9 };

static const struct {
    const char *name;
    struct ch_type type;
} plain_types[] = {
    {"Bool", {CH_BOOL, .width = 1}},         {"Float32", {CH_FLOAT, .width = 4}},
    {"Float64", {CH_FLOAT, .width = 8}},     {"String", {.kind = CH_STRING}},
    {"Date", {CH_DATE, .width = 2}},         {"Date32", {CH_DATE, .width = 4}},
    {"DateTime", {CH_DATETIME, .width = 4}}, {"Time", {CH_TIME, .width = 4}},
    {"UUID", {CH_UUID, .width = 16}},        {"IPv4", {CH_IP, .width = 4}},
    {"IPv6", {CH_IP, .width = 16}},          {"Array(Float32)", {.kind = CH_VECTOR}},
};

/* Reads the number that follows the prefix, and sets *rest to what follows that. */
static bool take_number(const char *text, const char *prefix, unsigned *number, const char **rest)
{
    const char *digits = text_after(text, prefix);
    digits = digits ? digits + strspn(digits, " ") : NULL;
    size_t count = digits ? strspn(digits, "0123456789") : 0;
    if (!count || count > 6)
        return false;
    *number = (unsigned)strtoul(digits, NULL, 10);
    *rest = digits + count;
    return true;
}

static struct ch_type decimal_type(unsigned digits, unsigned scale)
{
    unsigned width = digits <= 9 ? 4 : digits <= 18 ? 8 : digits <= 38 ? 16 : 32;
    return (struct ch_type){CH_DECIMAL, width, digits, scale, .is_signed = true};
}

static struct ch_type parse_base(const char *base)
{
    for (size_t i = 0; i < COUNT_OF(plain_types); i++)
        if (text_equal(base, plain_types[i].name))
            return plain_types[i].type;
    unsigned size, scale;
    const char *rest;
    if (take_number(base + (*base == 'U'), "Int", &size, &rest) && !*rest && size >= 8 &&
        size <= 256 && !(size & (size - 1)))
        return (struct ch_type){CH_INTEGER, size / 8, .is_signed = *base != 'U'};
    if (take_number(base, "Decimal(", &size, &rest) && take_number(rest, ",", &scale, &rest) &&
        text_equal(rest, ")") && size && size <= MOST_DIGITS && scale <= size)
        return decimal_type(size, scale);
    if (take_number(base, "FixedString(", &size, &rest) && text_equal(rest, ")") && size)
        return (struct ch_type){CH_FIXED_STRING, .width = size};
    if (take_number(base, "DateTime64(", &scale, &rest) && scale <= MOST_SCALE)
        return (struct ch_type){CH_DATETIME, 8, .scale = scale};
    if (text_after(base, "DateTime('"))
        return (struct ch_type){CH_DATETIME, .width = 4};
    if (take_number(base, "Time64(", &scale, &rest) && text_equal(rest, ")") && scale <= MOST_SCALE)
        return (struct ch_type){CH_TIME, 8, .scale = scale};
    if (take_number(base, "Enum", &size, &rest) && *rest == '(' && (size == 8 || size == 16))
        return (struct ch_type){CH_ENUM, size / 8, .is_signed = true};
    return (struct ch_type){.kind = CH_OTHER};
}

static bool unwrap(const char **text, size_t *length, const char *opening)
{
    if (!text_after(*text, opening) || (*text)[*length - 1] != ')')
        return false;
    *text += strlen(opening);
    *length -= strlen(opening) + 1;
    return true;
}

struct ch_type ch_type_parse(const char *text)
{
    size_t length = strlen(text);
    bool is_low_cardinality = unwrap(&text, &length, "LowCardinality("),
         nullable = unwrap(&text, &length, "Nullable(");
    char *base = string_slice(text, length);
    struct ch_type type = parse_base(base);
    type.base = base;
    type.nullable = nullable;
    type.is_low_cardinality = is_low_cardinality;
    return type;
}

struct ch_type ch_type_copy(const struct ch_type *type)
{
    struct ch_type copy = *type;
    copy.base = string_copy(type->base);
    return copy;
}

void ch_type_free(struct ch_type *type)
{
    free(type->base);
    *type = (struct ch_type){0};
}

char *ch_type_name(const struct ch_type *type)
{
    return string_printf("%s%s%s%.*s", type->is_low_cardinality ? "LowCardinality(" : "",
                         type->nullable ? "Nullable(" : "", type->base,
                         type->is_low_cardinality + type->nullable, "))");
}

static struct ch_type PRINTF_LIKE(1, 2) type_named_so(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *name = string_vprintf(format, arguments);
    va_end(arguments);
    struct ch_type type = ch_type_parse(name);
    free(name);
    return type;
}

static unsigned integer_bits(const struct column *column)
{
    enum storage storage = column->type->storage;
    unsigned needed = storage == STORAGE_YEAR  ? 16
                      : storage == STORAGE_BIT ? column->length
                                               : 8U * column->type->width,
             bits = 8;
    while (bits < needed)
        bits *= 2;
    return bits;
}

static struct ch_type usual_type(const struct ch_features *features, const struct column *column)
{
    switch (column->type ? column->form : FORM_BYTES) {
    case FORM_SIGNED:
    case FORM_UNSIGNED:
        return type_named_so("%sInt%u", column->form == FORM_SIGNED ? "" : "U",
                             integer_bits(column));
    case FORM_DECIMAL:
        return type_named_so("Decimal(%u, %u)", column->length, column->scale);
    case FORM_FLOAT:
        return ch_type_parse("Float32");
    case FORM_DOUBLE:
        return ch_type_parse("Float64");
    case FORM_DATE:
        return ch_type_parse("Date32");
    case FORM_DATETIME:
    case FORM_TIMESTAMP:
        return type_named_so("DateTime64(%u, 'UTC')", column->scale);
    case FORM_TIME:
        return features->has_time ? type_named_so("Time64(%u)", column->scale)
                                  : ch_type_parse("String");
    case FORM_VECTOR:
        return ch_type_parse("Array(Float32)");
    default:
        return ch_type_parse(
            column->form == FORM_ENUM || column->constant ? "LowCardinality(String)" : "String");
    }
}

struct ch_type ch_type_for(const struct job *job, const struct ch_features *features,
                           const struct table *table, const struct column *column)
{
    struct ch_type type =
        column->chosen_type ? ch_type_parse(column->chosen_type) : usual_type(features, column);
    bool has_dates = column->form == FORM_DATE || column->form == FORM_DATETIME ||
                     column->form == FORM_TIMESTAMP;
    type.nullable |= column->nullable || (has_dates && job->sink.zero_dates == ZERO_DATES_NULL &&
                                          !table_key_has(table, (size_t)(column - table->columns)));
    type.nullable &= type.kind != CH_VECTOR; /* the server has no such type */
    return type;
}

static bool is_exact_number(const struct ch_type *type)
{
    return type->kind == CH_INTEGER || type->kind == CH_BOOL || type->kind == CH_DECIMAL;
}

/* The digits before the point in the type's largest value. */
static unsigned whole_digits(const struct ch_type *type)
{
    if (type->kind == CH_DECIMAL)
        return type->digits - type->scale;
    return type->kind == CH_BOOL ? 1 : (8 * type->width - type->is_signed) * 30103 / 100000 + 1;
}

static bool holds_number(const struct ch_type *wide, const struct ch_type *narrow)
{
    if (wide->kind == CH_DECIMAL)
        return wide->scale >= narrow->scale && whole_digits(wide) >= whole_digits(narrow);
    if (wide->kind == CH_BOOL || narrow->kind == CH_BOOL)
        return narrow->kind == CH_BOOL;
    if (narrow->kind == CH_DECIMAL)
        return wide->is_signed && !narrow->scale && narrow->digits < whole_digits(wide);
    return wide->is_signed == narrow->is_signed ? wide->width >= narrow->width
                                                : wide->is_signed && wide->width > narrow->width;
}

bool ch_type_holds(const struct ch_type *wide, const struct ch_type *narrow)
{
    if (wide->kind == CH_STRING || text_equal(wide->base, narrow->base))
        return true;
    if (is_exact_number(wide) && is_exact_number(narrow))
        return holds_number(wide, narrow);
    bool is_wider = wide->width >= narrow->width && wide->scale >= narrow->scale;
    switch (wide->kind) {
    case CH_FLOAT:
        return narrow->kind == CH_FLOAT ? is_wider
                                        : narrow->kind == CH_INTEGER && wide->width > narrow->width;
    case CH_DATETIME:
        return narrow->kind == CH_DATE ? wide->width == 8 : narrow->kind == CH_DATETIME && is_wider;
    case CH_DATE:
    case CH_TIME:
        return narrow->kind == wide->kind && is_wider;
    default:
        return false;
    }
}

static unsigned larger(unsigned a, unsigned b)
{
    return a > b ? a : b;
}

static struct ch_type common_base(const struct ch_type *a, const struct ch_type *b)
{
    if (ch_type_holds(a, b) || ch_type_holds(b, a))
        return ch_type_copy(ch_type_holds(a, b) ? a : b);
    unsigned width = larger(a->width, b->width), scale = larger(a->scale, b->scale);
    if (a->kind == CH_INTEGER && b->kind == CH_INTEGER && width < 8)
        return type_named_so("Int%u", 16 * width);
    unsigned digits = larger(whole_digits(a), whole_digits(b)) + scale;
    if (is_exact_number(a) && is_exact_number(b) && digits <= MOST_DIGITS)
        return type_named_so("Decimal(%u, %u)", digits, scale);
    return ch_type_parse("String");
}

struct ch_type ch_type_common(const struct ch_type *a, const struct ch_type *b)
{
    struct ch_type common = common_base(a, b);
    common.nullable = (a->nullable || b->nullable) && common.kind != CH_VECTOR;
    return common;
}

bool ch_type_is_like(const struct ch_type *a, const struct ch_type *b)
{
    return a->kind == b->kind && ch_type_holds(a, b) && ch_type_holds(b, a);
}
