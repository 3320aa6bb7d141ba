/* start_source.c: decides whether a job resumes or starts afresh, and readies its source. */
#include "cdc/capture/start_position.h"
#include "cdc/capture/table_sync.h"
#include "cdc/engine/job_record.h"
#include "cdc/engine/start.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/mysql/catalog.h"
#include "common/state/lookup.h"
#include "snapshot/queries.h"

static void forget_records(struct start *start)
{
    MAP_EACH(record, &start->recovery.records)
        batch_put_record(start->batch, record->key, "", NULL);
}

static void decide_afresh(struct start *start)
{
    start->afresh = start->saved && (job_has_queries(start->job) ||
                                     records_are_of_queries(&start->recovery.records));
    if (start->afresh)
        return forget_records(start);
    if (!start->saved || start->job->mode != MODE_SNAPSHOT)
        return;
    const struct requests *requests = &start->recovery.requests;
    bool is_over = start->pipeline->status.finished_once && !requests->resnapshot.count;
    bool mends = requests->mending_count || map_get(&start->recovery.records, RECORD_REPLAYING) ||
                 freezing_has_work(start) || start->session->has_finished;
    bool finished = is_over && !mends;
    start->afresh = finished || !job_record_has_same_shape(start->saved, start->job);
    start->capture->only_mends = is_over && !start->afresh;
    postponement_decide(start);
    if (!start->afresh)
        return;
    log_info("starting afresh, since %s", start->resumes_load ? "no table is frozen now"
                                          : finished          ? "the last snapshot finished"
                                                     : "the settings that shape the data changed");
    if (start->recovery.requests.move)
        log_warning("so the request to move its position is void");
    forget_records(start);
}

/* A request that cannot be met must not end a running job, or keep one from starting for good. So
 * it is dropped, and a running job starts its attempt again. Returns false. */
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
    start->has_dropped_request = true;
    return false;
}

/* The old position may be long gone, and the other tables are to be left as they are. */
static bool reopen_finished(struct start *start, struct error *err)
{
    if (!table_sync_restore(start->capture, &start->recovery.records, start->batch, err))
        return false;
    MAP_EACH(entry, &start->source->registry.tables)
        if (!table_sync_names(start->source, &start->recovery.requests.resnapshot, entry->value))
            table_state_mark_stale(entry->value, "it is as of an earlier snapshot",
                                   "only others are copied now", start->batch);
    return start_position_begin(start->capture, start->batch, err);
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
    if (start->recovery.requests.move)
        return start_position_move(start->capture, &start->recovery.records,
                                   start->recovery.requests.move, start->batch, err) ||
               start_refuse(start, REQUEST_MOVE, err);
    const char *changed = job_record_find_changed_delivery(start->saved, job);
    if (changed)
        log_warning("the job's %s changed, which affects only the changes from here on. To apply "
                    "that to a table's other rows, run: tailrace resnapshot",
                    changed);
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

/* *resumes says whether the patterns of the last run still count. */
static bool take_place(struct start *start, bool *resumes, struct error *err)
{
    bool lacks_binlog = json_get_bool(start->saved, "blind");
    *resumes = false;
    if (start->afresh || (!lacks_binlog && !start->pipeline->resume_offset.transaction.file[0]))
        return start_position_begin(start->capture, start->batch, err);
    if (start->job->mode == MODE_SNAPSHOT && start->pipeline->status.finished_once)
        return reopen_finished(start, err);
    *resumes = true;
    return lacks_binlog ? resume_without_binlog(start, err) : resume(start, err);
}

bool start_prepare_source(struct start *start, struct error *err)
{
    struct capture *capture = start->capture;
    const struct strings *asked = &start->recovery.requests.resnapshot;
    bool resumes;
    decide_afresh(start);
    capture->progress = start->afresh ? (struct scan_progress){0} : start->pipeline->status.scan;
    if (job_has_queries(start->job))
        return queries_describe(start->job, start->source, &start->listing, err);
    if (capture->only_mends)
        return table_sync_restore(capture, &start->recovery.records, start->batch, err) &&
               catalog_list(start->source, false, &start->listing, err);
    if (!take_place(start, &resumes, err) ||
        !catalog_list(start->source, false, &start->listing, err) ||
        !table_sync_update(capture, &start->listing,
                           resumes ? json_get(start->saved, "shape") : NULL, start->batch, err))
        return false;
    if (start->has_gap || asked->count)
        table_sync_recopy(capture, start->has_gap ? NULL : asked, &start->listing, start->batch);
    return !capture_has_copying(capture) || locking_choose(&capture->locking, start->source, err) ||
           (asked->count && start_refuse(start, REQUEST_RESNAPSHOT, err));
}
