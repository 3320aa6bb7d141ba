#include "cdc/freeze/orders.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "common/model/selection.h"

const char *const verb_names[] = {"freeze", "add",   "thaw",  "abandon", "pause",
                                  "resume", "retry", "force", NULL};

char *order_to_text(const struct order *order)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "verb", verb_names[order->verb]);
    json_put_u64(json, "pool", order->pool);
    json_put_string(json, "how", thaw_names[order->how]);
    json_put_strings(json, "tables", &order->tables);
    json_put_strings(json, "tasks", &order->tasks);
    cJSON_AddItemToObject(json, "cause", cJSON_Duplicate(order->cause, true));
    json_put_u64(json, "timeMs", (uint64_t)order->time_ms);
    return json_finish(json);
}

struct order order_from_text(const char *text)
{
    cJSON *json = cJSON_Parse(text);
    int verb = text_index(verb_names, json_get_string(json, "verb")),
        how = text_index(thaw_names, json_get_string(json, "how"));
    struct order order = {0};
    if (verb >= 0 && how >= 0) {
        order = (struct order){.verb = (enum verb)verb,
                               .pool = json_get_u64(json, "pool"),
                               .how = (enum thaw)how,
                               .cause = cJSON_DetachItemFromObject(json, "cause"),
                               .time_ms = (int64_t)json_get_u64(json, "timeMs")};
        json_get_strings(json, "tables", &order.tables);
        json_get_strings(json, "tasks", &order.tasks);
    }
    cJSON_Delete(json);
    return order;
}

void order_free(struct order *order)
{
    strings_free(&order->tables);
    strings_free(&order->tasks);
    cJSON_Delete(order->cause);
    order->cause = NULL;
}

void ordering_free(struct ordering *ordering)
{
    for (size_t i = 0; i < ordering->dropped_count; i++)
        table_release(ordering->dropped[i].table);
    free(ordering->dropped);
}

static struct pool *choose_only(const struct pools *pools, enum pool_stage latest,
                                struct error *err)
{
    struct buffer numbers = {0};
    struct pool *chosen = NULL;
    size_t count = 0;
    for (size_t i = 0; i < pools->count; i++)
        if (pools->items[i]->stage <= latest)
            buffer_printf(&numbers, "%s%" PRIu64, count++ ? ", " : "",
                          (chosen = pools->items[i])->number);
    if (count > 1)
        error_set(
            err, ERROR_SETUP,
            "it could mean the pools %s. Name one with --pool; 'tailrace pool list' shows them",
            buffer_text(&numbers));
    else if (!count)
        error_set(err, ERROR_SETUP, "nothing is frozen; 'tailrace pool list' shows the past pools");
    buffer_free(&numbers);
    return count == 1 ? chosen : NULL;
}

struct pool *pools_choose(const struct pools *pools, uint64_t number, enum verb verb,
                          struct error *err)
{
    if (!number)
        return choose_only(pools,
                           verb <= VERB_THAW && pools_count_at(pools, POOL_FROZEN) ? POOL_FROZEN
                                                                                   : POOL_DELIVERED,
                           err);
    struct pool *pool = pools_find(pools, number);
    if (!pool)
        error_set(err, ERROR_SETUP, "there is no pool %" PRIu64 "; 'tailrace pool list' shows them",
                  number);
    return pool;
}

static bool check_names(const struct order *order, const struct ordering *ordering,
                        struct error *err)
{
    for (size_t i = 0; i < order->tables.count; i++)
        if (!roster_check_pattern(ordering->roster, order->tables.items[i], err))
            return false;
    for (size_t i = 0; i < order->tasks.count; i++)
        if (!strings_have(ordering->tasks, order->tasks.items[i]))
            return error_set(err, ERROR_SETUP,
                             "--tasks: the job has no task '%s'. Check its spelling; if it is new "
                             "in the job file, start the job first",
                             order->tasks.items[i]);
    return order->verb > VERB_ADD || order->tables.count || order->tasks.count ||
           json_get(order->cause, "names") ||
           error_set(err, ERROR_SETUP, "say what to freeze: --tables LIST, --tasks LIST or both");
}

static void add_sources(const struct order *order, struct ordering *ordering, struct pool *pool)
{
    const cJSON *names = json_get(order->cause, "names"), *name;
    cJSON_ArrayForEach(name, names)
        pools_take_in(ordering->pools, pool, json_get_string(name, "db"),
                      json_get_string(name, "name"));
    MAP_EACH(entry, &ordering->roster->tables) {
        const struct tracked *tracked = entry->value;
        if (patterns_match(&order->tables, tracked->db, tracked->name, false))
            pools_take_in(ordering->pools, pool, tracked->db, tracked->name);
    }
    for (size_t i = 0; i < order->tasks.count; i++)
        strings_include(&pool->tasks, order->tasks.items[i]);
}

/* NULL if it has none, or another pool keeps it. */
static struct hold *own_hold(const struct pools *pools, const struct pool *pool, const char *id)
{
    return pools_claimant(pools, pool, id) ? NULL : map_get(&pools->holds, id);
}

static bool check_thaw(const struct order *order, const struct pools *pools,
                       const struct pool *pool, struct error *err)
{
    MAP_EACH(entry, &pool->tables) {
        const struct hold *hold = own_hold(pools, pool, entry->key);
        if (hold && !order->how && !hold->thaw && hold->count > hold->released)
            return error_set(err, ERROR_SETUP,
                             "changes are held for %s.%s, so say what is to become of them: "
                             "--deliver, --net, --resnapshot or --discard",
                             hold->table->db, hold->table->name);
        if (hold && !hold_check(hold, order->how, err))
            return false;
    }
    return true;
}

static void thaw(const struct order *order, struct ordering *ordering, struct pool *pool)
{
    struct pools *pools = ordering->pools;
    MAP_EACH(entry, &pool->tables) {
        struct hold *hold = own_hold(pools, pool, entry->key);
        if (hold && order->how >= THAW_RESNAPSHOT) {
            *APPEND(ordering->dropped, ordering->dropped_count) = (struct dropped){
                table_retain(hold->table), order->how, hold->count > hold->released};
            pools_lift(pools, hold);
        } else if (hold && (order->how || !hold->thaw)) {
            hold->thaw = order->how ? order->how : THAW_DELIVER;
            hold->asked_ms = (uint64_t)order->time_ms;
            string_replace(&hold->note, NULL);
            pools_touch_hold(pools, hold);
        }
    }
    pool->stage = POOL_THAWING;
}

static bool check_stage(const struct order *order, const struct pool *pool, struct error *err)
{
    if (pool->stage == POOL_CLOSED)
        return error_set(err, ERROR_SETUP,
                         "pool %" PRIu64 " is over; 'tailrace freeze' makes a new one",
                         pool->number);
    return order->verb != VERB_ADD || pool->stage == POOL_FROZEN ||
           error_set(err, ERROR_SETUP,
                     "pool %" PRIu64 " is thawing already; 'tailrace freeze' makes a new one",
                     pool->number);
}

bool order_apply(struct order *order, struct ordering *ordering, struct error *err)
{
    struct pools *pools = ordering->pools;
    if (!check_names(order, ordering, err))
        return false;
    struct pool *pool = order->verb == VERB_FREEZE
                            ? pools_open(pools, cJSON_Duplicate(order->cause, true), order->time_ms)
                            : pools_choose(pools, order->pool, order->verb, err);
    if (!pool || !check_stage(order, pool, err))
        return false;
    bool thaws =
        (order->verb == VERB_THAW || order->verb == VERB_ABANDON) && pool->stage <= POOL_THAWING;
    if (thaws && !check_thaw(order, pools, pool, err))
        return false;
    if (thaws)
        thaw(order, ordering, pool);
    if (order->verb <= VERB_ADD)
        add_sources(order, ordering, pool);
    cJSON_DeleteItemFromObject(pool->cause, "names");
    pool->is_abandoned |= order->verb == VERB_ABANDON;
    if (order->verb >= VERB_ABANDON && order->verb <= VERB_RESUME)
        pool->is_paused = order->verb == VERB_PAUSE;
    pools_touch(pools, pool);
    order->pool = pool->number;
    return true;
}
