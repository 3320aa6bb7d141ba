#include "cdc/capture/outlook.h"

#include "cdc/check/guard_advice.h"
#include "cdc/check/route_advice.h"
#include "cdc/route/secrets.h"
#include "common/base/log.h"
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
static bool define(struct source *source, const struct tracked *tracked, struct table **definition,
                   struct error *err)
{
    *definition = table_retain(tracked->definition);
    return (*definition || catalog_define(source, tracked, definition, err)) &&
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
static bool check_stored_secrets(const struct viewpoint *from, const struct tracked *tracked,
                                 struct error *err)
{
    struct table *stored = tracked->definition, *current = NULL;
    if (!stored || !secrets_need_check(from->job, stored))
        return true;
    bool ok = !has_unknown_inputs(stored) || catalog_define(from->source, tracked, &current, err);
    if (ok && current)
        router_learn_inputs(from->router, current);
    table_release(current);
    return ok && charsets_bind(from->source, stored, err) &&
           router_check_secrets(from->router, stored, err);
}

static bool route(struct router *router, struct prospect *prospect, struct table *source,
                  struct error *err)
{
    const struct shape *shape = router_shape(router, source, err);
    if (!shape)
        return false;
    prospect->source = table_retain(source);
    if (source->column_count) {
        prospect->table = table_retain(shape->to);
        return true;
    }
    prospect->table = table_new(shape->to->db, shape->to->name);
    prospect->table->topic = string_copy(shape->to->topic);
    return true;
}

static bool add_prospect(struct outlook *outlook, const struct viewpoint *from, struct table *name,
                         struct error *err)
{
    const struct job *job = from->job;
    const struct tracked *tracked = map_get(&from->source->roster.tables, name->id);
    bool cares = job->transforms.has_secrets || !job_keeps_shapes(job) ||
                 job_writes_database(job) || job->sink.format == FORMAT_CSV;
    struct prospect prospect = {.is_new = cares && !is_on_record(from->records, name->id)};
    bool defines =
        tracked && (from->defines_all || (cares && (prospect.is_new || outlook->afresh)));
    struct table *definition = NULL;
    bool ok = (!tracked || check_stored_secrets(from, tracked, err)) &&
              (!defines || define(from->source, tracked, &definition, err)) &&
              route(from->router, &prospect, definition ? definition : name, err);
    if (ok)
        *APPEND(outlook->items, outlook->count) = prospect;
    table_release(definition);
    return ok;
}

/* The sink may still have rows of tables that the server no longer lists. */
static void route_unlisted(const struct viewpoint *from)
{
    MAP_EACH(entry, &from->source->roster.tables) {
        const struct tracked *tracked = entry->value;
        if (map_get(from->listing, entry->key) ||
            !routes_find(&from->job->routes, tracked->db, tracked->name,
                         from->source->server.fold_names))
            continue;
        struct table *name = table_new(tracked->db, tracked->name);
        router_shape(from->router, name, &(struct error){0});
        table_release(name);
    }
}

bool outlook_take(struct outlook *outlook, const struct viewpoint *from, struct findings *findings,
                  struct error *err)
{
    MAP_EACH(entry, from->listing) {
        struct table *name = ((const struct listed *)entry->value)->table;
        if (add_prospect(outlook, from, name, err))
            continue;
        if (err->kind == ERROR_TRANSIENT || err->kind == ERROR_CANCELLED)
            return false;
        findings_add(findings, VERDICT_FAIL, name->name, "%s", err->message);
    }
    route_unlisted(from);
    for (size_t i = 0; i < outlook->count; i++) {
        const struct shape *shape = router_shape(from->router, outlook->items[i].source, err);
        outlook->items[i].is_mingled = shape && router_is_mingled(from->router, shape);
    }
    advise_on_routes(outlook, from, findings);
    advise_on_guards(outlook, from, findings);
    return true;
}

void outlook_free(struct outlook *outlook)
{
    for (size_t i = 0; i < outlook->count; i++) {
        table_release(outlook->items[i].table);
        table_release(outlook->items[i].source);
    }
    free(outlook->items);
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
