#include "cdc/engine/start_plan.h"

#include "cdc/engine/job_record.h"
#include "common/config/source_kind.h"
#include "common/model/records.h"
#include "common/state/lookup.h"
#include "common/state/status.h"

static bool lacks_key(const struct map *records, const struct table *table)
{
    char *key = string_printf(RECORD_DEFINITION "%s", table->id);
    cJSON *json = records_parse(records, key);
    struct table *definition = json ? table_from_json(table->db, table->name, json) : NULL;
    bool lacks = definition && !definition->key_count;
    table_release(definition);
    cJSON_Delete(json);
    free(key);
    return lacks;
}

bool load_would_empty(const struct job *job, const struct map *records, const struct table *table)
{
    const struct sink_settings *sink = &job->sink;
    return job->mode == MODE_SNAPSHOT && job->sink.type->writes_tables &&
           records_status(records).finished_once &&
           (sink->pre_sql.count || sink->publish == PUBLISH_ATOMIC ||
            (sink->write_mode != WRITE_INSERT && lacks_key(records, table)));
}

/* Returns a frozen table that the next load would empty, or NULL. */
static const struct table *find_blocking_table(const struct start_input *input)
{
    MAP_EACH(entry, &input->pools->holds) {
        const struct hold *hold = entry->value;
        if (!hold->thaw && load_would_empty(input->job, input->records, hold->table))
            return hold->table;
    }
    return NULL;
}

static bool is_load_wanted(const struct start_input *input)
{
    const struct pools *pools = input->pools;
    for (size_t i = 0; i < pools->count; i++)
        if (pools->items[i]->stage == POOL_THAWING && !pools->items[i]->is_abandoned)
            return true;
    return input->thaw_wants_rows;
}

/* Whether a job whose load has finished has something to do other than the next load. */
static bool has_other_work(const struct start_input *input)
{
    return input->has_finished || input->requests->dirty_request_count ||
           map_get(input->records, RECORD_REPLAYING) || input->requests->freeze_requests.count ||
           pools_count_at(input->pools, POOL_THAWING);
}

static enum start_kind choose_resumption(const struct start_input *input, const cJSON *saved)
{
    bool lacks_binlog = json_get_bool(saved, "blind");
    if (!lacks_binlog &&
        !records_resume_offset(input->records, RECORD_POSITION, NULL).transaction.file[0])
        return START_NEW;
    if (input->job->mode == MODE_SNAPSHOT && records_status(input->records).finished_once)
        return START_RECOPY;
    if (lacks_binlog)
        return START_RESUME_WITHOUT_BINLOG;
    return input->requests->move ? START_MOVE : START_RESUME;
}

static struct start_plan plan_snapshot_job(const struct start_input *input, const cJSON *saved)
{
    bool is_finished =
        records_status(input->records).finished_once && !input->requests->resnapshot.count;
    const char *reason = NULL;
    if (is_finished && !has_other_work(input))
        reason = "the last snapshot finished";
    else if (input->sink_has_lost_load)
        reason = "the sink has lost a part of the last load";
    else if (!job_record_has_same_shape(saved, input->job))
        reason = "the settings that shape the data changed";

    bool was_postponed = map_get(input->records, RECORD_POSTPONED) != NULL;
    bool is_load_due = reason || was_postponed || input->load_was_refused;
    const struct table *frozen = is_load_due ? find_blocking_table(input) : NULL;
    if (frozen)
        return (struct start_plan){START_REQUESTS_ONLY, .postponement = POSTPONEMENT_IN_FORCE,
                                   .frozen_table = frozen};
    if (was_postponed && is_load_wanted(input))
        return (struct start_plan){START_AFRESH, "no table is frozen now",
                                   .postponement = POSTPONEMENT_LIFTED};
    enum start_kind kind = reason        ? START_AFRESH
                           : is_finished ? START_REQUESTS_ONLY
                                         : choose_resumption(input, saved);
    return (struct start_plan){
        kind, reason, .postponement = was_postponed ? POSTPONEMENT_LAPSED : POSTPONEMENT_NONE};
}

struct start_plan start_plan_make(const struct start_input *input)
{
    const struct job *job = input->job;
    cJSON *saved = records_parse(input->records, RECORD_JOB);
    struct start_plan plan = {0};
    if (!job_source_kind(job)->can_resume || records_are_of_queries(input->records))
        plan.kind = saved ? START_AFRESH : START_NEW;
    else if (saved && job->mode == MODE_SNAPSHOT)
        plan = plan_snapshot_job(input, saved);
    else
        plan.kind = choose_resumption(input, saved);
    plan.begins_load = job->mode != MODE_TAIL && (!saved || plan.kind == START_AFRESH);
    cJSON_Delete(saved);
    return plan;
}
