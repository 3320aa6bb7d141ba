#include "cdc/engine/startup.h"

#include "cdc/capture/destinations.h"
#include "cdc/capture/repair.h"
#include "cdc/capture/table_plan.h"
#include "cdc/engine/job_record.h"
#include "cdc/engine/start.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/number.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/mysql/catalog.h"
#include "sinks/sinks.h"

/* Routes are completed as part of an attempt, so that a target that is down is waited for. */
static bool resolve_names(struct session *session, struct error *err)
{
    if (!session->has_resolved_names)
        session->has_resolved_names = sink_complete_routes(session->job, session->stop, err);
    return session->has_resolved_names;
}

static bool validate(struct start *start, struct table_plan *table_plan, struct error *err)
{
    struct pipeline *pipeline = start->pipeline;
    struct findings findings = {0};
    start->attempt->router = router_new(start->job, start->source->server.fold_names);
    struct plan_input from = {start->job,
                              start->source,
                              start->attempt->router,
                              &start->listing,
                              &start->recovery.records,
                              false};
    bool ok = table_plan_take(table_plan, &from, &findings, err);
    if (ok)
        sink_validate(pipeline->sink, table_plan, start->source, false, &findings);
    ok = ok && findings_enforce(&findings, err);
    findings_free(&findings);
    return ok;
}

static bool is_recopied(const struct start *start, const struct table *table)
{
    return start->has_gap || patterns_match(&start->recovery.requests.resnapshot, table->db,
                                            table->name, start->source->selection.fold_case);
}

/* Lets an event sink be given the `t` of a merged table if the first batch empties all of them.
 * A frozen table's `t` would come only at its thaw, after the other tables' new rows. */
static bool empty_jointly(struct start *start, const struct table_plan *table_plan,
                          const struct planned_table *merged)
{
    if (start->job->sink.type->writes_tables)
        return false;
    for (size_t i = 0; i < table_plan->count; i++) {
        const struct planned_table *other = &table_plan->items[i];
        if (text_equal(other->table->id, merged->table->id) &&
            (!is_recopied(start, other->source) || other->has_foreign_rows ||
             map_get(&start->attempt->freezer.pools.holds, other->source->id)))
            return false;
    }
    for (size_t i = 0; i < start->batch->count; i++)
        if (text_equal(start->batch->changes[i].table->id, merged->source->id))
            ((struct origin *)start->batch->changes[i].origin)->is_joint = true;
    return true;
}

/* Checks that the tables which are to be copied again can first be emptied in the sink. */
static bool check_emptying(struct start *start, const struct table_plan *table_plan,
                           struct error *err)
{
    bool skips = start->job->sink.on_truncate == TRUNCATE_SKIP;
    for (size_t i = 0; !start_is_afresh(start) && i < table_plan->count; i++) {
        const struct planned_table *planned = &table_plan->items[i];
        const struct table *table = planned->source;
        if (!is_recopied(start, table) || job_has_outbox(start->job, planned->table))
            continue;
        if (skips)
            log_warning("sink.onTruncate is skip, so the sink keeps any rows of %s.%s that the "
                        "source no longer has",
                        table->db, table->name);
        else if (planned->is_merged && !empty_jointly(start, table_plan, planned) &&
                 !start->has_gap)
            return router_refuse_emptying(table, planned->table, ERROR_SETUP, err);
    }
    return true;
}

/* A sink that does not hold the state is opened as the start plan says, so what it has lost can
 * only change the next attempt's plan. */
static bool check_load(struct start *start, struct error *err)
{
    if (!start->pipeline->sink->has_lost_writes || start->pipeline->sink->has_state_store ||
        start_is_afresh(start))
        return true;
    pipeline_close_sink(start->pipeline);
    start->wants_restart = start->session->load_was_lost = true;
    return error_set(err, ERROR_TRANSIENT, "the sink has lost a part of the load");
}

static bool consult_sink(struct start *start, struct table_plan *table_plan, struct error *err)
{
    start->recovery.request.afresh = table_plan->afresh = start_is_afresh(start);
    table_plan->begins_load = start->plan.begins_load;
    return (start->pipeline->sink || recovery_open_sink(&start->recovery, err)) &&
           validate(start, table_plan, err) && check_load(start, err) &&
           (check_emptying(start, table_plan, err) ||
            start_refuse(start, REQUEST_RESNAPSHOT, err)) &&
           start_plan_unlisted(start, table_plan, err) &&
           start_compare_outputs(start, table_plan, err) &&
           start_plan_reload(start, table_plan, err) && start_claim_sink(start, err) &&
           start_find_lost(start, table_plan, err);
}

/* Since the plan was made, a guard may have frozen more tables, and a thaw may have ended a copy.
 */
static void update_plan(const struct start *start, struct table_plan *table_plan)
{
    const struct map *tables = &start->source->registry.tables;
    size_t omitted = 0;
    MAP_EACH(entry, tables)
        omitted += ((const struct table_state *)entry->value)->repair.method == REPAIR_REPLACE;
    for (size_t i = 0; i < table_plan->count; i++) {
        struct planned_table *planned = &table_plan->items[i];
        planned_table_note_progress(planned, start->source);
        omitted -= planned->is_replacing;
    }
    table_plan->omits_replacement = omitted > 0;
}

/* This is the last step, since preparing the sink may empty its tables. */
static bool prepare_sink(struct start *start, struct table_plan *table_plan, struct error *err)
{
    struct sink *sink = start->pipeline->sink;
    update_plan(start, table_plan);
    if (!sink_prepare(sink, table_plan, err))
        return false;
    start->capture->sink_keeps_uncommitted = !sink->exactly_once;
    if (!start->job->sink.type->writes_tables)
        destinations_judge(start->job, table_plan);
    start_mark_changed(start, table_plan);
    start_reload(start, table_plan);
    repair_prepare(start->capture, table_plan);
    return start_replace_changed(start, table_plan, err);
}

static bool prepare_quality(struct start *start, struct error *err)
{
    struct quality *quality = &start->attempt->quality;
    if (!pipeline_attempt_open_quality(start->attempt, &start->recovery.records,
                                       start->source->server.fold_names, start_is_afresh(start),
                                       err) ||
        !quality_apply_requests(quality, &start->recovery.requests, err))
        return false;
    uint64_t count = quality->accounting.replaying;
    if ((start->capture->replays = count > 0))
        log_info("replaying %s dirty record%s", group_digits(count).text, count == 1 ? "" : "s");
    if (count || map_get(&start->recovery.records, RECORD_REPLAYING))
        batch_put_record(start->batch, RECORD_REPLAYING, "", count ? cJSON_CreateObject() : NULL);
    return true;
}

static void queue_first_batch(struct start *start)
{
    struct status *status = &start->pipeline->status;
    if (start_is_afresh(start)) {
        *status = (struct status){0};
        start->pipeline->resume_offset = (struct resume_offset){0};
    }
    *status = (struct status){.finished_once = start->plan.kind == START_REQUESTS_ONLY,
                              .counts = status->counts,
                              .scan = start->capture->progress,
                              .lag_ms = LAG_UNKNOWN,
                              .position_ms = status->position_ms};
    if (!start->source->lacks_binlog)
        status->retention = source_begin_watch(start->source);
    cJSON *record = job_record_new(start->job, start->source);
    job_record_put_earlier_loads(record, start->earlier_loads);
    batch_put_record(start->batch, RECORD_JOB, "", record);
    requests_settle(&start->recovery.requests, start->batch);
    /* The tasks of a thawed pool rerun once the job streams, which must follow any repair. */
    bool copies = capture_has_copying(start->capture) || repair_is_coming(start->capture);
    start->batch->activity = copies ? ACTIVITY_SNAPSHOT : ACTIVITY_STREAMING;
    if (copies)
        start->capture->activity = ACTIVITY_SNAPSHOT;
    start->batch->barrier = BARRIER_ATTEMPT_START;
    queue_push(start->attempt->queue, start->batch);
}

enum startup_result startup(struct session *session, struct pipeline_attempt *attempt,
                            struct capture *capture, struct error *err)
{
    struct pipeline *pipeline = &session->pipeline;
    struct start start = {.job = session->job,
                          .session = session,
                          .capture = capture,
                          .source = &capture->source,
                          .pipeline = pipeline,
                          .attempt = attempt,
                          .recovery = {.pipeline = pipeline,
                                       .has_worker = session->has_worker,
                                       .request = {.job = session->job,
                                                   .cancel = session->stop,
                                                   .ownership = &session->ownership,
                                                   .is_away = &pipeline->gauges.sink_is_away}},
                          .batch = queue_take(attempt->queue)};
    struct table_plan table_plan = {0};
    bool ok = start_find_state(&start, err) && resolve_names(session, err) &&
              freezing_begin(&start, err) && start_prepare_source(&start, err) &&
              start_open_new_state(&start, err) && start_open_cascade_store(&start, err) &&
              consult_sink(&start, &table_plan, err) && prepare_quality(&start, err) &&
              freezing_finish(&start, err) && prepare_sink(&start, &table_plan, err);
    start_free_outputs(&start);
    table_plan_free(&table_plan);
    if (ok)
        queue_first_batch(&start);
    else
        queue_recycle(attempt->queue, start.batch);
    cJSON_Delete(start.saved);
    catalog_list_free(&start.listing);
    freeze_context_free(&start.context);
    recovery_free(&start.recovery);
    return ok ? STARTUP_READY : start.wants_restart ? STARTUP_RESTART : STARTUP_FAILED;
}
