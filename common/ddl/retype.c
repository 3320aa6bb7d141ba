#include "common/ddl/retype.h"

#include "common/base/text.h"
#include "common/ddl/alteration.h"

enum { LONGEST_VARCHAR_BYTES = 65535 };

static bool is_string(const struct column *column)
{
    return column->type && column->type->storage < STORAGE_UUID &&
           (column->form == FORM_TEXT || column->form == FORM_BYTES);
}

static uint64_t widest(const struct column *column)
{
    return charset_widest(column->collation.charset);
}

static uint64_t blob_bytes(const struct column *column)
{
    return (UINT64_C(1) << 8 * column->type->width) - 1;
}

static void make_blob(struct column *column, uint64_t bytes)
{
    unsigned width = 1;
    while (width < 4 && bytes >> 8 * width)
        width++;
    column->length = 0;
    column_set_type(column, type_stored_as(STORAGE_BLOB, column->form, width)->name);
}

static void fit_to_charset(struct column *column, const struct dialect *dialect)
{
    if (!is_string(column))
        return;
    const struct type *type = column->type;
    if (text_equal(column->collation.charset, "binary")) {
        collation_free(&column->collation);
        column_set_type(column, type_stored_as(type->storage, FORM_BYTES, type->width)->name);
    }
    uint64_t bytes = column->length * widest(column);
    if (type->storage == STORAGE_BLOB ? bytes > 0 : bytes > LONGEST_VARCHAR_BYTES)
        make_blob(column, bytes);
    const char *name = column->collation.name;
    column->has_0900_alias = dialect->mariadb && name && strstr(name, "_0900_");
}

static void judge_labels(struct column *column)
{
    const char *charset = column->collation.charset;
    for (size_t i = 0; i < column->label_count; i++) {
        struct label *label = &column->labels[i];
        if (label->state == LABEL_GARBLED && !charset_is_astral(charset) &&
            !text_equal(charset, "binary"))
            label->state = LABEL_EXACT;
    }
    column_finish(column);
}

void retype_written(struct column *column, bool binary_collation, const struct collation *table,
                    const struct collation *conversion, const struct dialect *dialect)
{
    struct collation *collation = &column->collation;
    if (type_has_charset(column->type))
        collation_resolve(collation, collation, table, dialect);
    else
        collation_free(collation);
    if (collation->charset && !text_equal(collation->charset, "binary")) {
        struct buffer binary = {0};
        buffer_printf(&binary, "%s_bin", collation->charset);
        if (conversion->charset)
            collation_copy(collation, conversion);
        else if (binary_collation)
            string_replace(&collation->name, buffer_text(&binary));
        buffer_free(&binary);
    }
    fit_to_charset(column, dialect);
    judge_labels(column);
}

/* The server keeps a label's bytes, and takes them to be in the new character set. */
static void garble_labels(struct column *column, const char *to)
{
    const char *from = column->collation.charset;
    if (text_equal(from, to) || (charset_is_utf8(from) && charset_is_utf8(to)))
        return;
    bool share_ascii = charset_narrowest(from) == 1 && charset_narrowest(to) == 1;
    for (size_t i = 0; i < column->label_count; i++)
        if (!share_ascii || !is_ascii(column->labels[i].text, column->labels[i].length))
            column->labels[i].state = LABEL_GARBLED;
    column_finish(column);
}

void retype_converted(struct column *column, const struct collation *conversion,
                      const struct dialect *dialect)
{
    if (!type_has_charset(column->type) || text_equal(column->collation.charset, "binary"))
        return;
    garble_labels(column, conversion->charset);
    bool is_blob = column->type->storage == STORAGE_BLOB;
    uint64_t characters = is_blob ? blob_bytes(column) / widest(column) : 0;
    collation_copy(&column->collation, conversion);
    if (is_blob && characters * widest(column) > blob_bytes(column))
        make_blob(column, characters * widest(column));
    fit_to_charset(column, dialect);
}

static bool is_integer(const struct column *column)
{
    return column->type->form == FORM_SIGNED;
}

static bool integer_fits(const struct column *old, const struct column *new)
{
    if (old->is_unsigned == new->is_unsigned)
        return new->type->width >= old->type->width;
    return old->is_unsigned && new->type->width > old->type->width;
}

static uint64_t characters_at_most(const struct column *column)
{
    return column->type->storage == STORAGE_BLOB ? blob_bytes(column) : column->length;
}

static bool string_fits(const struct column *old, const struct column *new)
{
    const char *charset = new->collation.charset;
    bool same_charset = text_equal(old->collation.charset, charset);
    if (!same_charset && !charset_is_astral(charset))
        return false;
    if (new->type->storage != STORAGE_BLOB)
        return new->length >= characters_at_most(old);
    bool same_bytes =
        same_charset || (charset_is_utf8(charset) && charset_is_utf8(old->collation.charset));
    if (same_bytes && old->type->storage == STORAGE_BLOB)
        return new->type->width >= old->type->width;
    return new->type->width == 4 || blob_bytes(new) / widest(new) >= characters_at_most(old);
}

static bool string_changes(const struct column *old, const struct column *new, uint64_t sql_mode)
{
    bool was_padded = old->type->storage == STORAGE_CHAR;
    if (new->type->storage == STORAGE_CHAR &&
        (!was_padded || (new->form == FORM_BYTES &&new->length != old->length)))
        return true;
    if (was_padded && new->type->storage != STORAGE_CHAR && sql_mode &MODE_PAD_CHAR)
        return true;
    /* Even strict mode lets a TEXT lose trailing spaces. */
    return (!(sql_mode & MODE_STRICT) || old->type->storage == STORAGE_BLOB) &&
           !string_fits(old, new);
}

/* An ENUM keeps its values by label. A SET prints its labels in order, so that must hold too. */
static bool labels_change(const struct column *old, const struct column *new, bool strict)
{
    size_t last_found = 0;
    for (size_t i = 0; i < old->label_count; i++) {
        const struct label *label = &old->labels[i];
        size_t found = i < new->label_count &&text_equal(new->labels[i].text, label->text) ? i : 0;
        while (found < new->label_count && !same_name(new->labels[found].text, label->text))
            found++;
        if (found == new->label_count) {
            if (!strict)
                return true;
        } else if (!text_equal(new->labels[found].text, label->text) ||
                   (old->form == FORM_SET && found < last_found)) {
            return true;
        } else {
            last_found = found;
        }
    }
    return new->has_garbled_labels && !old->has_garbled_labels;
}

bool retype_renumbers_labels(const struct column *old, const struct column *new)
{
    for (size_t i = 0; i < old->label_count; i++)
        if (i == new->label_count || !text_equal(old->labels[i].text, new->labels[i].text))
            return true;
    return false;
}

bool retype_changes_values(const struct column *old, const struct column *new,
                           const struct dialect *dialect)
{
    bool strict = dialect->sql_mode & MODE_STRICT;
    if (!old->type || !new->type)
        return true;
    if (is_integer(old) && is_integer(new))
        return !strict && !integer_fits(old, new);
    if (old->label_count && new->form == FORM_TEXT)
        return !strict;
    if (old->form != new->form)
        return true;
    if (is_string(old) && is_string(new))
        return string_changes(old, new, dialect->sql_mode);
    if (new->form == FORM_VECTOR && dialect->mariadb) /* which pads every value to the full size */
        return new->length != old->length;
    if (old->label_count)
        return labels_change(old, new, strict);
    bool rounds_afresh =
        (new->form == FORM_FLOAT || new->form == FORM_DOUBLE) && new->length && !old->length;
    /* MySQL gives a TIMESTAMP another scale by way of local time, in which an hour can repeat. */
    bool is_exact =
        new->form != FORM_FLOAT &&new->form != FORM_DOUBLE &&new->form != FORM_TIMESTAMP;
    if (old->type->storage != new->type->storage || rounds_afresh ||
        (is_exact ? new->scale < old->scale : new->scale != old->scale))
        return true;
    bool has_fewer_digits = new->form == FORM_DECIMAL
                                ? new->length + old->scale < old->length + new->scale
                                : new->length < old->length;
    return !strict && (has_fewer_digits || new->is_unsigned > old->is_unsigned);
}
