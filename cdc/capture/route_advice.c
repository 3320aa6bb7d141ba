#include "cdc/capture/route_advice.h"

#include "common/base/text.h"
#include "common/model/records.h"
#include "common/state/lookup.h"

static bool key_has(const struct table *table, const char *name)
{
    const struct column *column = table_find_column(table, name);
    return column && table_key_has(table, (size_t)(column - table->columns));
}

static bool key_is_unique(const struct planned_table *planned)
{
    const struct table *source = planned->source;
    for (size_t i = 0; i < source->index_count; i++) {
        const struct index *index = &source->indexes[i];
        bool is_within = index_can_be_key(index, source);
        for (size_t part = 0; is_within && part < index->part_count; part++)
            is_within = key_has(planned->table, index->parts[part].column);
        if (is_within)
            return true;
    }
    return false;
}

static bool key_tells_shards_apart(const struct planned_table *planned, const struct route *route)
{
    bool has_varying = false;
    MAP_EACH(added, &route->add_columns) {
        if (template_varies(added->value) && key_has(planned->table, added->key))
            return true;
        has_varying |= template_varies(added->value);
    }
    return !has_varying || !planned->table->is_shared;
}

static void advise_on_key(const struct planned_table *planned, const struct route *route,
                          size_t number, struct findings *findings)
{
    if (!route->has_key || !planned->table->key_count)
        return;
    if (!key_is_unique(planned))
        findings_add(findings, VERDICT_WARN, "routes",
                     "routes[%zu].key has no unique NOT NULL index of %s.%s in it, so rows that "
                     "share a key replace each other, and a NULL is no key. Add its primary key",
                     number, planned->source->db, planned->source->name);
    else if (!key_tells_shards_apart(planned, route))
        findings_add(
            findings, VERDICT_WARN, "routes",
            "routes[%zu].key lacks the added column that tells the merged tables apart, so "
            "their rows replace each other unless their keys always differ. Add it",
            number);
}

/* The first that matches no captured table, or NULL. */
static const char *find_idle(const struct strings *patterns, const struct plan_input *from)
{
    for (size_t i = 0; i < patterns->count; i++) {
        bool is_used = false;
        MAP_EACH(entry, from->listing) {
            const struct table *table = ((const struct listed *)entry->value)->table;
            is_used = is_used || pattern_matches(patterns->items[i], table->db, table->name,
                                                 from->source->server.fold_names);
        }
        if (!is_used)
            return patterns->items[i];
    }
    return NULL;
}

/* A mask that is misspelt, or whose table has been renamed unseen, would let out what was to be
 * kept back. Only a tail knows that a table has merely been dropped. */
static void advise_on_patterns(const struct plan_input *from, struct findings *findings)
{
    const struct transforms *transforms = &from->job->transforms;
    const struct table_limits *limits = &from->job->error_limit.own;
    cJSON *saved = records_parse(from->records, RECORD_JOB);
    bool may_leak =
        registry_count_unfinished(&from->source->registry) ||
        !text_equal(json_get_string(json_get(saved, "shape"), "transforms"), transforms->text);
    cJSON_Delete(saved);
    const char *idle;
    for (size_t i = 0; i < transforms->count; i++)
        if ((idle = find_idle(&transforms->items[i].tables, from)))
            findings_add(
                findings,
                may_leak && transforms->items[i].action == ACTION_MASK ? VERDICT_FAIL
                                                                       : VERDICT_WARN,
                "transforms",
                "in transforms[%zu], '%s' applies to no captured table. Mend it, or take it out", i,
                idle);
    for (size_t i = 0; i < limits->count; i++)
        if ((idle = find_idle(&limits->items[i].tables, from)))
            findings_add(findings, VERDICT_WARN, "errorLimit",
                         "in errorLimit.tables[%zu], '%s' applies to no captured table. Mend it, "
                         "or take it out",
                         i, idle);
}

static void advise_on_rewritten_key(const struct planned_table *planned,
                                    const struct plan_input *from, struct findings *findings)
{
    const struct transforms *transforms = &from->job->transforms;
    const struct table *source = planned->source;
    for (size_t i = 0; i < transforms->count; i++) {
        const struct transform *transform = &transforms->items[i];
        if (transform->action <= ACTION_REPLACE && key_has(planned->table, transform->column) &&
            patterns_match(&transform->tables, source->db, source->name,
                           from->source->server.fold_names))
            findings_add(findings, VERDICT_WARN, "transforms",
                         "transforms[%zu] changes the key of %s.%s, so rows replace each other if "
                         "it gives them the same. A digest never does",
                         i, source->db, source->name);
    }
}

void advise_on_routes(const struct table_plan *table_plan, const struct plan_input *from,
                      struct findings *findings)
{
    const struct routes *routes = &from->job->routes;
    bool *is_used = memory_zeroed(routes->count, sizeof *is_used);
    for (size_t i = 0; i < table_plan->count; i++) {
        const struct table *source = table_plan->items[i].source;
        const struct route *route =
            routes_find(routes, source->db, source->name, from->source->server.fold_names);
        advise_on_rewritten_key(&table_plan->items[i], from, findings);
        if (!route)
            continue;
        is_used[route - routes->items] = true;
        advise_on_key(&table_plan->items[i], route, (size_t)(route - routes->items), findings);
    }
    for (size_t i = 0; i < routes->count && table_plan->count == from->listing->count; i++)
        if (!is_used[i])
            findings_add(findings, VERDICT_WARN, "routes",
                         "routes[%zu] applies to no table: none that is captured matches it, or an "
                         "earlier route does. Check its patterns",
                         i);
    free(is_used);
    advise_on_patterns(from, findings);
}
