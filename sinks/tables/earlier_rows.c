#include "sinks/tables/earlier_rows.h"

#include "common/base/text.h"
#include "common/model/records.h"
#include "common/model/selection.h"
#include "common/model/staleness.h"
#include "sinks/tables/added_columns.h"

const char *earlier_rows_protection(const struct job *job, const struct planned_table *planned,
                                    bool fold_case)
{
    if (planned->is_frozen)
        return "it is frozen";
    if (job->sink.on_truncate != TRUNCATE_EMIT)
        return "sink.onTruncate is not emit";
    if (!job_repairs(job) ||
        patterns_match(&job->repair.except, planned->source->db, planned->source->name, fold_case))
        return "its repair is manual";
    if (planned->has_disputed_rows)
        return "it was guarded, frozen or stale at a reset, or the source server is now another";
    return planned->has_foreign_rows
               ? "the job cannot tell that all its rows are its own. To have "
                 "them removed from now on, run 'tailrace resnapshot --tables'"
               : NULL;
}

static bool has_guard(const struct job *job, const struct table *source, bool must_freeze,
                      bool fold_case)
{
    for (size_t i = 0; i < job->guards.count; i++)
        if ((!must_freeze || job->guards.items[i].action == GUARD_FREEZE) &&
            patterns_match(&job->guards.items[i].tables, source->db, source->name, fold_case))
            return true;
    return false;
}

/* A guarded table is left to a repair, whose `t` the guards see. */
const char *earlier_rows_protection_if_gone(const struct job *job,
                                            const struct planned_table *planned, bool fold_case)
{
    return has_guard(job, planned->source, false, fold_case)
               ? "a guard has to judge that first"
               : earlier_rows_protection(job, planned, fold_case);
}

bool earlier_rows_have_heir(const struct table_plan *table_plan,
                            const struct planned_table *planned)
{
    cJSON *scope = scope_to_json(planned->routed);
    bool answer = false;
    for (size_t i = 0; !answer && i < table_plan->count; i++) {
        const struct planned_table *other = &table_plan->items[i];
        if (other->is_gone || !text_equal(other->routed->id, planned->routed->id))
            continue;
        cJSON *other_scope = scope_to_json(other->routed);
        answer = cJSON_Compare(scope, other_scope, true);
        cJSON_Delete(other_scope);
    }
    cJSON_Delete(scope);
    return answer;
}

bool earlier_rows_are_guarded(const struct job *job, const struct table *source, bool fold_case)
{
    return has_guard(job, source, true, fold_case);
}

void kept_tables_find(struct kept_tables *kept, const struct map *records)
{
    MAP_EACH(record, records) {
        const char *id = text_after(record->key, RECORD_HOLD);
        if (id)
            map_put(&kept->undecided, id, kept);
        id = text_after(record->key, RECORD_TABLE);
        id = id ? id : text_after(record->key, RECORD_REMOVED);
        cJSON *json = id ? cJSON_Parse(record->value) : NULL;
        struct repair repair = {0};
        repair_from_json(&repair, json, json_get_string(json, "stale") != NULL);
        if (repair.keeps_history || json_get_bool(json, "keepsHistory"))
            map_put(&kept->histories, id, kept);
        if (repair.pending & (STALE_INHERITED | STALE_BY_CHOICE) ||
            json_get_bool(json, "inherited"))
            map_put(&kept->undecided, id, kept);
        repair_free(&repair);
        cJSON_Delete(json);
    }
}

void kept_tables_free(struct kept_tables *kept)
{
    map_free(&kept->histories, NULL);
    map_free(&kept->undecided, NULL);
}
