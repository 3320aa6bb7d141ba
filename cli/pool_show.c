/* pool_show.c: tailrace pool list and pool show. */
#include <inttypes.h>

#include "cdc/base/clock.h"
#include "cdc/base/log.h"
#include "cdc/base/number.h"
#include "cdc/base/text.h"
#include "cdc/state/status.h"
#include "cli/report/pool_view.h"
#include "cli/report/print.h"

enum { DEEPEST_INDENT = 12 };

/* A task as one pool has it. */
struct node {
    const struct errand *errand;
    const char *state;
    char *detail; /* or NULL */
    struct node **children;
    size_t child_count;
    bool has_parent;
};

struct graph {
    struct node *nodes; /* parents first */
    size_t count;
};

static const char *pool_state(const struct pool *pool)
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

static struct graph graph_of(const struct pool_view *view, const struct pool *pool)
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

static void graph_free(struct graph *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        free(graph->nodes[i].detail);
        free(graph->nodes[i].children);
    }
    free(graph->nodes);
}

static const char *table_state(const struct hold *hold, const struct pool *pool)
{
    if (hold && pool->stage != POOL_CLOSED)
        return hold->thaw ? "thawing" : "frozen";
    return pool->stage == POOL_THAWING ? "thawing" : "thawed";
}

static const struct hold *hold_in(const struct pool_view *view, const struct pool *pool,
                                  const char *id)
{
    return pool->stage == POOL_CLOSED ? NULL : map_get(&view->pools.holds, id);
}

static void describe_hold(const struct hold *hold, struct buffer *out)
{
    static const char *const words[] = {"copied",  "inserted",  "updated",
                                        "deleted", "truncated", "altered"};
    buffer_printf(out, ", %s change%s held", group_digits(hold->count - hold->released).text,
                  hold->count - hold->released == 1 ? "" : "s");
    const char *separator = hold->released ? ", of " : " (";
    for (size_t i = 0; i < COUNT_OF(hold->ops); i++) {
        if (hold->ops[i])
            buffer_printf(out, "%s%s %s", separator, group_digits(hold->ops[i]).text, words[i]);
        separator = hold->ops[i] ? ", " : separator;
    }
    if (hold->count && !hold->released)
        buffer_printf(out, "; %s bytes)", group_digits(hold->bytes).text);
}

void pool_print_tables(const struct pool_view *view, const struct pool *pool)
{
    MAP_EACH(entry, &pool->tables) {
        const struct table *table = entry->value;
        const struct hold *hold = hold_in(view, pool, entry->key);
        struct buffer line = {0};
        if (hold)
            describe_hold(hold, &line);
        print_line("%s.%s: %s%s", table->db, table->name, table_state(hold, pool),
                   buffer_text(&line));
        buffer_free(&line);
        const struct tracked *tracked = map_get(&view->roster.tables, entry->key);
        if (tracked && tracked->stale && pool->stage != POOL_CLOSED)
            print_line("  it is stale, because %s; only --resnapshot mends that", tracked->stale);
        if (hold && hold->is_lost)
            print_line("  they are gone from the state directory");
        else if (hold && hold->note)
            print_line("  the last thaw was given up: %s", hold->note);
        else if (hold && hold->inexact)
            print_line("  no exact net change can be had, because %s", hold->inexact);
    }
}

void pool_print_heading(const struct pool *pool)
{
    const char *transaction = json_get_string(pool->cause, "transaction");
    print_line("pool %" PRIu64 ": %s%s, from %s", pool->number, pool_state(pool),
               pool->is_paused ? " and paused" : "", clock_text(pool->since_ms).text);
    print_line("reason: %s", json_get_string(pool->cause, "message"));
    if (transaction)
        print_line("transaction: %s", transaction);
}

static void print_node(const struct node *node, const char *lead)
{
    char *parents = strings_join(&node->errand->depends_on, ", ");
    bool names_parents = !node->has_parent || node->errand->depends_on.count > 1;
    print_line("%s%s: %s%s%s%s%s%s", lead, node->errand->name, node->state,
               node->detail ? ", " : "", node->detail ? node->detail : "",
               names_parents && *parents ? " (after " : "", names_parents ? parents : "",
               names_parents && *parents ? ")" : "");
    free(parents);
}

/* With a stack of its own, since a chain of tasks may be long. */
static void draw(struct node **roots, size_t root_count, size_t most_depth)
{
    struct level {
        struct node **next, **end;
    } *levels = memory_zeroed(most_depth + 1, sizeof *levels);
    levels[0] = (struct level){roots, roots + root_count};
    for (size_t depth = 0; depth || levels->next < levels->end;) {
        struct level *level = &levels[depth];
        if (level->next == level->end) {
            depth--;
            continue;
        }
        const struct node *node = *level->next++;
        struct buffer lead = {0};
        for (size_t i = 0; i < depth && i < DEEPEST_INDENT; i++)
            buffer_add_text(&lead, levels[i].next < levels[i].end ? "│  " : "   ");
        buffer_add_text(&lead, level->next < level->end ? "├─ " : "└─ ");
        print_node(node, buffer_text(&lead));
        buffer_free(&lead);
        if (node->child_count)
            levels[++depth] = (struct level){node->children, node->children + node->child_count};
    }
    free(levels);
}

static void print_graph(const struct graph *graph)
{
    struct node **roots = memory_zeroed(graph->count, sizeof(struct node *));
    size_t count = 0;
    for (size_t i = 0; i < graph->count; i++)
        if (!graph->nodes[i].has_parent)
            roots[count++] = &graph->nodes[i];
    draw(roots, count, graph->count);
    free(roots);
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

static cJSON *to_json(const struct pool_view *view, const struct pool *pool,
                      const struct graph *graph)
{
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
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        cJSON *task = json_append_object(tasks);
        json_put_string(task, "name", node->errand->name);
        json_put_string(task, "state", node->state);
        json_put_string(task, "detail", node->detail);
        json_put_strings(task, "dependsOn", &node->errand->depends_on);
    }
    return json;
}

static void print_brief(const struct pool *pool, const struct graph *graph)
{
    size_t failed = 0;
    for (size_t i = 0; i < graph->count; i++)
        failed += text_equal(graph->nodes[i].state, "failed");
    print_line("%" PRIu64 "  %-9s  %s  %zu table%s, %zu task%s%s%s  %s", pool->number,
               pool_state(pool), clock_text(pool->since_ms).text, pool->tables.count,
               pool->tables.count == 1 ? "" : "s", graph->count, graph->count == 1 ? "" : "s",
               failed ? ", some failed" : "", pool->is_paused ? ", paused" : "",
               json_get_string(pool->cause, "message"));
}

static void print_pool(const struct pool_view *view, const struct pool *pool, bool is_brief)
{
    struct graph graph = graph_of(view, pool);
    if (view->invocation->json) {
        print_json(to_json(view, pool, &graph));
    } else if (is_brief) {
        print_brief(pool, &graph);
    } else {
        pool_print_heading(pool);
        pool_print_tables(view, pool);
        print_graph(&graph);
    }
    graph_free(&graph);
}

static void note_rest(const struct pool_view *view)
{
    struct status status = records_status(&view->asking.records);
    if (status.last_error.message[0] && view->pools.holds.count)
        log_warning("more may be yet to be held: %s", status.last_error.message);
    if (view->queued)
        log_info("the job has yet to apply %zu request%s", view->queued,
                 view->queued == 1 ? "" : "s");
    else if (!view->pools.count)
        log_info("the job has no pools");
}

int command_pool_list(struct invocation *invocation)
{
    struct error err;
    struct pool_view view = {0};
    bool ok = pool_view_open(&view, invocation, false, &err);
    for (size_t i = 0; ok && i < view.pools.count; i++)
        print_pool(&view, view.pools.items[i], true);
    if (ok)
        note_rest(&view);
    return pool_view_close(&view, ok, &err);
}

/* Without --pool: all that are open, or else the latest. */
static bool is_shown(const struct pool_view *view, size_t i)
{
    const struct pools *pools = &view->pools;
    if (view->number)
        return pools->items[i]->number == view->number;
    return pools_count_at(pools, POOL_CLOSED) < pools->count ? pools->items[i]->stage != POOL_CLOSED
                                                             : i + 1 == pools->count;
}

int command_pool_show(struct invocation *invocation)
{
    struct error err;
    struct pool_view view = {0};
    bool ok = pool_view_open(&view, invocation, false, &err) &&
              (!view.number || pools_choose(&view.pools, view.number, VERB_THAW, &err));
    for (size_t i = 0, shown = 0; ok && i < view.pools.count; i++) {
        if (!is_shown(&view, i))
            continue;
        if (shown++ && !invocation->json)
            putchar('\n');
        print_pool(&view, view.pools.items[i], false);
    }
    if (ok)
        note_rest(&view);
    return pool_view_close(&view, ok, &err);
}
