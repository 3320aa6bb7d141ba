#include "cdc/route/rewrite.h"

#include "cdc/base/text.h"
#include "cdc/model/plain.h"
#include "cdc/route/cast.h"

#define REDACTED "***"

/* A longer VARCHAR would soon fill a MySQL row. */
enum { MOST_VARCHAR_CHARS = 1024 };

struct column column_copy_bound(const struct column *column)
{
    struct column copy = column_copy(column);
    copy.charset = column->charset;
    return copy;
}

static uint64_t count_chars(const char *text, size_t length)
{
    uint64_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += (text[i] & 0xC0) != 0x80;
    return count;
}

/* The offset that is so many characters on, or the end. */
static size_t skip_chars(const char *text, size_t length, size_t at, int64_t count)
{
    if (count < 0)
        return length;
    for (; count && at < length; count--)
        for (at++; at < length && (text[at] & 0xC0) == 0x80;)
            at++;
    return at;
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
    uint64_t with = transform->with ? count_chars(transform->with, strlen(transform->with)) : 0;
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

bool rewrite_plan(struct rewrite *rewrite, const struct column *column, struct error *err)
{
    const struct transform *transform = rewrite->transform;
    struct column *out = &rewrite->out;
    rewrite->in = column_copy_bound(column);
    if (!column->type)
        return error_set(err, ERROR_SETUP, "the type %s cannot be read", column->type_name);
    if (is_binary(column) && transform->action != ACTION_DIGEST && transform->action != ACTION_MASK)
        return error_set(err, ERROR_SETUP, "%s holds bytes, which only take a digest or a mask",
                         column->name);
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
    buffer_free(&rewrite->text);
    buffer_free(&rewrite->result);
}

static void pad(const struct transform *transform, const struct buffer *text, struct buffer *out)
{
    size_t length = strlen(transform->with), at = 0;
    if (transform->variant == PAD_RIGHT)
        buffer_add(out, text->data, text->length);
    for (uint64_t chars = count_chars(text->data, text->length);
         chars < (uint64_t)transform->length; chars++) {
        size_t end = skip_chars(transform->with, length, at, 1);
        buffer_add(out, transform->with + at, end - at);
        at = end < length ? end : 0;
    }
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
    size_t from = skip_chars(text->data, text->length, 0, transform->start);
    size_t to = skip_chars(text->data, text->length, from, transform->length);
    if (from == text->length && count_chars(text->data, from) < (uint64_t)transform->start)
        return "it ends before the start";
    if (transform->action == ACTION_SUBSTRING) {
        buffer_add(out, text->data + from, to - from);
        return NULL;
    }
    buffer_add(out, text->data, from);
    buffer_add_text(out, transform->with);
    buffer_add(out, text->data + to, text->length - to);
    return NULL;
}

/* Gives why it cannot, or NULL. */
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

bool rewrite_value(struct rewrite *rewrite, struct value *value, struct arena *arena,
                   struct error *err)
{
    if (is_mask(rewrite->transform, MASK_NULL)) {
        *value = (struct value){.state = VALUE_NULL};
        return true;
    }
    struct buffer *text = &rewrite->text, *result = &rewrite->result;
    buffer_clear(text);
    buffer_clear(result);
    plain_add(text, &rewrite->in, value);
    buffer_text(text);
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
