#include "cdc/tasks/claim.h"

#include <assert.h>

#include "common/model/selection.h"

bool depends_on_table(const struct job *job, const struct strings *patterns,
                      const struct table *table, bool fold_case)
{
    const struct route *route = routes_find(&job->routes, table->db, table->name, fold_case);
    char *db = route ? template_fill(route->to_db, table->db, table->name) : NULL,
         *name = route ? template_fill(route->to_table, table->db, table->name) : NULL;
    bool depends = patterns_match(patterns, table->db, table->name, fold_case) ||
                   ((db || name) && patterns_match(patterns, db ? db : table->db,
                                                   name ? name : table->name, fold_case));
    free(db);
    free(name);
    return depends;
}

static bool reads_pool(const struct job *job, const struct task *task, const struct pool *pool,
                       bool fold_case)
{
    MAP_EACH(entry, &pool->tables)
        if (task->tables.count && depends_on_table(job, &task->tables, entry->value, fold_case))
            return true;
    return false;
}

/* One pass will do, since each task comes after its parents. */
static bool *find_downstream(const struct job *job, const struct pool *pool, bool fold_case)
{
    bool *has_task = memory_zeroed(job->tasks.count, sizeof *has_task);
    for (size_t i = 0; pool->stage != POOL_CLOSED && i < job->tasks.count; i++) {
        const struct task *task = &job->tasks.items[i];
        for (size_t parent = 0; parent < task->parent_count; parent++) {
            assert(task->parents[parent] < i);
            has_task[i] |= has_task[task->parents[parent]];
        }
        has_task[i] = has_task[i] || strings_have(&pool->tasks, task->name) ||
                      reads_pool(job, task, pool, fold_case);
    }
    return has_task;
}

static enum claim_state state_of(const struct pool *pool, bool is_whole)
{
    if (pool->stage == POOL_CLOSED)
        return CLAIM_CLOSED;
    if (pool->stage != POOL_DELIVERED || pool->is_paused || !is_whole)
        return CLAIM_HOLDS;
    return pool->is_abandoned ? CLAIM_ABANDONED : CLAIM_THAWED;
}

static void describe(struct claim *claim, const struct job *job, const struct pool *pool)
{
    struct strings tables = {0};
    pool_list_tables(pool, &tables);
    claim->tables = strings_join(&tables, ",");
    claim->alert = cJSON_Duplicate(pool->cause, true);
    json_put_number(claim->alert, "pool", pool->number);
    cJSON_DeleteItemFromObject(claim->alert, "tables");
    json_put_strings(claim->alert, "tables", &tables);
    strings_free(&tables);
    cJSON *tasks = cJSON_AddArrayToObject(claim->alert, "tasks");
    for (size_t i = 0; i < job->tasks.count; i++)
        if (claim->has_task[i])
            cJSON_AddItemToArray(tasks, cJSON_CreateString(job->tasks.items[i].name));
}

void claims_make(const struct job *job, const struct pools *pools, bool is_whole,
                 struct map *claims)
{
    for (size_t i = 0; i < pools->count; i++) {
        const struct pool *pool = pools->items[i];
        struct claim *claim = memory_zeroed(1, sizeof *claim);
        *claim = (struct claim){.number = pool->number,
                                .since_ms = pool->since_ms,
                                .state = state_of(pool, is_whole),
                                .has_task = find_downstream(job, pool, pools->fold_case)};
        describe(claim, job, pool);
        map_put(claims, pool_key(pool).text, claim);
    }
}

void claim_free(void *freed)
{
    struct claim *claim = freed;
    free(claim->has_task);
    free(claim->tables);
    cJSON_Delete(claim->alert);
    free(claim);
}
