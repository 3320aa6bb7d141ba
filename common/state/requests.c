#include "common/state/requests.h"

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const kind_names[] = {"resnapshot", "move",  "reset",  "replay", "discard",
                                         "accept",     "order", "recopy", NULL};

bool requests_add(struct state *state, enum request_kind kind, const struct strings *arguments,
                  struct error *err)
{
    struct buffer key = {0};
    buffer_printf(&key, RECORD_REQUEST "%015" PRId64 "-%d", clock_wall_ms(), (int)getpid());
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "kind", kind_names[kind]);
    json_put_strings(json, "arguments", arguments);
    state_put_json(state, buffer_text(&key), json);
    buffer_free(&key);
    return state_commit(state, err);
}

static void free_dirty_requests(struct requests *requests)
{
    for (size_t i = 0; i < requests->dirty_request_count; i++)
        strings_free(&requests->dirty_requests[i].terms);
    free(requests->dirty_requests);
    requests->dirty_requests = NULL;
    requests->dirty_request_count = 0;
}

static void take(struct requests *requests, const cJSON *json)
{
    struct strings arguments = {0};
    int kind = text_index(kind_names, json_get_string(json, "kind"));
    json_get_strings(json, "arguments",
                     kind == REQUEST_RESNAPSHOT ? &requests->resnapshot
                     : kind == REQUEST_ACCEPT   ? &requests->accept
                     : kind >= REQUEST_FREEZE   ? &requests->freeze_requests
                                                : &arguments);
    if (kind == REQUEST_MOVE && arguments.count) {
        string_replace(&requests->move, arguments.items[0]);
        requests->accept_before_move = requests->accept.count;
    }
    if (kind == REQUEST_REPLAY || kind == REQUEST_DISCARD) {
        *APPEND(requests->dirty_requests, requests->dirty_request_count) =
            (struct dirty_request){kind == REQUEST_DISCARD, arguments};
        return;
    }
    if (kind == REQUEST_RESET) {
        free_dirty_requests(requests);
        requests->reset = true;
        strings_free(&requests->freeze_requests);
        strings_free(&requests->resnapshot);
        strings_free(&requests->accept);
        requests->accept_before_move = 0;
        string_replace(&requests->move, NULL);
    }
    strings_free(&arguments);
}

void requests_read(struct requests *requests, const struct map *records)
{
    const char *applied = map_get(records, RECORD_APPLIED);
    requests_free(requests);
    MAP_EACH(record, records) {
        if (!text_after(record->key, RECORD_REQUEST))
            continue;
        strings_add(&requests->keys, record->key, strlen(record->key));
        cJSON *json = applied && strstr(applied, record->key) ? NULL : cJSON_Parse(record->value);
        take(requests, json);
        cJSON_Delete(json);
    }
}

void requests_settle(const struct requests *requests, struct batch *batch)
{
    if (!requests->keys.count)
        return;
    cJSON *json = cJSON_CreateObject();
    json_put_strings(json, "keys", &requests->keys);
    batch_put_record(batch, RECORD_APPLIED, "", json);
    for (size_t i = 0; i < requests->keys.count; i++)
        batch_put_record(batch, requests->keys.items[i], "", NULL);
}

bool requests_drop(enum request_kind kind, const struct map *records, struct state *state,
                   struct error *err)
{
    MAP_EACH(record, records) {
        cJSON *json = text_after(record->key, RECORD_REQUEST) ? cJSON_Parse(record->value) : NULL;
        if (text_equal(json_get_string(json, "kind"), kind_names[kind]))
            state_put(state, record->key, NULL);
        cJSON_Delete(json);
    }
    return state_commit(state, err);
}

bool requests_drop_older(int64_t time_ms, struct map *records, struct state *state,
                         struct error *err)
{
    size_t before = records->count;
    for (size_t i = before; i--;) {
        const char *key = records->entries[i].key, *made = text_after(key, RECORD_REQUEST);
        if (!made || strtoll(made, NULL, 10) >= time_ms)
            continue;
        state_put(state, key, NULL);
        free(map_remove(records, key));
    }
    if (records->count == before)
        return true;
    log_warning("dropping %zu request%s from before the job last moved away",
                before - records->count, before - records->count == 1 ? "" : "s");
    return state_commit(state, err);
}

void requests_free(struct requests *requests)
{
    strings_free(&requests->keys);
    strings_free(&requests->resnapshot);
    strings_free(&requests->freeze_requests);
    strings_free(&requests->accept);
    free(requests->move);
    free_dirty_requests(requests);
    *requests = (struct requests){0};
}
