#include "sinks/clickhouse/cell.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "common/base/escape.h"
#include "common/base/number.h"
#include "common/base/numeral.h"
#include "common/base/real.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "common/model/plain.h"
#include "sinks/clickhouse/sql.h"
#include "sinks/clickhouse/wide_integer.h"
#include "sinks/clickhouse/wire.h"

enum { DAY_S = 86400, MICROS = 1000000, UUID_BYTES = 16 };

static bool has_dates(const struct column *column)
{
    return column->form == FORM_DATE || column->form == FORM_DATETIME ||
           column->form == FORM_TIMESTAMP;
}

static bool has_text(const struct column *column)
{
    return column->form == FORM_TEXT || column->form == FORM_ENUM;
}

bool ch_can_convert(const struct column *column, const struct ch_type *type)
{
    switch (type->kind) {
    case CH_OTHER:
        return false;
    case CH_STRING:
    case CH_FIXED_STRING:
    case CH_ENUM:
        return true;
    case CH_DATE:
    case CH_DATETIME:
        return has_dates(column) || has_text(column);
    case CH_TIME:
        return column->form == FORM_TIME || has_text(column);
    case CH_UUID:
        return column->form == FORM_BYTES || has_text(column);
    case CH_IP:
        return has_text(column);
    case CH_VECTOR:
        return column->form == FORM_VECTOR;
    default:
        return column->form <= FORM_DOUBLE || has_text(column);
    }
}

static int64_t year_s(unsigned year)
{
    return civil_to_epoch((struct civil){(uint16_t)year, 1, 1, 0, 0, 0});
}

struct ch_pairing ch_pairing_of(const struct job *job, const struct ch_features *features,
                                const struct column *column, const struct ch_type *type)
{
    struct ch_pairing pairing = {
        column,
        type,
        .first_s = year_s(features->has_all_years ? 1 : 1900),
        .last_s = year_s(features->has_all_years ? 10000 : 2300) - 1,
        .has_instants = column->form == FORM_TIMESTAMP && !job_source_kind(job)->leaves_conversion,
        .zero_dates_as_null = job->sink.zero_dates == ZERO_DATES_NULL && has_dates(column),
        .keeps_spelling = job_source_kind(job)->mirrors_tables};
    if (type->kind == CH_DATE ? type->width == 2 : type->width == 4) {
        pairing.first_s = 0;
        pairing.last_s = type->kind == CH_DATE ? (int64_t)UINT16_MAX * DAY_S : UINT32_MAX;
    }
    return pairing;
}

bool ch_pairing_has_local_times(const struct ch_pairing *pairing)
{
    return pairing->type->kind == CH_DATETIME && !pairing->has_instants;
}

/* Finds the number of a label in an Enum type. NULL stands for its first label. */
static bool find_label(const struct ch_type *type, const struct buffer *label, int64_t *number)
{
    const char *next = strchr(type->base, '(') + 1;
    for (char *word; (word = ch_take_word(&next)); next += strspn(next, ", ")) {
        bool is_found = !label || (strlen(word) == label->length &&
                                   (!label->length || !memcmp(word, label->data, label->length)));
        free(word);
        char *end;
        *number = strtol(next + strspn(next, " ="), &end, 10);
        if (is_found)
            return true;
        next = end;
    }
    return false;
}

void ch_cell_add_default(const struct ch_type *type, struct buffer *out)
{
    int64_t number;
    if (type->kind == CH_ENUM && find_label(type, NULL, &number))
        return wire_add_number(out, (uint64_t)number, type->width);
    size_t length = type->width ? type->width : 1;
    memset(buffer_reserve(out, length), 0, length);
    out->length += length;
}

static bool add_integer(const struct ch_type *type, const struct column *column,
                        const struct value *value, struct buffer *out)
{
    uint64_t most = UINT64_MAX >> (64 - 8 * type->width + type->is_signed);
    bool is_negative = column->form == FORM_SIGNED && value->integer < 0;
    if (is_negative ? !type->is_signed || ~value->natural > most : value->natural > most)
        return false;
    wire_add_number(out, value->natural, type->width);
    return true;
}

/* This is the usual decimal, which has the type's own scale and fits in a word. */
static bool add_short_decimal(const struct ch_type *type, const struct value *value,
                              struct buffer *out)
{
    const uint8_t *next = value->bytes, *end = next + value->length;
    bool is_negative = *next == '-';
    next += is_negative;
    size_t length = (size_t)(end - next);
    const uint8_t *point = type->scale && length > type->scale ? end - type->scale - 1 : end;
    if (length > 19 || (type->scale && (point == end || *point != '.')))
        return false;
    uint64_t number = 0;
    for (; next < end; next++) {
        if (next == point)
            continue;
        if ((unsigned)(*next - '0') > 9)
            return false;
        number = 10 * number + (uint64_t)(*next - '0');
    }
    if (number >= powers_of_ten[type->digits])
        return false;
    wire_add_number(out, is_negative ? 0 - number : number, type->width);
    return true;
}

static bool add_exact_number(const struct ch_pairing *pairing, struct buffer *text,
                             struct buffer *out)
{
    const struct ch_type *type = pairing->type;
    size_t start = out->length, length = text->length;
    if (!wide_integer_add(out, type, buffer_text(text), length))
        return false;
    if (!pairing->keeps_spelling || !has_text(pairing->column))
        return true;
    wide_integer_print(text, type, out->data + start);
    return text->length == 2 * length && !memcmp(text->data, text->data + length, length);
}

static bool add_real(const struct ch_type *type, double real, struct buffer *out)
{
    float single = (float)real;
    uint64_t bits;
    uint32_t half;
    memcpy(&bits, &real, sizeof real);
    memcpy(&half, &single, sizeof single);
    wire_add_number(out, type->width == sizeof real ? bits : half, type->width);
    return type->width == sizeof real || single == real;
}

/* A number fits a floating-point type if the nearest value there prints as that number. */
static bool add_real_text(const struct ch_type *type, struct buffer *text, struct buffer *out)
{
    struct numeral given, printed;
    const char *digits = buffer_text(text);
    bool is_single = type->width == sizeof(float);
    double real = is_single ? strtof(digits, NULL) : strtod(digits, NULL);
    if (!numeral_parse(&given, digits, text->length) || !isfinite(real))
        return false;
    char shortest[REAL_MAX_CHARS];
    char *end = put_real(shortest, is_single ? shortest_float((float)real) : shortest_double(real));
    return numeral_parse(&printed, shortest, (size_t)(end - shortest)) &&
           !numeral_compare(&given, &printed) && add_real(type, real, out);
}

static bool add_ticks(const struct ch_type *type, int64_t seconds, int64_t micros,
                      struct buffer *out)
{
    int64_t per_second = (int64_t)powers_of_ten[type->scale], ticks;
    if (micros * per_second % MICROS || __builtin_mul_overflow(seconds, per_second, &ticks) ||
        __builtin_add_overflow(ticks, micros * per_second / MICROS, &ticks))
        return false;
    wire_add_number(out, (uint64_t)ticks, type->width);
    return true;
}

static bool add_moment(const struct ch_pairing *pairing, const struct value *value,
                       struct buffer *out)
{
    const struct ch_type *type = pairing->type;
    int64_t seconds = civil_to_epoch(value->civil);
    if (!civil_exists(value->civil) ||
        (pairing->zone && !ch_zone_to_utc(pairing->zone, &seconds)) || seconds < pairing->first_s ||
        seconds > pairing->last_s)
        return false;
    if (type->kind == CH_DATETIME)
        return add_ticks(type, seconds, value->micros, out);
    wire_add_number(out, (uint64_t)(seconds / DAY_S), type->width);
    return seconds % DAY_S == 0 && !value->micros;
}

/* So that two keys never become one, a text has just one spelling that fits. */
static bool add_uuid(const struct column *column, const struct buffer *text, struct buffer *out)
{
    enum { DIGITS = 2 * UUID_BYTES, WITH_HYPHENS = DIGITS + 4 };
    uint8_t bytes[UUID_BYTES];
    char digits[DIGITS];
    bool has_hyphens =
        column->length >= WITH_HYPHENS || !type_has_charset(column->type) || !column->length;
    if (text->length != (column->form == FORM_BYTES ? UUID_BYTES
                         : has_hyphens              ? WITH_HYPHENS
                                                    : DIGITS))
        return false;
    if (column->form == FORM_BYTES)
        memcpy(bytes, text->data, UUID_BYTES);
    for (size_t i = 0, count = 0; column->form != FORM_BYTES && i < text->length; i++) {
        char c = text->data[i];
        bool is_hyphen = has_hyphens && (i == 8 || i == 13 || i == 18 || i == 23);
        if (is_hyphen != (c == '-') || (c >= 'A' && c <= 'F' && !column_ignores_case(column)))
            return false;
        if (!is_hyphen)
            digits[count++] = c;
    }
    if (column->form != FORM_BYTES && !parse_hex(digits, UUID_BYTES, bytes))
        return false;
    for (size_t i = 0; i < UUID_BYTES; i++) /* each half is a number */
        buffer_add_char(out, (char)bytes[i ^ 7]);
    return true;
}

static bool add_address(const struct ch_type *type, const char *text, struct buffer *out)
{
    uint8_t bytes[sizeof(struct in6_addr)];
    bool is_short = type->width == sizeof(struct in_addr);
    if (inet_pton(is_short ? AF_INET : AF_INET6, text, bytes) != 1)
        return false;
    for (size_t i = 0; i < type->width; i++) /* an IPv4 address is a number */
        buffer_add_char(out, (char)bytes[is_short ? i ^ 3 : i]);
    return true;
}

/* Converts a value by way of its plain text. */
static bool add_from_text(const struct ch_pairing *pairing, struct buffer *text, struct buffer *out)
{
    const struct ch_type *type = pairing->type;
    const char *whole = strlen(buffer_text(text)) == text->length ? text->data : "";
    struct value value;
    switch (type->kind) {
    case CH_STRING:
        wire_add_string(out, text->data, text->length);
        return true;
    case CH_FIXED_STRING:
        buffer_add(out, text->data, text->length);
        return text->length == type->width;
    case CH_ENUM:
        return find_label(type, text, &value.integer) &&
               add_integer(type, &(struct column){.form = FORM_SIGNED}, &value, out);
    case CH_FLOAT:
        return add_real_text(type, text, out);
    case CH_DATE:
    case CH_DATETIME:
        return plain_parse_moment(whole, &value) && add_moment(pairing, &value, out);
    case CH_TIME:
        return plain_parse_duration(whole, &value) &&
               add_ticks(type, value.integer / MICROS, value.integer % MICROS, out);
    case CH_UUID:
        return add_uuid(pairing->column, text, out);
    case CH_IP:
        return add_address(type, whole, out);
    default:
        return add_exact_number(pairing, text, out);
    }
}

static bool is_stored_as_text(const struct column *column, const struct value *value)
{
    if (column->form == FORM_TEXT)
        return column->charset->kind == CHARSET_UTF8 ||
               (column->charset->keeps_ascii && is_ascii(value->bytes, value->length));
    return is_binary(column) || column->form == FORM_JSON;
}

/* On failure it may have appended some bytes. */
static bool convert(const struct ch_pairing *pairing, const struct value *value, struct buffer *out,
                    struct buffer *scratch)
{
    const struct ch_type *type = pairing->type;
    const struct column *column = pairing->column;
    enum value_form form = column->form;
    if (type->kind == CH_INTEGER && form <= FORM_UNSIGNED && type->width <= sizeof value->natural)
        return add_integer(type, column, value, out);
    if (type->kind == CH_STRING && is_stored_as_text(column, value)) {
        wire_add_string(out, value->bytes, value->length);
        return true;
    }
    if ((type->kind == CH_DATETIME || type->kind == CH_DATE) && has_dates(column))
        return add_moment(pairing,
                          form == FORM_DATE ? &(struct value){.civil = value->civil} : value, out);
    if (type->kind == CH_DECIMAL && form == FORM_DECIMAL && type->width <= sizeof value->natural &&
        add_short_decimal(type, value, out))
        return true;
    if (type->kind == CH_FLOAT && (form == FORM_FLOAT || form == FORM_DOUBLE))
        return add_real(type, form == FORM_FLOAT ? value->single : value->real, out);
    if (type->kind == CH_TIME && form == FORM_TIME)
        return add_ticks(type, value->integer / MICROS, value->integer % MICROS, out);
    if (type->kind == CH_VECTOR) {
        wire_add_varint(out, value->length / sizeof(float));
        buffer_add(out, value->bytes, value->length);
        return true;
    }
    buffer_clear(scratch);
    plain_add(scratch, column, value);
    return add_from_text(pairing, scratch, out);
}

/* The message has no value, since a column may be a secret. */
static bool refuse(const struct ch_pairing *pairing, const struct value *value, struct error *err)
{
    const struct column *column = pairing->column;
    if (is_zero_date(column, value) && pairing->zero_dates_as_null)
        return error_dirty(err, "value",
                           "the column %s has a zero date, and its type in ClickHouse is not "
                           "Nullable, as in a key. Choose the type String in sink.types",
                           column->name);
    if (is_zero_date(column, value))
        return error_dirty(err, "value",
                           "the column %s has a zero date, which ClickHouse's %s cannot hold. Set "
                           "sink.zeroDates to \"null\", or choose the type String in sink.types",
                           column->name, pairing->type->base);
    return error_dirty(err, "value",
                       "the column %s has a value that ClickHouse's %.200s would change. Choose "
                       "another type in sink.types, or alter the column there",
                       column->name, pairing->type->base);
}

bool ch_cell_add(const struct ch_pairing *pairing, const struct value *value, struct buffer *out,
                 bool *is_null, struct buffer *scratch, struct error *err)
{
    const struct ch_type *type = pairing->type;
    size_t start = out->length;
    *is_null = value->state != VALUE_PRESENT || (pairing->zero_dates_as_null && type->nullable &&
                                                 is_zero_date(pairing->column, value));
    if (*is_null && !type->nullable && type->kind != CH_VECTOR)
        return error_dirty(err, "value",
                           "the column %s is NULL, and its type in ClickHouse is not Nullable",
                           pairing->column->name);
    if (*is_null) {
        *is_null = type->nullable; /* no vector is empty, so that stands for NULL */
        ch_cell_add_default(type, out);
        return true;
    }
    if (convert(pairing, value, out, scratch))
        return true;
    out->length = start;
    return refuse(pairing, value, err);
}

static void print_moment(const struct ch_type *type, const char *bytes, struct buffer *out)
{
    uint64_t bits = wire_number(bytes, type->width);
    int64_t ticks = type->kind == CH_DATE && type->width == 4 ? (int32_t)bits : (int64_t)bits;
    int64_t per_second = (int64_t)powers_of_ten[type->scale],
            fraction = (ticks % per_second + per_second) % per_second;
    time_t seconds =
        type->kind == CH_DATE ? ticks * DAY_S : ticks / per_second - (ticks % per_second < 0);
    struct tm civil;
    if (!gmtime_r(&seconds, &civil))
        return add_hex(out, bytes, type->width);
    buffer_printf(out, "%04d-%02d-%02d", civil.tm_year + 1900, civil.tm_mon + 1, civil.tm_mday);
    if (type->kind == CH_DATETIME)
        buffer_printf(out, " %02d:%02d:%02d", civil.tm_hour, civil.tm_min, civil.tm_sec);
    if (type->scale)
        buffer_printf(out, ".%0*" PRId64, (int)type->scale, fraction);
}

static void print_real(const struct ch_type *type, const char *bytes, struct buffer *out)
{
    uint64_t bits = wire_number(bytes, type->width);
    double real;
    float single;
    memcpy(&real, &bits, sizeof real);
    memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
    buffer_printf(out, "%.17g", type->width == sizeof real ? real : single);
}

void ch_cell_print(const struct ch_type *type, const struct ch_cell *cell, struct buffer *out)
{
    switch (type->kind) {
    case CH_INTEGER:
    case CH_BOOL:
    case CH_DECIMAL:
    case CH_ENUM:
        return wide_integer_print(out, type, cell->bytes);
    case CH_TIME: /* as seconds */
        return wide_integer_print(
            out,
            &(struct ch_type){CH_DECIMAL, type->width, .scale = type->scale, .is_signed = true},
            cell->bytes);
    case CH_FLOAT:
        return print_real(type, cell->bytes, out);
    case CH_DATE:
    case CH_DATETIME:
        return print_moment(type, cell->bytes, out);
    case CH_UUID:
        for (size_t i = 0; i < UUID_BYTES; i++)
            add_hex(out, cell->bytes + (i ^ 7), 1);
        return;
    default:
        if (type->kind <= CH_FIXED_STRING && is_utf8_text(cell->bytes, cell->length) &&
            (cell->length < 2 || memcmp(cell->bytes, "\\x", 2) != 0))
            return buffer_add(out, cell->bytes, cell->length);
        buffer_add_text(out, "\\x");
        add_hex(out, cell->bytes, cell->length);
    }
}
