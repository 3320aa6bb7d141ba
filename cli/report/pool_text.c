#include "cli/report/pool_text.h"

#include <inttypes.h>

#include "cdc/monitor/pool_graph.h"
#include "cli/report/print.h"
#include "common/base/clock.h"
#include "common/base/number.h"

enum { DEEPEST_INDENT = 12 };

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

static void describe_tables(const struct pool_view *view, const struct pool *pool,
                            struct strings *lines)
{
    MAP_EACH(entry, &pool->tables) {
        const struct table *table = entry->value;
        const struct hold *hold = hold_in(view, pool, entry->key);
        struct buffer line = {0};
        if (hold)
            describe_hold(hold, &line);
        strings_printf(lines, "%s.%s: %s%s", table->db, table->name, pool_table_state(hold, pool),
                       buffer_text(&line));
        buffer_free(&line);
        const struct table_state *table_state = map_get(&view->registry.tables, entry->key);
        if (table_state && table_state->stale && pool->stage != POOL_CLOSED)
            strings_printf(lines, "  it is stale, because %s; %s", table_state->stale,
                           table_state->repair.wait <= WAIT_THAW
                               ? "the job repairs that after the thaw"
                               : "only --resnapshot mends that");
        if (hold && hold->is_lost)
            strings_printf(lines, "  they are gone from the state directory");
        else if (hold && hold->note)
            strings_printf(lines, "  the last thaw was given up: %s", hold->note);
        else if (hold && hold->inexact)
            strings_printf(lines, "  no exact net change can be had, because %s", hold->inexact);
    }
}

static void describe_heading(const struct pool *pool, struct strings *lines)
{
    const char *transaction = json_get_string(pool->cause, "transaction");
    strings_printf(lines, "pool %" PRIu64 ": %s%s, from %s", pool->number, pool_state(pool),
                   pool->is_paused ? " and paused" : "", clock_text(pool->since_ms).text);
    strings_printf(lines, "reason: %s", json_get_string(pool->cause, "message"));
    if (transaction)
        strings_printf(lines, "transaction: %s", transaction);
}

static void describe_node(const struct node *node, const char *lead, struct strings *lines)
{
    char *parents = strings_join(&node->task_state->depends_on, ", ");
    bool names_parents = !node->has_parent || node->task_state->depends_on.count > 1;
    strings_printf(lines, "%s%s: %s%s%s%s%s%s", lead, node->task_state->name, node->state,
                   node->detail ? ", " : "", node->detail ? node->detail : "",
                   names_parents && *parents ? " (after " : "", names_parents ? parents : "",
                   names_parents && *parents ? ")" : "");
    free(parents);
}

/* Uses a stack instead of recursion, since a chain of tasks may be long. */
static void draw(struct node **roots, size_t root_count, size_t most_depth, struct strings *lines)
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
        describe_node(node, buffer_text(&lead), lines);
        buffer_free(&lead);
        if (node->child_count)
            levels[++depth] = (struct level){node->children, node->children + node->child_count};
    }
    free(levels);
}

static void describe_graph(const struct graph *graph, struct strings *lines)
{
    struct node **roots = memory_zeroed(graph->count, sizeof(struct node *));
    size_t count = 0;
    for (size_t i = 0; i < graph->count; i++)
        if (!graph->nodes[i].has_parent)
            roots[count++] = &graph->nodes[i];
    draw(roots, count, graph->count, lines);
    free(roots);
}

void pool_describe(const struct pool_view *view, const struct pool *pool, bool with_tasks,
                   struct strings *lines)
{
    describe_heading(pool, lines);
    describe_tables(view, pool, lines);
    if (!with_tasks)
        return;
    struct graph graph = graph_of(view, pool);
    describe_graph(&graph, lines);
    graph_free(&graph);
}

void pool_print(const struct pool_view *view, const struct pool *pool, bool with_tasks)
{
    struct strings lines = {0};
    pool_describe(view, pool, with_tasks, &lines);
    for (size_t i = 0; i < lines.count; i++)
        print_line("%s", lines.items[i]);
    strings_free(&lines);
}
