#include "cdc/tasks/pool_summary.h"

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

static enum release state_of(const struct pool *pool, bool sink_is_complete)
{
    if (pool->stage == POOL_CLOSED)
        return RELEASE_CLOSED;
    if (pool->stage != POOL_DELIVERED || pool->is_paused || !sink_is_complete)
        return RELEASE_NOT_YET;
    return pool->is_abandoned ? RELEASE_ABANDONED : RELEASE_THAWED;
}

static void describe(struct pool_summary *summary, const struct job *job, const struct pool *pool)
{
    struct strings tables = {0};
    pool_list_tables(pool, &tables);
    summary->tables = strings_join(&tables, ",");
    summary->alert = cJSON_Duplicate(pool->cause, true);
    json_put_number(summary->alert, "pool", pool->number);
    cJSON_DeleteItemFromObject(summary->alert, "tables");
    json_put_strings(summary->alert, "tables", &tables);
    strings_free(&tables);
    cJSON *tasks = cJSON_AddArrayToObject(summary->alert, "tasks");
    for (size_t i = 0; i < job->tasks.count; i++)
        if (summary->has_task[i])
            cJSON_AddItemToArray(tasks, cJSON_CreateString(job->tasks.items[i].name));
}

void pools_summarise(const struct job *job, const struct pools *pools, bool sink_is_complete,
                     struct map *summaries)
{
    for (size_t i = 0; i < pools->count; i++) {
        const struct pool *pool = pools->items[i];
        struct pool_summary *summary = memory_zeroed(1, sizeof *summary);
        *summary = (struct pool_summary){.number = pool->number,
                                         .since_ms = pool->since_ms,
                                         .state = state_of(pool, sink_is_complete),
                                         .has_task = find_downstream(job, pool, pools->fold_case)};
        describe(summary, job, pool);
        map_put(summaries, pool_key(pool).text, summary);
    }
}

void pool_summary_free(void *freed)
{
    struct pool_summary *summary = freed;
    free(summary->has_task);
    free(summary->tables);
    cJSON_Delete(summary->alert);
    free(summary);
}
