#include "cdc/pools/pools.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/records.h"

enum { KEPT_CLOSED = 20 };

/* In the order of enum pool_stage. */
static const char *const stages[] = {"frozen", "thawing", "delivered", "closed", NULL};

static void pool_free(struct pool *pool)
{
    cJSON_Delete(pool->cause);
    map_free(&pool->tables, table_release);
    strings_free(&pool->tasks);
    free(pool);
}

void pools_free(struct pools *pools)
{
    for (size_t i = 0; i < pools->count; i++)
        pool_free(pools->items[i]);
    free(pools->items);
    map_free(&pools->holds, hold_free);
    map_free(&pools->changed, NULL);
    *pools = (struct pools){0};
}

static struct pool *add_pool(struct pools *pools, uint64_t number)
{
    struct pool *pool = *APPEND(pools->items, pools->count) = memory_zeroed(1, sizeof *pool);
    pool->number = number;
    return pool;
}

static struct table *add_table(struct pool *pool, const char *db, const char *name)
{
    struct table *table = table_new(db, name);
    table_release(map_put(&pool->tables, table->id, table));
    return table;
}

static bool load_pool(struct pools *pools, const cJSON *json)
{
    int stage = text_index(stages, json_get_string(json, "stage"));
    const cJSON *tables = json_get(json, "tables"), *table;
    if (stage < 0 || !json_get_string(json_get(json, "cause"), "message"))
        return false;
    struct pool *pool = add_pool(pools, json_get_u64(json, "number"));
    pool->since_ms = (int64_t)json_get_u64(json, "sinceMs");
    pool->stage = (enum pool_stage)stage;
    pool->is_paused = json_get_bool(json, "paused");
    pool->is_abandoned = json_get_bool(json, "abandoned");
    pool->cause = cJSON_Duplicate(json_get(json, "cause"), true);
    json_get_strings(json, "tasks", &pool->tasks);
    cJSON_ArrayForEach(table, tables) {
        const char *db = json_get_string(table, "db"), *name = json_get_string(table, "name");
        if (!db || !name)
            return false;
        add_table(pool, db, name);
    }
    return true;
}

static cJSON *pool_to_json(const struct pool *pool)
{
    cJSON *json = cJSON_CreateObject(), *tables = cJSON_AddArrayToObject(json, "tables");
    json_put_u64(json, "number", pool->number);
    json_put_u64(json, "sinceMs", (uint64_t)pool->since_ms);
    json_put_string(json, "stage", stages[pool->stage]);
    cJSON_AddBoolToObject(json, "paused", pool->is_paused);
    cJSON_AddBoolToObject(json, "abandoned", pool->is_abandoned);
    cJSON_AddItemToObject(json, "cause", cJSON_Duplicate(pool->cause, true));
    json_put_strings(json, "tasks", &pool->tasks);
    MAP_EACH(entry, &pool->tables)
        table_add_names(entry->value, json_append_object(tables));
    return json;
}

static bool load_hold(struct pools *pools, const cJSON *json)
{
    struct hold *hold = hold_from_json(json);
    if (hold)
        hold_free(map_put(&pools->holds, hold->table->id, hold));
    return hold != NULL;
}

static int older_first(const void *a, const void *b)
{
    const struct pool *left = *(struct pool *const *)a, *right = *(struct pool *const *)b;
    return (left->number > right->number) - (left->number < right->number);
}

bool pools_load(struct pools *pools, const struct map *records, struct error *err)
{
    MAP_EACH(record, records) {
        bool is_pool = text_after(record->key, RECORD_POOL);
        if (!is_pool && !text_after(record->key, RECORD_HOLD))
            continue;
        cJSON *json = cJSON_Parse(record->value);
        bool is_whole = (is_pool ? load_pool : load_hold)(pools, json);
        cJSON_Delete(json);
        if (!is_whole)
            return record_damaged(record->key, err);
    }
    if (pools->count)
        qsort(pools->items, pools->count, sizeof(struct pool *), older_first);
    return true;
}

void pools_save(struct pools *pools, struct batch *batch)
{
    MAP_EACH(entry, &pools->changed) {
        const char *id = text_after(entry->key, RECORD_HOLD);
        const struct hold *hold = id ? map_get(&pools->holds, id) : NULL;
        const struct pool *pool =
            id ? NULL : pools_find(pools, strtoull(entry->key + strlen(RECORD_POOL), NULL, 10));
        batch_put_record(batch, entry->key, "",
                         hold   ? hold_to_json(hold)
                         : pool ? pool_to_json(pool)
                                : NULL);
    }
    map_free(&pools->changed, NULL);
}

static void touch(struct pools *pools, char *key)
{
    map_put(&pools->changed, key, pools);
    free(key);
}

void pools_touch(struct pools *pools, const struct pool *pool)
{
    touch(pools, string_printf(RECORD_POOL "%" PRIu64, pool->number));
}

void pools_touch_hold(struct pools *pools, const struct hold *hold)
{
    touch(pools, string_printf(RECORD_HOLD "%s", hold->table->id));
}

struct pool *pools_find(const struct pools *pools, uint64_t number)
{
    for (size_t i = 0; i < pools->count; i++)
        if (pools->items[i]->number == number)
            return pools->items[i];
    return NULL;
}

struct hold *pools_hold_by_token(const struct pools *pools, uint64_t token)
{
    MAP_EACH(entry, &pools->holds)
        if (((struct hold *)entry->value)->token == token)
            return entry->value;
    return NULL;
}

const struct pool *pools_other_frozen_with(const struct pools *pools, const struct pool *pool,
                                           const char *id)
{
    for (size_t i = 0; i < pools->count; i++) {
        const struct pool *other = pools->items[i];
        if (other != pool && other->stage == POOL_FROZEN && map_get(&other->tables, id))
            return other;
    }
    return NULL;
}

size_t pools_count_at(const struct pools *pools, enum pool_stage stage)
{
    size_t count = 0;
    for (size_t i = 0; i < pools->count; i++)
        count += pools->items[i]->stage == stage;
    return count;
}

static bool has_thawing_hold(const struct pools *pools, const struct map *tables)
{
    MAP_EACH(entry, tables) {
        const struct hold *hold = map_get(&pools->holds, entry->key);
        if (hold && hold->thaw)
            return true;
    }
    return false;
}

bool pools_have_thawing_hold(const struct pools *pools)
{
    return has_thawing_hold(pools, &pools->holds);
}

struct pool *pools_open(struct pools *pools, cJSON *cause, int64_t since_ms)
{
    struct pool *pool =
        add_pool(pools, pools->count ? pools->items[pools->count - 1]->number + 1 : 1);
    pool->cause = cause;
    pool->since_ms = since_ms;
    pools_touch(pools, pool);
    return pool;
}

void pools_add_table(struct pools *pools, struct pool *pool, const char *db, const char *name)
{
    const char *id = add_table(pool, db, name)->id;
    struct hold *hold = map_get(&pools->holds, id);
    if (!hold)
        map_put(&pools->holds, id, hold = hold_new(db, name));
    hold->thaw = THAW_NONE;
    pools_touch(pools, pool);
    pools_touch_hold(pools, hold);
}

static void end_thaw(struct pools *pools, struct pool *pool)
{
    pool->stage = POOL_FROZEN;
    pool->is_abandoned = false;
    pools_touch(pools, pool);
    MAP_EACH(entry, &pool->tables) {
        struct hold *hold = map_get(&pools->holds, entry->key);
        if (!hold)
            continue;
        hold->thaw = THAW_NONE;
        pools_touch_hold(pools, hold);
    }
}

void pools_refreeze(struct pools *pools, struct hold *hold, const char *why)
{
    log_error("%s.%s stays frozen: %s", hold->table->db, hold->table->name, why);
    hold->thaw = THAW_NONE;
    string_replace(&hold->note, why);
    pools_touch_hold(pools, hold);
    for (size_t i = 0; i < pools->count; i++) {
        struct pool *pool = pools->items[i];
        if (pool->stage == POOL_THAWING && map_get(&pool->tables, hold->table->id))
            end_thaw(pools, pool);
    }
}

void pools_start_afresh(struct pools *pools)
{
    for (size_t i = 0; i < pools->count; i++)
        pools_touch(pools, pools->items[i]);
    MAP_EACH(entry, &pools->holds) {
        struct hold *hold = entry->value;
        enum thaw thaw = hold->thaw;
        uint64_t asked_ms = hold->asked_ms;
        hold_empty(hold);
        hold->thaw = thaw;
        hold->asked_ms = asked_ms;
        pools_touch_hold(pools, hold);
    }
}

void pools_note_inexact(struct pools *pools, const char *why)
{
    MAP_EACH(entry, &pools->holds) {
        hold_note_inexact(entry->value, why);
        if (why)
            pools_touch_hold(pools, entry->value);
    }
}

void pools_remove_hold(struct pools *pools, struct hold *hold)
{
    pools_touch_hold(pools, hold);
    hold_free(map_remove(&pools->holds, hold->table->id));
}

void pools_note_delivery(struct pools *pools)
{
    for (size_t i = 0; i < pools->count; i++) {
        struct pool *pool = pools->items[i];
        if (pool->stage != POOL_THAWING || has_thawing_hold(pools, &pool->tables))
            continue;
        pool->stage = POOL_DELIVERED;
        pools_touch(pools, pool);
    }
}

void pools_close(struct pools *pools, struct pool *pool)
{
    pool->stage = POOL_CLOSED;
    pools_touch(pools, pool);
    if (pools_count_at(pools, POOL_CLOSED) <= KEPT_CLOSED)
        return;
    size_t oldest = 0;
    while (pools->items[oldest]->stage != POOL_CLOSED)
        oldest++;
    pools_touch(pools, pools->items[oldest]);
    pool_free(pools->items[oldest]);
    memmove(pools->items + oldest, pools->items + oldest + 1,
            (--pools->count - oldest) * sizeof(struct pool *));
}

struct pool_key pool_key(const struct pool *pool)
{
    struct pool_key key;
    snprintf(key.text, sizeof key.text, "%" PRIu64 "-%" PRId64, pool->number, pool->since_ms);
    return key;
}

void pool_list_tables(const struct pool *pool, struct strings *names)
{
    MAP_EACH(entry, &pool->tables)
        table_list_name(entry->value, names);
}
