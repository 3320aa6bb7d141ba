#include "sinks/database/slot.h"

#include <math.h>

#include "common/base/number.h"
#include "common/base/numeral.h"
#include "common/base/real.h"
#include "common/base/text.h"
#include "common/model/plain.h"

static void bound_number(struct slot *slot, const struct column *column)
{
    enum { FIRST_YEAR = 1901, LAST_YEAR = 2155 };
    enum storage storage = column->type->storage;
    int bits = storage == STORAGE_BIT ? (int)column->length : 8 * column->type->width;
    if (storage == STORAGE_YEAR) {
        slot->least = FIRST_YEAR;
        slot->most = LAST_YEAR;
    } else if (storage == STORAGE_DECIMAL) {
        slot->most =
            powl(10, (long double)column->length - column->scale) - powl(10, -column->scale);
        slot->least = column->is_unsigned ? 0 : -slot->most;
    } else {
        slot->most = ldexpl(1, bits - (column->form == FORM_SIGNED)) - 1;
        slot->least = column->form == FORM_SIGNED ? -slot->most - 1 : 0;
    }
}

static void bound_string(struct slot *slot, const struct column *column)
{
    enum { ADDRESS_CHARS = 45, UUID_CHARS = 36 };
    enum storage storage = column->type->storage;
    slot->is_padded = storage == STORAGE_CHAR;
    slot->counts_bytes = storage == STORAGE_BLOB;
    if (storage >= STORAGE_UUID) {
        slot->kind = SLOT_OTHER;
        slot->length = storage == STORAGE_UUID ? UUID_CHARS : ADDRESS_CHARS;
    } else {
        slot->length =
            slot->counts_bytes ? (UINT64_C(1) << 8 * column->type->width) - 1 : column->length;
    }
}

struct slot slot_of(const struct column *column)
{
    static const enum slot_kind kinds[] = {
        [FORM_FLOAT] = SLOT_FLOAT,       [FORM_DOUBLE] = SLOT_DOUBLE,
        [FORM_DATE] = SLOT_DATE,         [FORM_TIME] = SLOT_TIME,
        [FORM_DATETIME] = SLOT_DATETIME, [FORM_TIMESTAMP] = SLOT_DATETIME,
        [FORM_TEXT] = SLOT_TEXT,         [FORM_BYTES] = SLOT_BYTES,
        [FORM_ENUM] = SLOT_ENUM,         [FORM_SET] = SLOT_SET,
        [FORM_JSON] = SLOT_JSON,         [FORM_GEOMETRY] = SLOT_GEOMETRY,
        [FORM_VECTOR] = SLOT_VECTOR};
    struct slot slot = {.kind = column->type ? kinds[column->form] : SLOT_OTHER,
                        .scale = column->scale,
                        .length = UINT32_MAX,
                        .rewrites_json = column->form == FORM_JSON,
                        .nullable = column->nullable,
                        .is_generated = column->is_generated,
                        .column = column};
    if (slot.kind == SLOT_EXACT)
        bound_number(&slot, column);
    else if (slot.kind == SLOT_TEXT || slot.kind == SLOT_BYTES)
        bound_string(&slot, column);
    else if (slot.kind == SLOT_VECTOR && column->length)
        slot.length = column->length * sizeof(float);
    else if (slot.kind <= SLOT_DOUBLE && !column->length)
        slot.scale = ANY_SCALE;
    return slot;
}

void slot_free(struct slot *slot)
{
    free(slot->name);
    free(slot->type);
    free(slot->attributes);
}

bool slot_suits(const struct slot *slot, const struct column *column)
{
    enum slot_kind own = slot_of(column).kind;
    bool is_text = column->form == FORM_TEXT || own == SLOT_ENUM || own == SLOT_SET;
    if (slot->clips)
        return false;
    if (slot->kind <= SLOT_DOUBLE)
        return own <= SLOT_DOUBLE || is_text;
    switch (slot->kind) {
    case SLOT_DATE:
    case SLOT_DATETIME:
        return own == SLOT_DATE || own == SLOT_DATETIME;
    case SLOT_JSON:
        return own == SLOT_JSON || own == SLOT_TEXT || own == SLOT_VECTOR;
    case SLOT_BYTES:
        return own >= SLOT_TEXT;
    case SLOT_TIME:
    case SLOT_GEOMETRY:
    case SLOT_VECTOR:
        return own == slot->kind;
    default:
        return !is_binary(column);
    }
}

/* The catalog prints some characters of a label as question marks. */
static bool may_be(const struct label *printed, const char *text, size_t length)
{
    if (printed->length == length && memcmp(printed->text, text, length) == 0)
        return true;
    return strchr(printed->text, '?') && !is_ascii(text, length) &&
           memcmp(printed->text, text,
                  strcspn(printed->text, "?") < length ? strcspn(printed->text, "?") : length) == 0;
}

bool slot_shares_labels(const struct slot *slot, const struct column *column)
{
    const struct column *own = slot->column;
    if (!own || !column->label_count || own->form != column->form ||
        own->label_count < column->label_count)
        return false;
    for (size_t i = 0; i < column->label_count; i++)
        if (!may_be(&own->labels[i], column->labels[i].text, column->labels[i].length))
            return false;
    return true;
}

bool slot_shares_charset(const struct slot *slot, const struct column *column)
{
    const char *own = slot->column ? slot->column->collation.charset : NULL;
    const char *theirs = column->collation.charset;
    return own && theirs &&
           (text_equal(own, theirs) || (charset_is_utf8(own) && charset_is_utf8(theirs) &&
                                        charset_widest(own) == charset_widest(theirs)));
}

static bool holds_text(const struct slot *slot, const struct slot *own, const struct column *column)
{
    enum { WIDEST = 4 };
    bool is_alike = slot_shares_charset(slot, column);
    const char *charset = slot->column ? slot->column->collation.charset : NULL;
    if ((charset && !is_alike && !charset_is_astral(charset)) ||
        (slot->is_padded && !own->is_padded))
        return false;
    if (slot->length >= UINT32_MAX)
        return true;
    if (own->kind != SLOT_TEXT && own->kind != SLOT_OTHER)
        return false;
    bool may_grow = slot->counts_bytes && !(own->counts_bytes && is_alike);
    return slot->length >= own->length * (may_grow ? WIDEST : 1);
}

bool slot_holds(const struct slot *slot, const struct column *column)
{
    struct slot own = slot_of(column);
    switch (slot->kind) {
    case SLOT_EXACT:
        return own.kind == SLOT_EXACT && slot->scale >= own.scale && slot->least <= own.least &&
               slot->most >= own.most;
    case SLOT_FLOAT:
    case SLOT_DOUBLE:
        return own.kind >= SLOT_FLOAT && own.kind <= slot->kind && slot->scale >= own.scale;
    case SLOT_DATETIME:
    case SLOT_TIME:
        return slot_suits(slot, column) && slot->scale >= own.scale;
    case SLOT_TEXT:
        return !is_binary(column) && holds_text(slot, &own, column);
    case SLOT_ENUM:
    case SLOT_SET:
        return slot_shares_labels(slot, column);
    case SLOT_BYTES:
        return own.kind >= SLOT_BYTES && slot->length >= own.length &&
               (!slot->is_padded || (own.is_padded && slot->length == own.length));
    case SLOT_VECTOR:
        return own.kind == SLOT_VECTOR && slot->length >= own.length;
    default:
        return own.kind == slot->kind;
    }
}

static bool survives_as_real(const struct slot *slot, const struct numeral *number,
                             const char *text)
{
    double real = slot->kind == SLOT_FLOAT ? strtof(text, NULL) : strtod(text, NULL);
    if (!isfinite(real))
        return false;
    char printed[REAL_MAX_CHARS];
    struct numeral back;
    char *end = put_real(printed, slot->kind == SLOT_FLOAT ? shortest_float((float)real)
                                                           : shortest_double(real));
    return numeral_parse(&back, printed, (size_t)(end - printed)) &&
           !numeral_compare(&back, number);
}

static const char *fit_number(const struct slot *slot, struct buffer *text)
{
    struct numeral number;
    if (!numeral_parse(&number, text->data, text->length))
        return "it is no number";
    long double size = strtold(buffer_text(text), NULL);
    if (numeral_scale(&number) > slot->scale ||
        (slot->kind != SLOT_EXACT && !survives_as_real(slot, &number, text->data)))
        return "it would be rounded";
    if (slot->kind != SLOT_EXACT)
        return NULL;
    /* The bounds of a fraction are not exact here, and the server refuses what is beyond them. */
    if (!slot->scale && number.count && (size < slot->least || size > slot->most))
        return "it is out of range";
    text->length = 0;
    numeral_add(text, &number);
    return NULL;
}

static const char *fit_text(const struct slot *slot, const struct buffer *text)
{
    uint64_t length = text->length;
    for (size_t i = 0; slot->kind == SLOT_TEXT && i < text->length; i++)
        length -= (text->data[i] & 0xC0) == 0x80;
    if (length > slot->length)
        return "it is too long";
    if (!slot->is_padded)
        return NULL;
    if (slot->kind == SLOT_BYTES)
        return length < slot->length ? "it would be padded with zeros" : NULL;
    return length && text->data[text->length - 1] == ' ' ? "it would lose its trailing spaces"
                                                         : NULL;
}

/* From the label of that number on. Gives the count if there is none. */
static size_t find_label(const struct column *column, size_t first, const char *text, size_t length)
{
    while (first < column->label_count && !may_be(&column->labels[first], text, length))
        first++;
    return first;
}

/* The server would take a label in another case, or a number for the label in that place; and it
 * would sort a SET's. */
static const char *fit_labels(const struct slot *slot, struct buffer *text)
{
    const char *next = buffer_text(text), *end = next + text->length;
    size_t count = slot->column->label_count;
    if (slot->kind == SLOT_ENUM)
        return find_label(slot->column, 0, next, text->length) < count ? NULL
                                                                       : "there is no such label";
    for (size_t length, first = 0; next < end; next += length + 1, first++)
        if ((first = find_label(slot->column, first, next, length = strcspn(next, ","))) == count)
            return "there is no such label, or not in that order";
    return NULL;
}

const char *slot_fit(const struct slot *slot, const struct column *column,
                     const struct value *value, struct buffer *text)
{
    if (!slot_suits(slot, column))
        return "its type is another";
    switch (slot->kind) {
    case SLOT_EXACT:
    case SLOT_FLOAT:
    case SLOT_DOUBLE:
        return fit_number(slot, text);
    case SLOT_DATE:
        text->length = strlen("2024-01-31");
        return value->civil.hour || value->civil.minute || value->civil.second || value->micros
                   ? "it would lose its time of day"
                   : NULL;
    case SLOT_DATETIME:
    case SLOT_TIME:
        return (slot->kind == SLOT_TIME ? value->integer : value->micros) %
                       (int64_t)powers_of_ten[6 - slot->scale]
                   ? "its seconds would be rounded"
                   : NULL;
    case SLOT_TEXT:
    case SLOT_BYTES:
        return fit_text(slot, text);
    case SLOT_ENUM:
    case SLOT_SET:
        return fit_labels(slot, text);
    default:
        return NULL;
    }
}
