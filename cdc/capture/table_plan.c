#include "cdc/capture/table_plan.h"

#include "cdc/capture/guard_advice.h"
#include "cdc/capture/route_advice.h"
#include "cdc/route/secrets.h"
#include "common/base/log.h"
#include "common/base/long_step.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/mysql/charsets.h"
#include "common/state/lookup.h"
#include "common/state/state.h"

static bool is_on_record(const struct map *records, const char *id)
{
    struct buffer key = {0};
    buffer_printf(&key, RECORD_TABLE "%s", id);
    cJSON *json = records_parse(records, buffer_text(&key));
    bool is_captured = json_get_bool(json, "captured");
    cJSON_Delete(json);
    buffer_free(&key);
    return is_captured;
}

/* Leaves *definition NULL if there is none to be had. */
static bool define(struct source *source, const struct catalog_prefetch *prefetch,
                   const struct table_state *table_state, struct table **definition,
                   struct error *err)
{
    *definition = table_retain(table_state->definition);
    return (*definition || catalog_define(source, prefetch, table_state, definition, err)) &&
           (!*definition || charsets_bind(source, *definition, err));
}

static bool has_unknown_inputs(const struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].has_unknown_inputs)
            return true;
    return false;
}

/* Refuses a resumed job at its start, rather than at the table's next change. */
static bool check_stored_secrets(const struct plan_input *from,
                                 const struct catalog_prefetch *prefetch,
                                 const struct table_state *table_state, struct error *err)
{
    struct table *stored = table_state->definition, *current = NULL;
    if (!stored || !secrets_need_check(from->job, stored))
        return true;
    bool ok = !has_unknown_inputs(stored) ||
              catalog_define(from->source, prefetch, table_state, &current, err);
    if (ok && current)
        router_learn_inputs(from->router, current);
    table_release(current);
    return ok && charsets_bind(from->source, stored, err) &&
           router_check_secrets(from->router, stored, err);
}

static bool route(struct router *router, struct planned_table *planned, struct table *source,
                  struct error *err)
{
    const struct shape *shape = router_shape(router, source, err);
    if (!shape)
        return false;
    planned->source = table_retain(source);
    planned->routed = table_retain(shape->to);
    if (source->column_count) {
        planned->table = table_retain(shape->to);
        return true;
    }
    planned->table = table_new(shape->to->db, shape->to->name);
    planned->table->topic = string_copy(shape->to->topic);
    return true;
}

bool table_plan_was_delivered(const struct table_plan *table_plan, const struct map *records,
                              const struct table_state *table_state)
{
    return !table_plan->afresh && table_state_was_delivered(table_state) &&
           (table_state->repair.method || !table_state->sink_is_empty) &&
           is_on_record(records, table_state->id);
}

void planned_table_note_progress(struct planned_table *planned, struct source *source)
{
    const struct table *table = planned->source;
    const struct table_state *table_state = map_get(&source->registry.tables, table->id);
    planned->is_replacing = table_state && table_state->repair.method == REPAIR_REPLACE;
    planned->is_frozen = source_is_frozen(source, table->db, table->name);
}

static bool cares_for_definitions(const struct job *job)
{
    return job->transforms.has_secrets || !job_keeps_shapes(job) || job->sink.type->writes_tables ||
           job->sink.format->is_tabular;
}

static bool is_new(const struct plan_input *from, const char *id)
{
    return cares_for_definitions(from->job) && !is_on_record(from->records, id);
}

/* Takes NULL. */
static bool needs_definition(const struct table_plan *table_plan, const struct plan_input *from,
                             const struct table_state *table_state)
{
    return table_state && (from->defines_all || job_only_appends(from->job) ||
                           (cares_for_definitions(from->job) && table_plan->afresh) ||
                           is_new(from, table_state->id));
}

static bool prefetch_definitions(const struct table_plan *table_plan, const struct plan_input *from,
                                 struct catalog_prefetch *prefetch, struct error *err)
{
    MAP_EACH(entry, from->listing) {
        const struct table_state *table_state = map_get(&from->source->registry.tables, entry->key);
        const struct table *stored = table_state ? table_state->definition : NULL;
        if (stored ? secrets_need_check(from->job, stored) && has_unknown_inputs(stored)
                   : needs_definition(table_plan, from, table_state))
            catalog_prefetch_add(prefetch, table_state);
    }
    return catalog_prefetch_read(prefetch, from->source, err);
}

static bool add_planned_table(struct table_plan *table_plan, const struct plan_input *from,
                              const struct catalog_prefetch *prefetch, struct table *name,
                              struct error *err)
{
    const struct table_state *table_state = map_get(&from->source->registry.tables, name->id);
    struct planned_table planned = {.is_new = is_new(from, name->id)};
    planned.is_delivered =
        table_state && table_plan_was_delivered(table_plan, from->records, table_state);
    bool defines = needs_definition(table_plan, from, table_state);
    struct table *definition = NULL;
    bool ok = (!table_state || check_stored_secrets(from, prefetch, table_state, err)) &&
              (!defines || define(from->source, prefetch, table_state, &definition, err)) &&
              route(from->router, &planned, definition ? definition : name, err);
    if (ok && !definition && table_state && table_state->definition) {
        table_release(planned.routed);
        planned.routed = router_preview(from->router, table_state->definition, err);
    }
    if (ok) {
        planned_table_note_progress(&planned, from->source);
        *APPEND(table_plan->items, table_plan->count) = planned;
        ok = planned.routed != NULL;
    }
    /* A frozen table's definition may be ahead of the sink. */
    if (ok && !planned.is_frozen) {
        router_learn_definition(from->router, name, planned.routed);
    }
    table_release(definition);
    return ok;
}

/* The sink may still have rows of tables that the server no longer lists. */
static void route_unlisted(const struct plan_input *from)
{
    MAP_EACH(entry, &from->source->registry.tables) {
        const struct table_state *table_state = entry->value;
        if (map_get(from->listing, entry->key) ||
            !routes_find(&from->job->routes, table_state->db, table_state->name,
                         from->source->server.fold_names))
            continue;
        struct table *name = table_new(table_state->db, table_state->name);
        router_shape(from->router, name, &(struct error){0});
        struct table *routed =
            table_state->definition && !source_is_frozen(from->source, name->db, name->name)
                ? router_preview(from->router, table_state->definition, &(struct error){0})
                : NULL;
        if (routed)
            router_learn_definition(from->router, name, routed);
        table_release(routed);
        table_release(name);
    }
}

/* A table that was taken out of the job has left its rows among those that it was merged with. */
static void protect_removed(struct table_plan *table_plan, const struct job *job,
                            const struct source *source)
{
    bool fold_case = source->server.fold_names;
    bool has_columns = job->sink.format->truncate_scope != SCOPE_NAME;
    MAP_EACH(entry, &source->registry.removed) {
        struct table *name = ((const struct removed_table *)entry->value)->name;
        const struct route *route = routes_find(&job->routes, name->db, name->name, fold_case);
        struct shape *shape =
            route ? shape_new(job, route, name, fold_case, &(struct error){0}) : NULL;
        for (size_t i = 0; shape && i < table_plan->count; i++) {
            struct planned_table *planned = &table_plan->items[i];
            planned->has_foreign_rows |=
                text_equal(planned->table->id, shape->to->id) &&
                !(has_columns && router_tells_apart(planned->routed, shape->to));
        }
        shape_free(shape);
    }
}

void table_plan_find_merged(struct table_plan *table_plan, const struct job *job,
                            const struct source *source, struct router *router)
{
    for (size_t i = 0; i < table_plan->count; i++) {
        const struct shape *shape =
            router_shape(router, table_plan->items[i].source, &(struct error){0});
        table_plan->items[i].is_merged = shape && router_is_merged(router, shape);
    }
    protect_removed(table_plan, job, source);
}

bool table_plan_take(struct table_plan *table_plan, const struct plan_input *from,
                     struct findings *findings, struct error *err)
{
    struct catalog_prefetch prefetch = {0};
    bool ok = prefetch_definitions(table_plan, from, &prefetch, err);
    struct long_step step = long_step_begin("routing the source's tables", from->listing->count);
    MAP_EACH(entry, from->listing) {
        long_step_next(&step);
        struct table *name = ((const struct listed *)entry->value)->table;
        if (!ok || add_planned_table(table_plan, from, &prefetch, name, err))
            continue;
        if ((ok = err->kind != ERROR_TRANSIENT && err->kind != ERROR_CANCELLED))
            findings_add(findings, VERDICT_FAIL, name->name, "%s", err->message);
    }
    catalog_prefetch_free(&prefetch);
    if (!ok)
        return false;
    route_unlisted(from);
    table_plan_find_merged(table_plan, from->job, from->source, from->router);
    advise_on_routes(table_plan, from, findings);
    advise_on_guards(table_plan, from, findings);
    return true;
}

bool table_plan_add_name(struct table_plan *table_plan, struct router *router,
                         const struct table_state *table_state, struct error *err)
{
    struct table *name = table_new(table_state->db, table_state->name);
    struct planned_table planned = {0};
    bool ok = route(router, &planned, name, err);
    if (ok)
        *APPEND(table_plan->items, table_plan->count) = planned;
    table_release(name);
    return ok;
}

void table_plan_free(struct table_plan *table_plan)
{
    for (size_t i = 0; i < table_plan->count; i++) {
        table_release(table_plan->items[i].table);
        table_release(table_plan->items[i].source);
        table_release(table_plan->items[i].routed);
    }
    free(table_plan->items);
}

bool findings_enforce(const struct findings *findings, struct error *err)
{
    const struct finding *first = NULL;
    for (size_t i = 0; i < findings->count; i++) {
        if (findings->items[i].verdict == VERDICT_WARN)
            log_warning("%s", findings->items[i].message);
        if (findings->items[i].verdict == VERDICT_FAIL && !first)
            first = &findings->items[i];
    }
    size_t others = first ? findings_count(findings, VERDICT_FAIL) - 1 : 0;
    if (others)
        return error_set(err, first->kind, "%s ('tailrace check' lists %zu more)", first->message,
                         others);
    return !first || error_set(err, first->kind, "%s", first->message);
}
