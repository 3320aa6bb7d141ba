#include "cdc/freeze/freeze_request.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "common/model/selection.h"

const char *const verb_names[] = {"freeze", "add",   "thaw",  "abandon", "pause",
                                  "resume", "retry", "force", NULL};

char *freeze_request_to_text(const struct freeze_request *request)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "verb", verb_names[request->verb]);
    json_put_u64(json, "pool", request->pool);
    json_put_string(json, "how", thaw_names[request->how]);
    json_put_strings(json, "tables", &request->tables);
    json_put_strings(json, "tasks", &request->tasks);
    cJSON_AddItemToObject(json, "cause", cJSON_Duplicate(request->cause, true));
    json_put_u64(json, "timeMs", (uint64_t)request->time_ms);
    return json_finish(json);
}

struct freeze_request freeze_request_from_text(const char *text)
{
    cJSON *json = cJSON_Parse(text);
    int verb = text_index(verb_names, json_get_string(json, "verb")),
        how = text_index(thaw_names, json_get_string(json, "how"));
    struct freeze_request request = {0};
    if (verb >= 0 && how >= 0) {
        request = (struct freeze_request){.verb = (enum verb)verb,
                                          .pool = json_get_u64(json, "pool"),
                                          .how = (enum thaw)how,
                                          .cause = cJSON_DetachItemFromObject(json, "cause"),
                                          .time_ms = (int64_t)json_get_u64(json, "timeMs")};
        json_get_strings(json, "tables", &request.tables);
        json_get_strings(json, "tasks", &request.tasks);
    }
    cJSON_Delete(json);
    return request;
}

void freeze_request_free(struct freeze_request *request)
{
    strings_free(&request->tables);
    strings_free(&request->tasks);
    cJSON_Delete(request->cause);
    request->cause = NULL;
}

void freeze_context_free(struct freeze_context *context)
{
    for (size_t i = 0; i < context->dropped_count; i++)
        table_release(context->dropped[i].table);
    free(context->dropped);
}

static struct pool *choose_only(const struct pools *pools, enum verb verb, struct error *err)
{
    enum pool_stage latest =
        verb <= VERB_THAW && pools_count_at(pools, POOL_FROZEN) ? POOL_FROZEN : POOL_DELIVERED;
    struct buffer numbers = {0};
    struct pool *chosen = NULL;
    size_t count = 0;
    for (size_t i = 0; i < pools->count; i++)
        if (pools->items[i]->stage <= latest)
            buffer_printf(&numbers, "%s%" PRIu64, count++ ? ", " : "",
                          (chosen = pools->items[i])->number);
    if (count > 1)
        error_set(err, ERROR_SETUP,
                  "it could mean the pools %.200s. Name one with --pool%s; 'tailrace pool list' "
                  "shows them",
                  buffer_text(&numbers), verb == VERB_THAW ? ", or give --all" : "");
    else if (!count)
        error_set(err, ERROR_SETUP, "nothing is frozen; 'tailrace pool list' shows the past pools");
    buffer_free(&numbers);
    return count == 1 ? chosen : NULL;
}

struct pool *pools_choose(const struct pools *pools, uint64_t number, enum verb verb,
                          struct error *err)
{
    if (!number)
        return choose_only(pools, verb, err);
    struct pool *pool = pools_find(pools, number);
    if (!pool)
        error_set(err, ERROR_SETUP, "there is no pool %" PRIu64 "; 'tailrace pool list' shows them",
                  number);
    return pool;
}

static bool check_names(const struct freeze_request *request, const struct freeze_context *context,
                        struct error *err)
{
    for (size_t i = 0; i < request->tables.count; i++)
        if (!registry_check_pattern(context->registry, request->tables.items[i], err))
            return false;
    for (size_t i = 0; i < request->tasks.count; i++)
        if (!strings_have(context->tasks, request->tasks.items[i]))
            return error_set(err, ERROR_SETUP,
                             "--tasks: the job has no task '%s'. Check its spelling; if it is new "
                             "in the job file, start the job first",
                             request->tasks.items[i]);
    return request->verb > VERB_ADD || request->tables.count || request->tasks.count ||
           json_get(request->cause, "names") ||
           error_set(err, ERROR_SETUP, "say what to freeze: --tables LIST, --tasks LIST or both");
}

static void add_sources(const struct freeze_request *request, struct freeze_context *context,
                        struct pool *pool)
{
    const cJSON *names = json_get(request->cause, "names"), *name;
    cJSON_ArrayForEach(name, names)
        pools_add_table(context->pools, pool, json_get_string(name, "db"),
                        json_get_string(name, "name"));
    MAP_EACH(entry, &context->registry->tables) {
        const struct table_state *table_state = entry->value;
        if (patterns_match(&request->tables, table_state->db, table_state->name, false))
            pools_add_table(context->pools, pool, table_state->db, table_state->name);
    }
    for (size_t i = 0; i < request->tasks.count; i++)
        strings_include(&pool->tasks, request->tasks.items[i]);
}

/* Returns the table's hold, or NULL if it has none or another pool keeps it frozen. */
static struct hold *own_hold(const struct pools *pools, const struct pool *pool, const char *id)
{
    return pools_other_frozen_with(pools, pool, id) ? NULL : map_get(&pools->holds, id);
}

static bool check_thaw(const struct freeze_request *request, const struct pools *pools,
                       const struct pool *pool, struct error *err)
{
    MAP_EACH(entry, &pool->tables) {
        const struct hold *hold = own_hold(pools, pool, entry->key);
        if (hold && !request->how && !hold->thaw && hold->count > hold->released)
            return error_set(err, ERROR_SETUP,
                             "changes are held for %s.%s, so say what is to become of them: "
                             "--deliver, --net, --resnapshot or --discard",
                             hold->table->db, hold->table->name);
        if (hold && !hold_check(hold, request->how, err))
            return false;
    }
    return true;
}

static void thaw(const struct freeze_request *request, struct freeze_context *context,
                 struct pool *pool)
{
    struct pools *pools = context->pools;
    MAP_EACH(entry, &pool->tables) {
        struct hold *hold = own_hold(pools, pool, entry->key);
        if (hold && request->how >= THAW_RESNAPSHOT) {
            *APPEND(context->dropped, context->dropped_count) = (struct dropped){
                table_retain(hold->table), request->how, hold->count > hold->released};
            pools_remove_hold(pools, hold);
        } else if (hold && (request->how || !hold->thaw)) {
            hold->thaw = request->how ? request->how : THAW_DELIVER;
            hold->asked_ms = (uint64_t)request->time_ms;
            string_replace(&hold->note, NULL);
            pools_touch_hold(pools, hold);
        }
    }
    pool->stage = POOL_THAWING;
}

static bool check_stage(const struct freeze_request *request, const struct pool *pool,
                        struct error *err)
{
    if (pool->stage == POOL_CLOSED)
        return error_set(err, ERROR_SETUP,
                         "pool %" PRIu64 " is over; 'tailrace freeze' makes a new one",
                         pool->number);
    return request->verb != VERB_ADD || pool->stage == POOL_FROZEN ||
           error_set(err, ERROR_SETUP,
                     "pool %" PRIu64 " is thawing already; 'tailrace freeze' makes a new one",
                     pool->number);
}

bool freeze_request_apply(struct freeze_request *request, struct freeze_context *context,
                          struct error *err)
{
    struct pools *pools = context->pools;
    if (!check_names(request, context, err))
        return false;
    struct pool *pool =
        request->verb == VERB_FREEZE
            ? pools_open(pools, cJSON_Duplicate(request->cause, true), request->time_ms)
            : pools_choose(pools, request->pool, request->verb, err);
    if (!pool || !check_stage(request, pool, err))
        return false;
    bool thaws = (request->verb == VERB_THAW || request->verb == VERB_ABANDON) &&
                 pool->stage <= POOL_THAWING;
    if (thaws && !check_thaw(request, pools, pool, err))
        return false;
    if (thaws)
        thaw(request, context, pool);
    if (request->verb <= VERB_ADD)
        add_sources(request, context, pool);
    cJSON_DeleteItemFromObject(pool->cause, "names");
    pool->is_abandoned |= request->verb == VERB_ABANDON;
    if (request->verb >= VERB_ABANDON && request->verb <= VERB_RESUME)
        pool->is_paused = request->verb == VERB_PAUSE;
    pools_touch(pools, pool);
    request->pool = pool->number;
    context->thaw_wants_rows |= request->how && request->how != THAW_DISCARD;
    return true;
}
