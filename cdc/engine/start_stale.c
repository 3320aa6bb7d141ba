/* start_stale.c: finds the tables that are stale for a reason that no binlog shows: the sink has
 * lost them, or an edit of the job has changed their output. */
#include "cdc/capture/repair.h"
#include "cdc/capture/table_plan.h"
#include "cdc/capture/table_sync.h"
#include "cdc/dirty/account.h"
#include "cdc/engine/job_record.h"
#include "cdc/engine/output_change.h"
#include "cdc/engine/start.h"
#include "cdc/route/shape.h"
#include "common/base/log.h"
#include "common/model/records.h"
#include "common/mysql/catalog.h"
#include "common/mysql/charsets.h"

/* A user who edits a job often asks for a resnapshot too, which has begun by now. */
static bool has_just_begun_copy(const struct start *start, const struct table_state *table_state)
{
    return table_state->repair.method &&
           (start->has_gap ||
            table_sync_names(start->source, &start->recovery.requests.resnapshot, table_state));
}

static void mark(struct start *start, struct table_state *table_state, unsigned kinds,
                 const char *why, const char *detail)
{
    if (!has_just_begun_copy(start, table_state))
        return table_state_mark_stale(table_state, kinds, why, detail, start->batch);
    table_state->repair.in_progress |= kinds & ~(unsigned)STALE_BY_CHOICE;
    table_state_save(table_state, start->batch);
}

/* A destination that has none of the table's earlier rows has none too many either. */
static void mark_missing(struct start *start, struct table_state *table_state, const char *why,
                         const char *detail)
{
    struct repair *repair = &table_state->repair;
    unsigned surplus = STALE_ROWS | STALE_HISTORY | STALE_SURPLUS;
    repair->pending &= ~surplus;
    repair->in_progress &= ~surplus;
    string_replace(&repair->former_columns, NULL);
    mark(start, table_state, STALE_VALUES, why, detail);
}

/* Some users delete old rows from the sink on purpose, so the job restores those at most once
 * unasked. The first such loss may also be a restored backup, which can have rows too many. */
static void mark_purged(struct start *start, struct planned_table *planned,
                        struct table_state *table_state)
{
    struct repair *repair = &table_state->repair;
    if (repair->accepts_purges) {
        planned->loss = NULL;
        return;
    }
    bool seems_intended = repair->was_purged || planned->has_inherited_rows;
    repair->was_purged = true;
    if (seems_intended)
        mark(start, table_state, STALE_PURGED | STALE_VALUES | STALE_BY_CHOICE, planned->loss,
             "that may be on purpose, so the job does not copy it again unasked");
    else
        mark(start, table_state, STALE_PURGED | STALE_ROWS, planned->loss,
             "if that recurs, the job will not copy it again unasked");
}

/* Whether the sink keeps rows under a name that is gone, where a `t` that names no table could
 * reach them. A topic that is that name's alone is left out, since planning would make it anew. */
static bool may_share_truncates(const struct start *start, const struct table_state *table_state)
{
    const struct sink_settings *sink = &start->job->sink;
    enum truncate_scope scope = sink->format->truncate_scope;
    if (table_state_is_table(table_state) || sink->type->writes_tables ||
        sink->on_truncate != TRUNCATE_EMIT)
        return false;
    if (!sink->type->sends_messages)
        return scope == SCOPE_COLUMNS;
    const struct route *route = routes_find(&start->job->routes, table_state->db, table_state->name,
                                            start->source->server.fold_names);
    return (scope == SCOPE_COLUMNS || scope == SCOPE_TOPIC) &&
           ((route && route->topic) || sink->topics.rewrites.count);
}

/* A rename that is still to come moves a target table as it is, so one that is lost or outdated has
 * to be found under its old name. */
static bool may_move_rows(const struct start *start, const struct table_plan *table_plan,
                          const struct table_state *table_state)
{
    return start->job->sink.type->writes_tables && table_state_is_table(table_state) &&
           table_plan_was_delivered(table_plan, &start->recovery.records, table_state);
}

static bool may_lack_truncates(const struct start *start)
{
    return start->pipeline->sink->has_lost_writes && !start_is_afresh(start);
}

/* Only its account is left of a table that the job has seen dropped. */
static bool plan_dropped(struct start *start, struct table_plan *table_plan, struct error *err)
{
    struct map accounts = {0};
    bool ok = true;
    accounts_load(&accounts, &start->recovery.records);
    MAP_EACH(entry, &accounts) {
        const struct account *account = entry->value;
        if (ok && !map_get(&start->listing, account->id) &&
            !map_get(&start->source->registry.tables, account->id) &&
            selection_has(&start->source->selection, account->db, account->name))
            ok = table_plan_add_name(
                table_plan, start->attempt->router,
                &(struct table_state){.db = account->db, .name = account->name}, err);
    }
    map_free(&accounts, account_free);
    return ok;
}

static bool plan_unlisted(struct start *start, struct table_plan *table_plan,
                          const struct table_state *table_state, struct error *err)
{
    bool moves_rows = may_move_rows(start, table_plan, table_state);
    if (!moves_rows && !may_lack_truncates(start) &&
        !repair_needs_sink(start->capture, table_state) && !may_share_truncates(start, table_state))
        return true;
    if (!table_plan_add_name(table_plan, start->attempt->router, table_state, err))
        return false;
    struct planned_table *planned = &table_plan->items[table_plan->count - 1];
    planned->is_delivered = moves_rows;
    planned_table_note_progress(planned, start->source);
    /* A route that does not fit is reported with the table's next change, if it has any. The
     * sink then goes by the columns that it has noted for the table. */
    struct table *routed =
        moves_rows && table_state->definition
            ? router_preview(start->attempt->router, table_state->definition, &(struct error){0})
            : NULL;
    if (routed) {
        table_release(planned->routed);
        planned->routed = routed;
    }
    return true;
}

bool start_plan_unlisted(struct start *start, struct table_plan *table_plan, struct error *err)
{
    size_t listed_count = table_plan->count;
    MAP_EACH(entry, &start->source->registry.tables)
        if (!map_get(&start->listing, entry->key) &&
            !plan_unlisted(start, table_plan, entry->value, err))
            return false;
    if (may_lack_truncates(start) && !plan_dropped(start, table_plan, err))
        return false;
    if (table_plan->count > listed_count)
        table_plan_find_merged(table_plan, start->job, start->source, start->attempt->router);
    return true;
}

/* The lost events may include the `t` by which the job has emptied or dropped the table. */
static void mark_lost_events(struct start *start, const struct planned_table *planned)
{
    struct table_registry *registry = &start->source->registry;
    char *key = string_printf(RECORD_ACCOUNT "%s", planned->source->id);
    bool has_had_events = map_get(&start->recovery.records, key) != NULL;
    free(key);
    if (!planned->is_delivered && !has_had_events)
        return;
    struct table_state *table_state = registry_find_or_add_gone(registry, planned->source);
    table_state->sink_is_empty = false;
    mark(start, table_state, STALE_ROWS, planned->loss,
         "it may lack changes that the job had written");
}

bool start_find_lost(struct start *start, struct table_plan *table_plan, struct error *err)
{
    if (!sink_find_lost(start->pipeline->sink, table_plan, err))
        return false;
    for (size_t i = 0; i < table_plan->count; i++) {
        struct planned_table *planned = &table_plan->items[i];
        struct table_state *table_state =
            map_get(&start->source->registry.tables, planned->source->id);
        if (planned->has_lost_events && !planned->has_moved && may_lack_truncates(start))
            mark_lost_events(start, planned);
        if (!planned->loss || planned->has_lost_events || !planned->is_delivered ||
            planned->has_moved)
            continue;
        if (planned->has_lost_copy && has_just_begun_copy(start, table_state)) {
            planned->has_lost_copy = false;
        } else if (planned->has_lost_copy) {
            table_state_give_up_copy(table_state);
            mark(start, table_state, STALE_ROWS, planned->loss, "the sink has its earlier rows");
        } else if (planned->has_lost_column) {
            mark(start, table_state, STALE_VALUES, planned->loss, "its earlier values are gone");
        } else if (planned->has_lost_old_rows) {
            mark_purged(start, planned, table_state);
        } else if (planned->has_other_rows) {
            mark(start, table_state, STALE_ROWS, planned->loss,
                 "it lacks changes that the job had written");
        } else {
            mark_missing(start, table_state, planned->loss, "its earlier rows are gone");
        }
    }
    return true;
}

/* A repair would empty the destination and then fail on a route that does not fit. */
static bool check_fit(const struct start *start, struct table *definition, struct error *err)
{
    bool fold_case = start->source->server.fold_names;
    if (!charsets_bind(start->source, definition, err))
        return false;
    struct shape *shape = shape_new(
        start->job, routes_find(&start->job->routes, definition->db, definition->name, fold_case),
        definition, fold_case, err);
    bool fits = shape != NULL;
    shape_free(shape);
    return fits;
}

static bool may_have_other_output(const struct start *start, const cJSON *record,
                                  const struct planned_table *planned)
{
    return planned->is_delivered && output_may_differ_for(start->saved, record, planned->source,
                                                          start->source->server.fold_names);
}

static bool compare_output(struct start *start, const struct catalog_prefetch *prefetch,
                           const cJSON *record, struct planned_table *planned,
                           struct output_comparison *comparison, struct error *err)
{
    const struct table_state *table_state =
        map_get(&start->source->registry.tables, planned->source->id);
    struct output_input input = {start->job, start->source->server.fold_names,
                                 .stored = table_state->definition};
    struct table *definition = NULL;
    bool ok = catalog_define(start->source, prefetch, table_state, &definition, err);
    if ((input.table = definition ? definition : table_state->definition))
        *comparison = output_compare(start->saved, record, &input);
    planned->has_moved = comparison->change == OUTPUT_OTHER_DESTINATION;
    ok = ok &&
         (!definition || comparison->change == OUTPUT_SAME || check_fit(start, definition, err));
    table_release(definition);
    return ok;
}

bool start_compare_outputs(struct start *start, struct table_plan *table_plan, struct error *err)
{
    cJSON *record = job_record_new(start->job, start->source);
    if (start->saved && output_may_differ(start->saved, record)) {
        start->outputs = memory_zeroed(table_plan->count, sizeof *start->outputs);
        start->output_count = table_plan->count;
    }
    struct catalog_prefetch prefetch = {0};
    for (size_t i = 0; i < start->output_count; i++)
        if (may_have_other_output(start, record, &table_plan->items[i]))
            catalog_prefetch_add(&prefetch, map_get(&start->source->registry.tables,
                                                    table_plan->items[i].source->id));
    bool ok = catalog_prefetch_read(&prefetch, start->source, err);
    for (size_t i = 0; ok && i < start->output_count; i++)
        ok = !map_get(&prefetch.answers, table_plan->items[i].source->id) ||
             compare_output(start, &prefetch, record, &table_plan->items[i], &start->outputs[i],
                            err);
    catalog_prefetch_free(&prefetch);
    cJSON_Delete(record);
    return ok;
}

/* The table's rows stay where it no longer goes, so it would find them there if it came back. */
static void mark_moved(struct start *start, struct table_state *table_state,
                       const struct output_comparison *output)
{
    const char *why = "the job now sends it to another destination";
    char *left = string_printf(RECORD_LEFT "%s:%s", table_state->id, output->old_destination),
         *entered = string_printf(RECORD_LEFT "%s:%s", table_state->id, output->new_destination);
    log_warning("%s.%s no longer goes to %s. Its rows stay there, and are not kept up to date",
                table_state->db, table_state->name, output->old_destination);
    batch_put_record(start->batch, left, "", cJSON_CreateObject());
    if (map_get(&start->recovery.records, entered)) {
        batch_put_record(start->batch, entered, "", NULL);
        mark(start, table_state, STALE_ROWS, why, "its rows there are of an earlier time");
    } else {
        mark_missing(start, table_state, why, "its earlier rows are not there");
    }
    free(left);
    free(entered);
}

/* A repair deletes the rows that have the values of the route's added columns, which the earlier
 * rows lack. An event sink gets a `t` for their old values too, unless others' rows may have those.
 * Failing that, the copy must overwrite every one of them by its key. */
static void mark_relabelled(struct start *start, const struct planned_table *planned,
                            struct table_state *table_state, const struct output_comparison *output)
{
    const char *why = "its route now adds other columns or values";
    struct repair *repair = &table_state->repair;
    unsigned kinds = output->change == OUTPUT_OTHER_ROWS ? STALE_ROWS : STALE_VALUES;
    bool can_empty = !start->job->sink.type->writes_tables && !planned->shares_destination;
    if (!can_empty && (kinds == STALE_ROWS || !output->has_key))
        return mark(start, table_state, STALE_ROWS | STALE_BY_CHOICE, why,
                    "no repair would find its earlier rows, so remove those yourself");
    if (can_empty && !repair->former_columns)
        repair->former_columns = string_copy(output->old_added);
    if (has_just_begun_copy(start, table_state) && repair->method == REPAIR_REPLACE) {
        struct origin origin = source_emptying(start->source, EMPTIED_TO_RECOPY);
        table_state_empty_former(table_state, &origin, start->batch);
    }
    mark(start, table_state, kinds, why, "its earlier rows lack them");
}

void start_mark_changed(struct start *start, const struct table_plan *table_plan)
{
    for (size_t i = 0; i < start->output_count; i++) {
        const struct output_comparison *output = &start->outputs[i];
        const struct planned_table *planned = &table_plan->items[i];
        struct table_state *table_state =
            map_get(&start->source->registry.tables, planned->source->id);
        if (!table_state) /* the tail has yet to reach the table, so nothing was compared */
            continue;
        if (output->change == OUTPUT_OTHER_DESTINATION)
            mark_moved(start, table_state, output);
        else if (table_state->is_outbox) /* its events stay as they were published */
            continue;
        else if (output->is_relabelled)
            mark_relabelled(start, planned, table_state, output);
        else if (output->change == OUTPUT_OTHER_ROWS)
            mark(start, table_state, STALE_ROWS, "the job now gives it another filter or key",
                 "its earlier rows went by the old one");
        else if (output->change == OUTPUT_OTHER_VALUES)
            mark(start, table_state, STALE_VALUES, "the job now gives it other columns or values",
                 "its earlier rows have the old ones");
    }
}

bool start_replace_changed(struct start *start, const struct table_plan *table_plan,
                           struct error *err)
{
    struct map changed = {0};
    for (size_t i = 0; start->job->sink.type->writes_tables && i < table_plan->count; i++) {
        const char *id = table_plan->items[i].source->id;
        if (table_plan->items[i].loss ||
            (i < start->output_count && start->outputs[i].change != OUTPUT_SAME))
            map_put(&changed, id, map_get(&start->source->registry.tables, id));
    }
    bool ok = repair_begin_at_start(start->capture, &changed, start->batch, err);
    map_free(&changed, NULL);
    return ok;
}

void start_free_outputs(struct start *start)
{
    for (size_t i = 0; i < start->output_count; i++)
        output_comparison_free(&start->outputs[i]);
    free(start->outputs);
}
