#include "sinks/s3/bucket_state.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/escape.h"
#include "common/base/number.h"
#include "common/base/text.h"
#include "common/state/state.h"

enum { DIGITS = 20, MOST_LOADS = 5, OLD_MS = 6 * 3600 * 1000 };

void bucket_state_free(struct bucket_state *state)
{
    free(state->folder);
    map_free(&state->records, free);
    strings_free(&state->obsolete);
}

static char *key_of(const struct bucket_state *state, uint64_t number)
{
    return string_printf("%s%0*" PRIu64, state->folder, DIGITS, number);
}

struct listing {
    const struct bucket_state *state;
    struct strings keys;
    uint64_t first, last; /* 0 if there are none */
};

static bool note_key(void *context, const char *key)
{
    struct listing *listing = context;
    const char *name = key + strlen(listing->state->folder);
    uint64_t number;
    if (strlen(name) != DIGITS || !parse_unsigned(name, &number) || !number)
        return true;
    strings_printf(&listing->keys, "%s", key);
    listing->first = listing->first && listing->first < number ? listing->first : number;
    listing->last = listing->last > number ? listing->last : number;
    return true;
}

static bool list_from(const struct bucket_state *state, uint64_t first, struct listing *listing,
                      struct error *err)
{
    char *after = first > 1 ? key_of(state, first - 1) : NULL;
    *listing = (struct listing){.state = state};
    bool ok = bucket_list(state->client, state->folder, after, note_key, listing, err);
    free(after);
    return ok;
}

static void put_record(struct bucket_state *state, const char *key, const char *value)
{
    free(value ? map_put(&state->records, key, string_copy(value))
               : map_remove(&state->records, key));
}

/* Makes the object with this content the last one. */
static void advance(struct bucket_state *state, const struct buffer *body, bool is_base,
                    int64_t time_ms)
{
    state->last++;
    state->last_hash = hash_bytes(HASH_START, body->data, body->length);
    state->delta_bytes = is_base ? 0 : state->delta_bytes + body->length;
    if (is_base) {
        state->base = state->last;
        state->base_bytes = body->length;
        state->base_ms = time_ms;
    }
}

/* Parses the line at *next, and moves past it. NULL unless it is whole JSON. */
static cJSON *take_line(const struct buffer *body, size_t *next)
{
    const char *line = body->data + *next;
    const char *end = *next < body->length ? memchr(line, '\n', body->length - *next) : NULL;
    *next = end ? (size_t)(end - body->data) + 1 : body->length;
    return end ? cJSON_ParseWithLength(line, (size_t)(end - line)) : NULL;
}

/* Applies the object that follows the last. False if it is damaged, or follows another. */
static bool apply(struct bucket_state *state, const struct buffer *body)
{
    size_t next = 0;
    cJSON *header = take_line(body, &next);
    bool is_base = json_get_u64(header, "base") == state->last + 1;
    bool ok = is_base || (state->base && json_get_u64(header, "previous") == state->last_hash);
    for (uint64_t left = json_get_u64(header, "count"); ok && left; left--) {
        cJSON *record = take_line(body, &next);
        const char *key = cJSON_GetStringValue(cJSON_GetArrayItem(record, 0));
        if ((ok = key != NULL))
            put_record(state, key, cJSON_GetStringValue(cJSON_GetArrayItem(record, 1)));
        cJSON_Delete(record);
    }
    advance(state, body, is_base, (int64_t)json_get_u64(header, "timeMs"));
    cJSON_Delete(header);
    return ok && next == body->length;
}

static bool get(const struct bucket_state *state, uint64_t number, struct buffer *body,
                bool *exists, struct error *err)
{
    char *key = key_of(state, number);
    bool ok = bucket_get(state->client, key, body, exists, err);
    free(key);
    return ok;
}

static bool find_base(const struct buffer *body, uint64_t *base, struct error *err)
{
    cJSON *header = take_line(body, &(size_t){0});
    uint64_t version = json_get_u64(header, "version");
    *base = json_get_u64(header, "base");
    cJSON_Delete(header);
    return version <= STATE_VERSION ||
           error_set(err, ERROR_SETUP,
                     "the state in the bucket has format version %" PRIu64 ", and this tailrace "
                     "knows only up to %d. Use the newer tailrace that wrote it",
                     version, STATE_VERSION);
}

/* Reads the objects from the base of `last` up to that one. */
static bool read_up_to(struct bucket_state *state, uint64_t last, struct error *err)
{
    struct buffer newest = {0}, body = {0};
    uint64_t base = 0;
    bool is_whole;
    bool ok =
        get(state, last, &newest, &is_whole, err) && (!is_whole || find_base(&newest, &base, err));
    is_whole &= base && base <= last;
    for (state->last = base - 1; ok && is_whole && state->last + 1 < last;) {
        ok = get(state, state->last + 1, &body, &is_whole, err);
        is_whole = ok && is_whole && apply(state, &body);
    }
    state->is_incomplete = !ok || !is_whole || !apply(state, &newest);
    state->last = last;
    if (state->is_incomplete)
        map_free(&state->records, free);
    buffer_free(&newest);
    buffer_free(&body);
    return ok;
}

/* The job's owner may write a base meanwhile, and delete what was about to be read. So the state
 * counts as incomplete only if it stays as it is. */
static bool read_latest(struct bucket_state *state, struct error *err)
{
    uint64_t incomplete_at = 0;
    for (int loads = 0; loads < MOST_LOADS; loads++) {
        struct listing listing;
        bool ok = list_from(state, 1, &listing, err);
        strings_free(&state->obsolete);
        state->obsolete = listing.keys;
        if (!ok || (incomplete_at && listing.last == incomplete_at))
            return ok;
        map_free(&state->records, free);
        state->last = state->base = 0;
        state->is_incomplete = false;
        if (listing.last && !read_up_to(state, listing.last, err))
            return false;
        if (!state->is_incomplete)
            return true;
        incomplete_at = listing.last;
    }
    return error_set(err, ERROR_TRANSIENT, "the state in s3://%s/%s keeps changing as it is read",
                     s3_client_bucket(state->client), state->folder);
}

bool bucket_state_load(struct bucket_state *state, struct error *err)
{
    if (!read_latest(state, err))
        return false;
    const char *owner = map_get(&state->records, OWNER_KEY);
    return (!owner || ownership_read(state->ownership, owner, err)) &&
           ownership_check(state->ownership, state->job, err);
}

bool bucket_state_is_old(const struct bucket_state *state)
{
    return state->base && llabs(clock_wall_ms() - state->base_ms) > OLD_MS;
}

/* A start reads each object since the base. The larger a base is, the more of those it takes to
 * justify the next, so that a commit's cost does not grow with the number of tables. */
static bool is_base_due(const struct bucket_state *state)
{
    enum {
        LEAST_DELTAS = 16,
        MOST_DELTAS = 500,
        BYTES_A_DELTA = 16 << 10,
        LEAST_BYTES = 256 << 10
    };
    uint64_t deltas = state->last - state->base;
    return !state->base || state->is_incomplete || bucket_state_is_old(state) ||
           deltas >= MOST_DELTAS || deltas >= LEAST_DELTAS + state->base_bytes / BYTES_A_DELTA ||
           state->delta_bytes > LEAST_BYTES + state->base_bytes;
}

/* The claim in the header tells this object from one with the same changes by another process. */
static void encode(const struct bucket_state *state, const struct map *records, bool is_base,
                   int64_t time_ms, struct buffer *body)
{
    cJSON *header = cJSON_CreateObject();
    json_put_u64(header, "version", STATE_VERSION);
    json_put_string(header, "claim", state->ownership->claim);
    json_put_u64(header, "timeMs", (uint64_t)time_ms);
    json_put_u64(header, "base", is_base ? state->last + 1 : state->base);
    json_put_u64(header, "previous", state->last ? state->last_hash : 0);
    json_put_u64(header, "count", records->count);
    char *line = json_finish(header);
    buffer_printf(body, "%s\n", line);
    free(line);
    MAP_EACH(record, records) {
        buffer_add_char(body, '[');
        add_json_string(body, record->key);
        buffer_add_char(body, ',');
        if (record->value)
            add_json_string(body, record->value);
        buffer_add_text(body, record->value ? "]\n" : "null]\n");
    }
}

/* The number may be taken by this very object, if the answer to an earlier try was lost. */
static bool create(struct bucket_state *state, const char *key, const struct buffer *body,
                   bool *is_own, struct error *err)
{
    struct buffer found = {0};
    bool is_taken, exists = false;
    bool ok = bucket_create(state->client, key, body, &is_taken, err) &&
              (!is_taken || bucket_get(state->client, key, &found, &exists, err));
    *is_own = !is_taken || (exists && found.length == body->length &&
                            !memcmp(found.data, body->data, body->length));
    buffer_free(&found);
    return ok;
}

/* Finds out whether the object that has just been written is the last, and follows its
 * predecessor. If the whole folder has been deleted, the object would only be in the next job's
 * way. */
static bool confirm(struct bucket_state *state, const char *key, bool *is_last, struct error *err)
{
    struct listing listing;
    bool ok = list_from(state, state->last, &listing, err);
    strings_free(&listing.keys);
    *is_last = listing.last == state->last + 1 && (!state->last || listing.first <= state->last);
    if (!ok || *is_last || listing.last != state->last + 1)
        return ok;
    return bucket_delete(state->client, key, err) &&
           error_set(
               err, ERROR_SETUP,
               "the job's state in s3://%s/%s has been deleted. See that nothing else removes "
               "objects there. To start again, run: tailrace reset --yes",
               s3_client_bucket(state->client), state->folder);
}

static bool append(struct bucket_state *state, const struct map *changes, bool *has_committed,
                   struct error *err)
{
    MAP_EACH(change, changes)
        put_record(state, change->key, change->value);
    bool is_base = is_base_due(state);
    int64_t time_ms = clock_wall_ms();
    struct buffer body = {0};
    encode(state, is_base ? &state->records : changes, is_base, time_ms, &body);
    char *key = key_of(state, state->last + 1);
    bool ok = create(state, key, &body, has_committed, err) &&
              (!*has_committed || confirm(state, key, has_committed, err));
    if (ok && *has_committed) {
        advance(state, &body, is_base, time_ms);
        state->is_incomplete = false;
        if (is_base) {
            ok = bucket_delete_all(state->client, state->pool, &state->obsolete, err);
            strings_free(&state->obsolete);
        }
        strings_printf(&state->obsolete, "%s", key);
    }
    free(key);
    buffer_free(&body);
    return ok;
}

bool bucket_state_claim(struct bucket_state *state, bool *has_claimed, struct error *err)
{
    struct map changes = {0};
    map_put(&changes, OWNER_KEY, ownership_claim(state->ownership));
    bool ok = append(state, &changes, has_claimed, err) &&
              (*has_claimed || bucket_state_load(state, err));
    map_free(&changes, free);
    return ok;
}

/* A process that ranks below this one may have claimed the job unawares. The next attempt then
 * takes it back. */
static bool explain_rival(struct bucket_state *state, struct error *err)
{
    return bucket_state_load(state, err) &&
           error_set(err, ERROR_TRANSIENT, "another process has changed the state in s3://%s/%s",
                     s3_client_bucket(state->client), state->folder);
}

bool bucket_state_commit(struct bucket_state *state, const struct map *changes, struct error *err)
{
    bool has_committed;
    return append(state, changes, &has_committed, err) &&
           (has_committed || explain_rival(state, err));
}

bool bucket_state_check_owner(struct bucket_state *state, struct error *err)
{
    char *key = key_of(state, state->last + 1);
    bool has_rival = bucket_surely_has(state->client, key);
    free(key);
    return !has_rival || explain_rival(state, err);
}

bool bucket_state_probe(struct bucket_state *state, struct error *err)
{
    char *key = string_printf("%sprobe-%s", state->folder, random_uuid().text);
    struct buffer body = {0};
    buffer_add_text(&body, "This object is a test, and can be deleted.\n");
    bool is_taken, exists;
    bool ok = bucket_create(state->client, key, &body, &is_taken, err);
    ok = ok && bucket_create(state->client, key, &body, &is_taken, err) &&
         bucket_get(state->client, key, &body, &exists, err) &&
         bucket_delete(state->client, key, err);
    buffer_free(&body);
    free(key);
    return ok && (is_taken ||
                  error_set(err, ERROR_SETUP,
                            "the service has overwritten an object in spite of If-None-Match, so "
                            "two processes could both run the job. Use a service, or a version of "
                            "it, that has conditional writes"));
}
