/* start_source.c: makes the start plan, and readies the source as that says. */
#include "cdc/capture/repair.h"
#include "cdc/capture/source_ops.h"
#include "cdc/capture/start_position.h"
#include "cdc/capture/table_sync.h"
#include "cdc/engine/job_record.h"
#include "cdc/engine/start.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "common/model/records.h"

static struct start_plan make_plan(const struct start *start)
{
    const struct sink *sink = start->pipeline->sink;
    return start_plan_make(&(struct start_input){
        .job = start->job,
        .records = &start->recovery.records,
        .requests = &start->recovery.requests,
        .pools = &start->attempt->freezer.pools,
        .thaw_wants_rows = start->context.thaw_wants_rows,
        .has_finished = start->session->has_finished,
        .load_was_refused = start->session->load_was_refused,
        .sink_has_lost_load = start->session->load_was_lost || (sink && sink->has_lost_writes)});
}

static void record_postponement(struct start *start)
{
    const struct table *frozen = start->plan.frozen_table;
    if (frozen)
        log_warning(
            "no table is loaded until %s.%s is thawed, since the load would replace its rows",
            frozen->db, frozen->name);
    start->attempt->freezer.awaits_load = frozen != NULL;
    if (start->plan.postponement != POSTPONEMENT_NONE)
        batch_put_record(start->batch, RECORD_POSTPONED, "", frozen ? cJSON_CreateObject() : NULL);
}

static void drop_saved_state(struct start *start)
{
    if (start->plan.afresh_reason) {
        log_info("starting afresh, since %s", start->plan.afresh_reason);
        if (start->recovery.requests.move)
            log_warning("so the request to move its position is void");
    }
    MAP_EACH(record, &start->recovery.records)
        batch_put_record(start->batch, record->key, "", NULL);
}

bool start_refuse(struct start *start, enum request_kind kind, struct error *err)
{
    if (err->kind != ERROR_SETUP)
        return false;
    error_wrap(err,
               kind == REQUEST_MOVE ? "the job has not been moved" : "no table is copied again");
    const struct map *records = &start->recovery.records;
    if (!requests_drop(kind, records, start->pipeline->state, err) ||
        (kind == REQUEST_RESNAPSHOT &&
         !requests_drop(REQUEST_RECOPY, records, start->pipeline->state, err)) ||
        !start->session->has_started)
        return false;
    log_error("%s", err->message);
    start->wants_restart = true;
    return false;
}

/* A finished load copies some tables again as of a new position, since the old one may be long
 * gone. The other tables are left as they are, and marked stale. */
static bool reopen_finished(struct start *start, struct error *err)
{
    if (!table_sync_restore(start->capture, &start->recovery.records, start->batch, err))
        return false;
    MAP_EACH(entry, &start->source->registry.tables)
        if (!table_sync_names(start->source, &start->recovery.requests.resnapshot, entry->value))
            table_state_mark_stale(entry->value, STALE_ROWS | STALE_BY_CHOICE,
                                   "it is as of an earlier snapshot", "only others are copied now",
                                   start->batch);
    return start_position_begin(start->capture, start->batch, err);
}

/* Applies the requests to accept tables that came before a move, or else those after it. The first
 * kind must not accept what the move then skips. */
static void accept_tables(struct start *start, bool before_move)
{
    const struct requests *requests = &start->recovery.requests;
    size_t first = before_move ? 0 : requests->accept_before_move;
    size_t end = before_move ? requests->accept_before_move : requests->accept.count;
    if (first < end)
        repair_accept(start->capture, &start->source->registry,
                      &(struct strings){requests->accept.items + first, end - first}, start->batch);
}

static bool resume(struct start *start, struct error *err)
{
    const struct job *job = start->job;
    struct source *source = start->source;
    bool was_tail = text_equal(json_get_string(start->saved, "mode"), "tail");
    if (!table_sync_restore(start->capture, &start->recovery.records, start->batch, err))
        return false;
    if (job->mode == MODE_TAIL && !was_tail && registry_count_unfinished(&source->registry))
        return error_set(err, ERROR_SETUP,
                         "the snapshot in %s is unfinished, so mode tail would leave rows out. Use "
                         "mode initial, or give this job its own --state",
                         job->state);
    if (job->mode == MODE_INITIAL && was_tail)
        log_warning("this job began in mode tail, so the tables that it follows are not copied");
    accept_tables(start, true);
    if (start->plan.kind == START_MOVE)
        return start_position_move(start->capture, &start->recovery.records,
                                   start->recovery.requests.move, start->batch, err) ||
               start_refuse(start, REQUEST_MOVE, err);
    if (!job_record_has_same_form(start->saved, job))
        log_warning(
            "the job's sink.format changed, which affects only the changes from here on. To apply "
            "that to a table's other rows, run: tailrace resnapshot");
    log_info("resuming from the saved position %s%s",
             position_text(&start->pipeline->resume_offset.transaction).text,
             job->source.from ? ", which wins over --from" : "");
    return start_position_resume(start->capture, &start->recovery.records, start->batch,
                                 &start->has_gap, err) &&
           (!source->overlap.rows || job_record_has_same_shape(start->saved, start->job) ||
            error_set(err, ERROR_SETUP,
                      "the job is going on within a transaction from another server, whose rows "
                      "are counted by the old patterns. Run it with those first"));
}

static bool resume_without_binlog(struct start *start, struct error *err)
{
    start->source->lacks_binlog = true;
    if (start->job->mode != MODE_SNAPSHOT)
        return error_set(err, ERROR_OTHER_JOB,
                         "the snapshot in %s was made without the binlog, so nothing can follow on "
                         "from it. Give this job its own --state",
                         start->job->state);
    log_warning("resuming without the binlog, so the rest is copied as of a later instant");
    return table_sync_restore(start->capture, &start->recovery.records, start->batch, err);
}

static bool take_position(struct start *start, struct error *err)
{
    struct capture *capture = start->capture;
    switch (start->plan.kind) {
    case START_RESUME:
    case START_MOVE:
        return resume(start, err);
    case START_RESUME_WITHOUT_BINLOG:
        return resume_without_binlog(start, err);
    case START_RECOPY:
        return reopen_finished(start, err);
    case START_REQUESTS_ONLY: /* the job's record is written anew, and must go on saying so */
        start->source->lacks_binlog = json_get_bool(start->saved, "blind");
        return table_sync_restore(capture, &start->recovery.records, start->batch, err);
    case START_AFRESH:
        drop_saved_state(start);
        break;
    case START_NEW:
        break;
    }
    return !capture->ops->begin || capture->ops->begin(capture, start->batch, err);
}

/* Settles which tables are captured and which are to be copied, and under what lock. */
static bool choose_tables(struct start *start, struct error *err)
{
    struct capture *capture = start->capture;
    const struct strings *asked = &start->recovery.requests.resnapshot;
    enum start_kind kind = start->plan.kind;
    bool resumes =
        kind == START_RESUME || kind == START_MOVE || kind == START_RESUME_WITHOUT_BINLOG;
    if (!table_sync_update(capture, &start->listing,
                           resumes ? json_get(start->saved, "shape") : NULL, start->batch, err))
        return false;
    if (start->has_gap || asked->count)
        table_sync_recopy(capture, start->has_gap ? NULL : asked, &start->listing, start->batch);
    return !capture_has_copying(capture) || locking_choose(&capture->locking, start->source, err) ||
           (asked->count && start_refuse(start, REQUEST_RESNAPSHOT, err));
}

/* Without a binlog that would have the DROP, only the listing says that a table is gone. */
static bool check_unlisted(struct start *start, struct error *err)
{
    return !job_source_kind(start->job)->mirrors_tables ||
           (start->job->mode != MODE_SNAPSHOT && !start->has_gap) ||
           table_sync_check_unlisted(start->source, &start->recovery.records, &start->listing, err);
}

bool start_prepare_source(struct start *start, struct error *err)
{
    struct capture *capture = start->capture;
    start->plan = make_plan(start);
    bool copies_nothing = start->plan.kind == START_REQUESTS_ONLY;
    start->session->load_was_refused = start->session->load_was_lost = false;
    start->session->has_finished |= copies_nothing;
    start->earlier_loads =
        job_record_earlier_loads(start->saved, start->job, start_is_afresh(start));
    record_postponement(start);
    if (!start_is_afresh(start))
        capture->progress = start->pipeline->status.scan;
    if (!take_position(start, err))
        return false;
    accept_tables(start, false);
    return capture->ops->list(capture, &start->listing, err) && check_unlisted(start, err) &&
           (copies_nothing || !job_source_kind(start->job)->mirrors_tables ||
            choose_tables(start, err));
}
