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

/* A pool that has the task and is not yet thawed; or NULL. */
static const struct pool *find_holder(const struct pools *pools, const struct errand *errand)
{
    for (size_t i = 0; i < pools->count; i++)
        if (pools->items[i]->stage == POOL_FROZEN &&
            strings_have(&errand->claims, pool_key(pools->items[i]).text))
            return pools->items[i];
    return NULL;
}

static const struct errand *find_unfinished_parent(const struct agenda *agenda,
                                                   const struct errand *errand)
{
    for (size_t i = 0; i < errand->depends_on.count; i++) {
        const struct errand *parent = map_get(&agenda->errands, errand->depends_on.items[i]);
        if (parent && parent->step < STEP_RESUME)
            return parent;
    }
    return NULL;
}

static void describe_wait(const struct pool_view *view, const struct pool *pool,
                          const struct errand *errand, struct buffer *out)
{
    const struct pool *holder = find_holder(&view->pools, errand);
    const struct errand *parent = find_unfinished_parent(&view->agenda, errand);
    if (errand->is_running && state_is_in_use(view->asking.state))
        buffer_printf(out, "its %s command is running", step_names[errand->step]);
    else if (errand->step == STEP_STOP)
        buffer_add_text(out, "it is yet to be stopped");
    else if (holder && pool->stage != POOL_FROZEN)
        buffer_printf(out, "pool %" PRIu64 " has it too", holder->number);
    else if (!holder && pool->stage == POOL_THAWING)
        buffer_add_text(out, "it waits for the data");
    else if (!holder && parent)
        buffer_printf(out, "it waits for %s", parent->name);
    else if (errand->excuse)
        buffer_printf(out, "no rerun: %s", errand->excuse);
}

static struct node node_of(const struct pool_view *view, const struct pool *pool,
                           const struct errand *errand)
{
    struct node node = {.errand = errand};
    struct buffer detail = {0};
    if (!strings_have(&errand->claims, pool_key(pool).text)) {
        node.state = "thawed";
        if (errand->excuse && errand->step == STEP_NONE)
            buffer_printf(&detail, "no rerun: %s", errand->excuse);
    } else if (errand->failure) {
        node.state = "failed";
        buffer_printf(&detail, "its %s command %s", step_names[errand->step], errand->failure);
    } else {
        node.state = find_holder(&view->pools, errand) ? "frozen" : "thawing";
        describe_wait(view, pool, errand, &detail);
    }
    node.detail = detail.length ? buffer_take(&detail) : NULL;
    return node;
}

static int in_job_order(const void *a, const void *b)
{
    uint64_t left = ((const struct node *)a)->errand->place,
             right = ((const struct node *)b)->errand->place;
    return (left > right) - (left < right);
}

/* Each hangs below the last of its parents, so that all of them are drawn before or beside it. */
static void link_nodes(struct graph *graph)
{
    struct map earlier = {0};
    for (struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        struct node *last = NULL;
        for (size_t i = 0; i < node->errand->depends_on.count; i++) {
            struct node *parent = map_get(&earlier, node->errand->depends_on.items[i]);
            last = parent && (!last || parent > last) ? parent : last;
        }
        if ((node->has_parent = last))
            *APPEND(last->children, last->child_count) = node;
        map_put(&earlier, node->errand->name, node);
    }
    map_free(&earlier, NULL);
}

struct graph graph_of(const struct pool_view *view, const struct pool *pool)
{
    struct graph graph = {memory_zeroed(view->agenda.errands.count, sizeof *graph.nodes), 0};
    struct pool_key key = pool_key(pool);
    MAP_EACH(entry, &view->agenda.errands) {
        const struct errand *errand = entry->value;
        if (strings_have(&errand->claims, key.text) || strings_have(&errand->served, key.text))
            graph.nodes[graph.count++] = node_of(view, pool, errand);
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

const char *table_state(const struct hold *hold, const struct pool *pool)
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
    json_put_string(json, "state", table_state(hold, pool));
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

/* What it depends on within the pool, by name rather than by pattern. */
static void put_parents(const struct pool_view *view, const struct pool *pool,
                        const struct errand *errand, cJSON *json)
{
    struct strings names = {0};
    for (size_t i = 0; i < errand->depends_on.count; i++) {
        const char *parent = errand->depends_on.items[i];
        if (map_get(&view->agenda.errands, parent)) {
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
        json_put_string(task, "name", node->errand->name);
        json_put_string(task, "state", node->state);
        json_put_string(task, "detail", node->detail);
        json_put_strings(task, "dependsOn", &node->errand->depends_on);
        put_parents(view, pool, node->errand, task);
    }
    graph_free(&graph);
    return json;
}
