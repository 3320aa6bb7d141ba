#include "cdc/route/rewrite.h"

#include "cdc/route/cast.h"
#include "cdc/route/drop.h"
#include "common/base/java.h"
#include "common/base/text.h"
#include "common/model/plain.h"
#include <ctype.h>

#define REDACTED "***"

/* A longer VARCHAR would soon fill a MySQL row. */
enum { MOST_VARCHAR_CHARS = 1024 };

struct column column_copy_bound(const struct column *column)
{
    struct column copy = column_copy(column);
    copy.charset = column->charset;
    return copy;
}

static uint64_t most_chars(const struct column *column)
{
    enum { MOST_SCALAR_CHARS = 67 };
    if (column->form < FORM_TEXT || column->type->storage >= STORAGE_UUID)
        return MOST_SCALAR_CHARS;
    if (column->form == FORM_TEXT && column->type->storage != STORAGE_BLOB)
        return column->length;
    uint64_t chars = column->label_count ? 0 : UINT32_MAX;
    for (size_t i = 0; i < column->label_count; i++)
        chars += column->labels[i].length + 1;
    return chars;
}

static uint64_t most_chars_after(const struct rewrite *rewrite)
{
    const struct transform *transform = rewrite->transform;
    uint64_t chars = most_chars(&rewrite->in), length = (uint64_t)transform->length;
    uint64_t with =
        transform->with ? text_units(transform->with, strlen(transform->with), false) : 0;
    if (rewrite->hasher)
        return hasher_hex_length(rewrite->hasher);
    switch (transform->action) {
    case ACTION_SUBSTRING:
        return length < chars ? length : chars;
    case ACTION_PAD:
        return length > chars ? length : chars;
    case ACTION_REPLACE:
        return transform->find ? chars * (with ? with : 1) : chars + with;
    default:
        return transform->action == ACTION_MASK ? strlen(REDACTED) : chars;
    }
}

static void make_text(struct column *column, uint64_t chars)
{
    column->length = chars > MOST_VARCHAR_CHARS ? 0 : chars ? (uint32_t)chars : 1;
    column->charset = &charset_utf8;
    collation_set(&column->collation, "utf8mb4", "utf8mb4_bin");
    column_set_type(column, column->length ? "varchar" : "longtext");
}

static bool is_mask(const struct transform *transform, enum mask mask)
{
    return transform->action == ACTION_MASK && transform->variant == (int)mask;
}

bool rewrite_init(struct rewrite *rewrite, const struct transform *transform,
                  const struct column *column, size_t number, struct error *err)
{
    *rewrite = (struct rewrite){transform, column_copy_bound(column), .number = number};
    struct column *out = &rewrite->out;
    if (!column->type)
        return error_set(err, ERROR_SETUP, "the type %s cannot be read", column->type_name);
    if (is_binary(column) && transform->action != ACTION_DIGEST && transform->action != ACTION_MASK)
        return error_set(err, ERROR_SETUP, "%s holds bytes, which only take a digest or a mask",
                         column->name);
    if (transform->action == ACTION_DROP) {
        *out = column_copy_bound(column);
        return drop_plan(rewrite, err);
    }
    if (is_mask(transform, MASK_NULL)) {
        *out = column_copy_bound(column);
        out->nullable = true;
        out->filling = FILLING_UNKNOWN;
        return true;
    }
    bool is_keyed = is_mask(transform, MASK_HMAC);
    const char *digest = is_keyed                             ? "sha256"
                         : transform->action == ACTION_DIGEST ? digest_names[transform->variant]
                                                              : NULL;
    if (digest && !(rewrite->hasher = hasher_new(digest, is_keyed ? &transform->key : NULL)))
        return error_set(err, ERROR_SETUP, "this system's OpenSSL has no %s. Choose another",
                         digest);
    *out = (struct column){.name = string_copy(column->name),
                           .lineage = string_copy(column->lineage),
                           .nullable = column->nullable};
    if (transform->action == ACTION_CAST && transform->variant != CAST_TEXT)
        cast_make_column(out, transform);
    else
        make_text(out, most_chars_after(rewrite));
    return true;
}

void rewrite_free(struct rewrite *rewrite)
{
    column_free(&rewrite->in);
    column_free(&rewrite->out);
    hasher_free(rewrite->hasher);
    regex_free(rewrite->regex);
    buffer_free(&rewrite->text);
    buffer_free(&rewrite->result);
}

static void pad(const struct transform *transform, const struct buffer *text, struct buffer *out)
{
    bool as_java = transform->is_datax;
    size_t bytes = strlen(transform->with);
    uint64_t have = text_units(text->data, text->length, as_java),
             wanted = (uint64_t)transform->length,
             step = text_units(transform->with, bytes, as_java);
    if (as_java && have > wanted)
        return text_add_units(out, text->data, text->length, 0, wanted, true);
    if (transform->variant == PAD_RIGHT)
        buffer_add(out, text->data, text->length);
    for (; have < wanted; have += step)
        text_add_units(out, transform->with, bytes, 0, wanted - have, as_java);
    if (transform->variant == PAD_LEFT)
        buffer_add(out, text->data, text->length);
}

static const char *replace_all(const struct transform *transform, const struct buffer *text,
                               struct buffer *out)
{
    enum { MOST_BYTES = 1 << 30 };
    const char *next = text->data, *end = next + text->length;
    size_t length = strlen(transform->find);
    for (const char *found; (found = memmem(next, (size_t)(end - next), transform->find, length));
         next = found + length) {
        buffer_add(out, next, (size_t)(found - next));
        buffer_add_text(out, transform->with);
        if (out->length > MOST_BYTES)
            return "it would grow beyond 1 GiB";
    }
    buffer_add(out, next, (size_t)(end - next));
    return NULL;
}

static const char *splice(const struct transform *transform, const struct buffer *text,
                          struct buffer *out)
{
    bool as_java = transform->is_datax;
    uint64_t from = (uint64_t)transform->start,
             to = transform->length < 0 ? UINT64_MAX : from + (uint64_t)transform->length;
    if (text_units(text->data, text->length, as_java) < from)
        return "it ends before the start";
    if (transform->action == ACTION_SUBSTRING) {
        text_add_units(out, text->data, text->length, from, to, as_java);
        return NULL;
    }
    text_add_units(out, text->data, text->length, 0, from, as_java);
    buffer_add_text(out, transform->with);
    text_add_units(out, text->data, text->length, to, UINT64_MAX, as_java);
    return NULL;
}

/* Appends the transformed text. Gives the reason if that fails, and otherwise NULL. */
static const char *rewrite_text(struct rewrite *rewrite, const struct buffer *text,
                                struct buffer *out)
{
    const struct transform *transform = rewrite->transform;
    if (rewrite->hasher)
        hasher_add_hex(rewrite->hasher, text->data, text->length, out);
    else if (transform->action == ACTION_MASK)
        buffer_add_text(out, REDACTED);
    else if (transform->action == ACTION_CAST)
        buffer_add(out, text->data, text->length);
    else if (transform->action == ACTION_PAD)
        pad(transform, text, out);
    else
        return (transform->find ? replace_all : splice)(transform, text, out);
    for (size_t i = 0; transform->is_upper_case && i < out->length; i++)
        out->data[i] = (char)toupper(out->data[i]);
    return NULL;
}

static bool refuse(struct rewrite *rewrite, const char *why, struct error *err)
{
    enum { SHOWN_BYTES = 100 };
    const char *action = action_names[rewrite->transform->action], *text = rewrite->text.data;
    if (rewrite->is_secret)
        return error_dirty(err, action, "the %s of the column %s has failed: %s", action,
                           rewrite->in.name, why);
    return error_dirty(err, action, "the %s of the column %s has failed on '%.*s': %s", action,
                       rewrite->in.name, (int)utf8_prefix(text, SHOWN_BYTES), text, why);
}

const struct buffer *rewrite_read(struct rewrite *rewrite, const struct value *value)
{
    const struct column *column = &rewrite->in;
    struct buffer *text = &rewrite->text;
    bool is_datax = rewrite->transform->is_datax;
    buffer_clear(text);
    if (value->state == VALUE_PRESENT && is_datax && column->type->storage == STORAGE_BIT &&
        column->length == 1)
        buffer_add_text(text, value->natural ? "true" : "false");
    else if (value->state == VALUE_PRESENT)
        plain_add(text, column, value);
    if (is_datax && column->form >= FORM_TIME && column->form <= FORM_TIMESTAMP)
        text->length = strcspn(buffer_text(text), ".");
    buffer_text(text);
    return text;
}

bool rewrite_value(struct rewrite *rewrite, struct value *value, struct arena *arena,
                   struct error *err)
{
    const struct transform *transform = rewrite->transform;
    bool takes_null = transform->is_datax &&
                      (transform->action == ACTION_PAD || transform->action == ACTION_DIGEST);
    if (is_mask(transform, MASK_NULL) ||
        (transform->is_datax && value->state == VALUE_PRESENT && is_zero_date(&rewrite->in, value)))
        *value = (struct value){.state = VALUE_NULL};
    if (value->state == VALUE_NULL && !takes_null)
        return true;
    const struct buffer *text = rewrite_read(rewrite, value);
    struct buffer *result = &rewrite->result;
    buffer_clear(result);
    const char *refusal = rewrite->out.form == FORM_TEXT
                              ? rewrite_text(rewrite, text, result)
                              : cast_text(&rewrite->out, text, value, result);
    if (refusal)
        return refuse(rewrite, refusal, err);
    if (rewrite->out.form == FORM_TEXT || rewrite->out.form == FORM_DECIMAL)
        *value = (struct value){.bytes = arena_copy(arena, buffer_text(result), result->length + 1),
                                .length = (uint32_t)result->length};
    return true;
}
