#include "common/config/transforms.h"

#include <errno.h>

#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/config/members.h"
#include "common/model/column.h"
#include "common/model/selection.h"

/* The keys of a transform that follow the actions in action_names. */
enum key { TABLES = ACTION_MASK + 1, COLUMN, KEY_FILE, INDEX, DATAX, UPPER_CASE };
enum argument { START, LENGTH, WITH, FIND, SIDE };
enum { MOST_CHARS = 1 << 30, MOST_PADDED_CHARS = 16383 };

const char *const action_names[] = {"substring", "pad",   "replace",   "digest", "drop",
                                    "cast",      "mask",  "tables",    "column", "keyFile",
                                    "index",     "datax", "upperCase", NULL};
const char *const digest_names[] = {"md5", "sha1", "sha256", "sha512", NULL};

struct reading {
    struct transform *transform;
    size_t actions;
    unsigned arguments; /* a bit for each that is given */
};

static bool read_argument(void *item, int key, const cJSON *value, struct error *err)
{
    struct reading *reading = item;
    struct transform *transform = reading->transform;
    reading->arguments |= 1U << key;
    if (key == SIDE)
        return member_choice(value, (const char *[]){"left", "right", NULL}, &transform->variant,
                             err);
    if (key == WITH || key == FIND)
        return member_text(value, key == WITH && transform->action != ACTION_PAD,
                           key == WITH ? &transform->with : &transform->find, err);
    return member_number(value, 0, transform->action == ACTION_PAD ? MOST_PADDED_CHARS : MOST_CHARS,
                         key == START ? &transform->start : &transform->length, err);
}

static bool read_arguments(struct reading *reading, const cJSON *object, struct error *err)
{
    static const char *const keys[] = {"start", "length", "with", "find", "side", NULL};
    static const char *const forms[] = {
        "{\"start\": 0, \"length\": 3}, where the length is optional",
        "{\"side\": \"left\", \"length\": 8, \"with\": \"0\"}",
        "{\"start\": 3, \"length\": 4, \"with\": \"****\"} or {\"find\": \"a\", \"with\": \"b\"}"};
    enum action action = reading->transform->action;
    if (cJSON_IsObject(object) &&
        !members_read(object, action_names[action], keys, read_argument, reading, err))
        return false;
    unsigned given = reading->arguments, besides_length = given & ~(1U << LENGTH);
    bool is_whole = action == ACTION_SUBSTRING ? besides_length == 1U << START
                    : action == ACTION_PAD     ? given == (1U << SIDE | 1U << LENGTH | 1U << WITH)
                                               : besides_length == (1U << START | 1U << WITH) ||
                                                 given == (1U << FIND | 1U << WITH);
    return is_whole || error_set(err, ERROR_SETUP, "write it as %s", forms[action]);
}

static bool read_test(void *item, int key, const cJSON *value, struct error *err)
{
    static const char *const tests[] = {"like", "not like", "<", "<=", ">", ">=", "=", "!=", NULL};
    struct transform *transform = item;
    return key ? member_text(value, false, &transform->with, err)
               : member_choice(value, tests, &transform->variant, err);
}

static bool read_drop(struct transform *transform, const cJSON *object, struct error *err)
{
    transform->variant = -1;
    return members_read(object, "drop", (const char *[]){"if", "value", NULL}, read_test, transform,
                        err) &&
           ((transform->variant >= 0 && transform->with) ||
            error_set(err, ERROR_SETUP, "write it as {\"if\": \"<\", \"value\": 5}"));
}

static bool parse_decimal(const char *text, struct transform *transform)
{
    enum { MOST_DIGITS = 65, MOST_SCALE = 30 };
    char *rest = (char *)text_after(text, "decimal(");
    if (!rest)
        return false;
    transform->variant = CAST_DECIMAL;
    transform->length = strtol(rest, &rest, 10);
    transform->start = *rest == ',' ? strtol(rest + 1, &rest, 10) : 0;
    return text_equal(rest, ")") && transform->length > 0 && transform->length <= MOST_DIGITS &&
           transform->start >= 0 && transform->start <= MOST_SCALE &&
           transform->start <= transform->length;
}

static bool read_cast(struct transform *transform, const cJSON *value, struct error *err)
{
    static const char *const types[] = {"integer", "double", "date", "datetime", "text", NULL};
    char *text = NULL;
    bool ok = member_text(value, false, &text, err);
    utf8_lower(text);
    ok = ok &&
         ((transform->variant = text_index(types, text)) >= 0 || parse_decimal(text, transform) ||
          error_set(err, ERROR_SETUP,
                    "'%s' is not one of: integer, double, date, datetime, text, or such as "
                    "decimal(12,2)",
                    text));
    free(text);
    return ok;
}

static bool read_member(void *item, int key, const cJSON *value, struct error *err)
{
    static const char *const masks[] = {"hmac-sha256", "redact", "null", NULL};
    struct reading *reading = item;
    struct transform *transform = reading->transform;
    if (key == TABLES)
        return member_names(value, &transform->tables, err);
    if (key == INDEX)
        return member_number(value, 0, UINT16_MAX, &transform->index, err);
    if (key > INDEX)
        return member_flag(value, key == DATAX ? &transform->is_datax : &transform->is_upper_case,
                           err);
    if (key > TABLES)
        return member_text(value, false, key == COLUMN ? &transform->column : &transform->key_file,
                           err);
    if (reading->actions++)
        return error_set(err, ERROR_SETUP, "a transform does one thing. Add another for this");
    transform->action = (enum action)key;
    if (key <= ACTION_REPLACE)
        return read_arguments(reading, value, err);
    if (key == ACTION_DROP)
        return read_drop(transform, value, err);
    if (key == ACTION_CAST)
        return read_cast(transform, value, err);
    return member_choice(value, key == ACTION_MASK ? masks : digest_names, &transform->variant,
                         err);
}

static bool read_transform(void *all, const cJSON *object, const char *path, struct error *err)
{
    struct transforms *transforms = all;
    struct reading reading = {.transform = APPEND(transforms->items, transforms->count)};
    struct transform *transform = reading.transform;
    transform->start = transform->length = transform->index = -1;
    if (!members_read(object, path, action_names, read_member, &reading, err) ||
        !members_check_tables(&transform->tables, path, err))
        return false;
    if (!transform->column == (transform->index < 0) || !reading.actions)
        return error_set(
            err, ERROR_SETUP,
            "%s needs a column, and one of substring, pad, replace, digest, drop, cast and "
            "mask. The mask \"null\" has quotes",
            path);
    if ((transform->action == ACTION_MASK && !transform->column) ||
        (transform->is_upper_case && transform->action != ACTION_DIGEST))
        return error_set(err, ERROR_SETUP,
                         "%s: a mask takes no index, and only a digest takes upperCase", path);
    transforms->has_masks |= transform->action == ACTION_MASK;
    return !transform->key_file || transform->action == ACTION_MASK ||
           error_set(err, ERROR_SETUP, "%s.keyFile is only for a mask. Take it out", path);
}

bool transforms_read(void *transforms, const cJSON *json, struct error *err)
{
    transforms_free(transforms);
    return items_read(json, "transforms", read_transform, transforms, err);
}

void transforms_free(void *freed)
{
    struct transforms *transforms = freed;
    for (size_t i = 0; i < transforms->count; i++) {
        struct transform *transform = &transforms->items[i];
        strings_free(&transform->tables);
        free(transform->column);
        free(transform->find);
        free(transform->with);
        free(transform->key_file);
        buffer_free(&transform->key);
    }
    free(transforms->items);
    free(transforms->text);
    buffer_free(&transforms->key);
    *transforms =
        (struct transforms){.key_file = transforms->key_file, .unmasked = transforms->unmasked};
}

static bool load_key(const char *path, struct buffer *key, struct error *err)
{
    enum { MOST_BYTES = 65536 };
    if (!file_load(path, MOST_BYTES, key))
        return error_set(err, ERROR_SETUP,
                         "cannot read the key file %s: %s. To make one, run: openssl rand -hex 32",
                         path, strerror(errno));
    if (key->length && key->data[key->length - 1] == '\n')
        key->length -= 1 + (key->length > 1 && key->data[key->length - 2] == '\r');
    return key->length ||
           error_set(err, ERROR_SETUP,
                     "the key file %s is empty. To fill it, run: openssl rand -hex 32", path);
}

static bool is_keyed(const struct transform *transform)
{
    return transform->action == ACTION_MASK && transform->variant == MASK_HMAC;
}

static void describe(const struct transform *transform, cJSON *json)
{
    json_put_strings(json, "tables", &transform->tables);
    json_put_string(json, "column", transform->column);
    json_put_u64(json, action_names[transform->action], (uint64_t)transform->variant);
    json_put_u64(json, "start", (uint64_t)(transform->start + 1));
    json_put_u64(json, "length", (uint64_t)(transform->length + 1));
    if (transform->index >= 0 || transform->is_datax || transform->is_upper_case)
        json_put_u64(json, "manner",
                     (uint64_t)(transform->index + 1) << 2 | (uint64_t)transform->is_datax << 1 |
                         transform->is_upper_case);
    json_put_string(json, "find", transform->find);
    json_put_string(json, "with", transform->with);
    char *proof = is_keyed(transform) ? text_seal(&transform->key, "") : NULL;
    json_put_string(json, "key", proof);
    free(proof);
}

static bool resolve_key(struct transforms *transforms, size_t number, struct error *err)
{
    enum { LEAST_SAFE_BYTES = 16 };
    struct transform *transform = &transforms->items[number];
    const char *path = transform->key_file ? transform->key_file : transforms->key_file;
    if (!path && is_keyed(transform))
        return error_set(err, ERROR_SETUP,
                         "transforms[%zu] needs a keyFile. To make one, run: openssl rand -hex 32",
                         number);
    if (!path || transform->action != ACTION_MASK)
        return true;
    if (!load_key(path, &transform->key, err))
        return false;
    if (transform->key.length < LEAST_SAFE_BYTES)
        log_warning("the key in %s has under 16 bytes, and so may be guessed", path);
    if (!transforms->key.length)
        buffer_add(&transforms->key, transform->key.data, transform->key.length);
    return true;
}

bool transforms_allow(const struct transforms *transforms, const char *db, const char *table,
                      const char *column, bool fold_case)
{
    bool is_allowed = false;
    for (size_t i = 0; i < transforms->unmasked.count; i++) {
        const char *entry = transforms->unmasked.items[i];
        for (const char *dot = entry; !is_allowed && (dot = strchr(dot, '.')); dot++) {
            if (!same_name(dot + 1, column))
                continue;
            char *pattern = string_slice(entry, (size_t)(dot - entry));
            is_allowed = pattern_matches(pattern, db, table, fold_case);
            free(pattern);
        }
    }
    return is_allowed;
}

static bool check_unmasked(const char *entry, struct error *err)
{
    const char *dot = strrchr(entry, '.');
    char *pattern = dot ? string_slice(entry, (size_t)(dot - entry)) : NULL;
    bool ok = pattern && dot[1] && pattern_check(pattern, err);
    free(pattern);
    return ok || error_set(err, ERROR_SETUP,
                           "allowUnmasked: '%s' is not of the form db.table.column, where db.table "
                           "is a pattern as in source.tables",
                           entry);
}

bool transforms_resolve(struct transforms *transforms, struct error *err)
{
    transforms->has_secrets = transforms->has_masks;
    for (size_t i = 0; i < transforms->unmasked.count; i++)
        if (!check_unmasked(transforms->unmasked.items[i], err))
            return false;
    bool ok = !transforms->key_file || load_key(transforms->key_file, &transforms->key, err);
    cJSON *described = transforms->count ? cJSON_CreateArray() : NULL;
    for (size_t i = 0; ok && i < transforms->count; i++)
        if ((ok = resolve_key(transforms, i, err)))
            describe(&transforms->items[i], json_append_object(described));
    transforms->text = json_finish(described);
    return ok;
}
