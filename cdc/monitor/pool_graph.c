#include "cdc/monitor/pool_graph.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/model/selection.h"

const char *pool_state(const struct pool *pool)
{
    return pool->stage == POOL_FROZEN   ? "frozen"
           : pool->is_abandoned         ? "abandoned"
           : pool->stage == POOL_CLOSED ? "thawed"
                                        : "thawing";
}

/* Finds a pool that claims the task and is still frozen; or NULL. */
static const struct pool *find_holder(const struct pools *pools,
                                      const struct task_state *task_state)
{
    for (size_t i = 0; i < pools->count; i++)
        if (pools->items[i]->stage == POOL_FROZEN &&
            strings_have(&task_state->pools, pool_key(pools->items[i]).text))
            return pools->items[i];
    return NULL;
}

static const struct task_state *find_unfinished_parent(const struct task_store *task_store,
                                                       const struct task_state *task_state)
{
    for (size_t i = 0; i < task_state->depends_on.count; i++) {
        const struct task_state *parent =
            map_get(&task_store->task_states, task_state->depends_on.items[i]);
        if (parent && parent->step < STEP_RESUME)
            return parent;
    }
    return NULL;
}

static void describe_wait(const struct pool_view *view, const struct pool *pool,
                          const struct task_state *task_state, struct buffer *out)
{
    const struct pool *holder = find_holder(&view->pools, task_state);
    const struct task_state *parent = find_unfinished_parent(&view->task_store, task_state);
    if (task_state->is_running && state_is_in_use(view->state_view.state))
        buffer_printf(out, "its %s command is running", step_names[task_state->step]);
    else if (task_state->step == STEP_STOP)
        buffer_add_text(out, "it is yet to be stopped");
    else if (holder && pool->stage != POOL_FROZEN)
        buffer_printf(out, "pool %" PRIu64 " has it too", holder->number);
    else if (!holder && pool->stage == POOL_THAWING)
        buffer_add_text(out, "it waits for the data");
    else if (!holder && parent)
        buffer_printf(out, "it waits for %s", parent->name);
    else if (task_state->skip_reason)
        buffer_printf(out, "no rerun: %s", task_state->skip_reason);
}

static struct node node_of(const struct pool_view *view, const struct pool *pool,
                           const struct task_state *task_state)
{
    struct node node = {.task_state = task_state};
    struct buffer detail = {0};
    if (!strings_have(&task_state->pools, pool_key(pool).text)) {
        node.state = "thawed";
        if (task_state->skip_reason && task_state->step == STEP_NONE)
            buffer_printf(&detail, "no rerun: %s", task_state->skip_reason);
    } else if (task_state->failure) {
        node.state = "failed";
        buffer_printf(&detail, "its %s command %s", step_names[task_state->step],
                      task_state->failure);
    } else {
        node.state = find_holder(&view->pools, task_state) ? "frozen" : "thawing";
        describe_wait(view, pool, task_state, &detail);
    }
    node.detail = detail.length ? buffer_take(&detail) : NULL;
    return node;
}

static int in_job_order(const void *a, const void *b)
{
    uint64_t left = ((const struct node *)a)->task_state->place,
             right = ((const struct node *)b)->task_state->place;
    return (left > right) - (left < right);
}

/* Makes the graph a tree: each node becomes a child of its last parent, so that all its parents are
 * drawn before it. */
static void link_nodes(struct graph *graph)
{
    struct map earlier = {0};
    for (struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        struct node *last = NULL;
        for (size_t i = 0; i < node->task_state->depends_on.count; i++) {
            struct node *parent = map_get(&earlier, node->task_state->depends_on.items[i]);
            last = parent && (!last || parent > last) ? parent : last;
        }
        if ((node->has_parent = last))
            *APPEND(last->children, last->child_count) = node;
        map_put(&earlier, node->task_state->name, node);
    }
    map_free(&earlier, NULL);
}

struct graph graph_of(const struct pool_view *view, const struct pool *pool)
{
    struct graph graph = {memory_zeroed(view->task_store.task_states.count, sizeof *graph.nodes),
                          0};
    struct pool_key key = pool_key(pool);
    MAP_EACH(entry, &view->task_store.task_states) {
        const struct task_state *task_state = entry->value;
        if (strings_have(&task_state->pools, key.text) ||
            strings_have(&task_state->released_from, key.text))
            graph.nodes[graph.count++] = node_of(view, pool, task_state);
    }
    qsort(graph.nodes, graph.count, sizeof *graph.nodes, in_job_order);
    link_nodes(&graph);
    return graph;
}

void graph_free(struct graph *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        free(graph->nodes[i].detail);
        free(graph->nodes[i].children);
    }
    free(graph->nodes);
}

const char *pool_table_state(const struct hold *hold, const struct pool *pool)
{
    if (hold && pool->stage != POOL_CLOSED)
        return hold->thaw ? "thawing" : "frozen";
    return pool->stage == POOL_THAWING ? "thawing" : "thawed";
}

const struct hold *hold_in(const struct pool_view *view, const struct pool *pool, const char *id)
{
    return pool->stage == POOL_CLOSED ? NULL : map_get(&view->pools.holds, id);
}

static void put_table(const struct pool *pool, const struct table *table, const struct hold *hold,
                      cJSON *json)
{
    char *label = table_label(table->db, table->name);
    json_put_string(json, "name", label);
    free(label);
    json_put_string(json, "state", pool_table_state(hold, pool));
    json_put_number(json, "held", hold ? hold->count - hold->released : 0);
    if (!hold)
        return;
    json_put_number(json, "bytes", hold->bytes);
    cJSON *operations = cJSON_AddObjectToObject(json, "operations"),
          *choices = cJSON_AddArrayToObject(json, "choices");
    for (size_t i = 0; i < COUNT_OF(hold->ops); i++)
        json_put_number(operations, (char[]){HOLD_OPS[i], '\0'}, hold->ops[i]);
    for (enum thaw how = THAW_DELIVER; how <= THAW_RESNAPSHOT; how++)
        if (hold_check(hold, how, &(struct error){0}))
            cJSON_AddItemToArray(choices, cJSON_CreateString(thaw_names[how]));
    cJSON_AddBoolToObject(json, "lost", hold->is_lost);
    json_put_string(json, "note", hold->note);
}

/* Lists the tasks and tables that the task depends on, with each pattern resolved to the pool's
 * tables. */
static void put_parents(const struct pool_view *view, const struct pool *pool,
                        const struct task_state *task_state, cJSON *json)
{
    struct strings names = {0};
    for (size_t i = 0; i < task_state->depends_on.count; i++) {
        const char *parent = task_state->depends_on.items[i];
        if (map_get(&view->task_store.task_states, parent)) {
            strings_include(&names, parent);
            continue;
        }
        MAP_EACH(entry, &pool->tables) {
            const struct table *table = entry->value;
            char *label = table_label(table->db, table->name);
            if (pattern_matches(parent, table->db, table->name, view->pools.fold_case))
                strings_include(&names, label);
            free(label);
        }
    }
    json_put_strings(json, "after", &names);
    strings_free(&names);
}

cJSON *pool_to_json(const struct pool_view *view, const struct pool *pool)
{
    struct graph graph = graph_of(view, pool);
    cJSON *json = cJSON_CreateObject();
    json_put_number(json, "id", pool->number);
    json_put_string(json, "state", pool_state(pool));
    cJSON_AddBoolToObject(json, "paused", pool->is_paused);
    json_put_string(json, "since", clock_text(pool->since_ms).text);
    json_put_string(json, "cause", json_get_string(pool->cause, "event"));
    json_put_string(json, "reason", json_get_string(pool->cause, "message"));
    json_put_string(json, "transaction", json_get_string(pool->cause, "transaction"));
    cJSON *tables = cJSON_AddArrayToObject(json, "tables"),
          *tasks = cJSON_AddArrayToObject(json, "tasks");
    MAP_EACH(entry, &pool->tables)
        put_table(pool, entry->value, hold_in(view, pool, entry->key), json_append_object(tables));
    for (const struct node *node = graph.nodes; node < graph.nodes + graph.count; node++) {
        cJSON *task = json_append_object(tasks);
        json_put_string(task, "name", node->task_state->name);
        json_put_string(task, "state", node->state);
        json_put_string(task, "detail", node->detail);
        json_put_strings(task, "dependsOn", &node->task_state->depends_on);
        put_parents(view, pool, node->task_state, task);
    }
    graph_free(&graph);
    return json;
}
