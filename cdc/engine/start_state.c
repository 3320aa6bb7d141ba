/* start_state.c: the part of an attempt's start that finds the job's state, and takes it over. */
#include "cdc/capture/source_ops.h"
#include "cdc/capture/start_position.h"
#include "cdc/engine/job_record.h"
#include "cdc/engine/start.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/state/lookup.h"

static bool check_same(const struct start *start, const char *key, const char *now,
                       struct error *err)
{
    const char *saved = json_get_string(start->saved, key);
    return !saved || text_equal(saved, now) ||
           error_set(err, ERROR_OTHER_JOB,
                     "the state in %s belongs to another %s: %s, not %s. Use that %s, or give this "
                     "job its own --state",
                     start->job->state, key, saved, now, key);
}

/* Takes the saved status and position from the records. Call it whenever those have changed. */
static bool read_records(struct start *start, struct error *err)
{
    const struct map *records = &start->recovery.records;
    start->pipeline->sequence = records_sequence(records);
    cJSON_Delete(start->saved);
    start->saved = records_parse(records, RECORD_JOB);
    start->pipeline->status = records_status(records);
    start->pipeline->resume_offset = records_resume_offset(records, RECORD_POSITION, NULL);
    start->session->is_established |= start->saved != NULL;
    /* Starting afresh rewrites the output, which must never happen to a continuous job's. */
    return records_are_of_queries(records) ||
           (check_same(start, "name", start->job->name, err) &&
            (start->job->mode != MODE_SNAPSHOT ||
             check_same(start, "mode", mode_names[MODE_SNAPSHOT], err)));
}

/* Another process may have begun the same job since this one looked. */
bool start_open_new_state(struct start *start, struct error *err)
{
    return start->pipeline->state ||
           (recovery_open(&start->recovery, true, err) &&
            (!map_get(&start->recovery.records, RECORD_JOB) ||
             error_set(err, ERROR_OTHER_JOB,
                       "another tailrace has just used the state directory %s",
                       start->job->state)));
}

static bool check_source(struct start *start, struct error *err)
{
    return start->recovery.requests.move ||
           start_position_check_source(start->capture, &start->recovery.records, err);
}

/* The directory of a cluster's worker says nothing about who owns the state, since jobs are edited
 * while they run elsewhere. But a cluster has one job file for each name, so state that a worker
 * has left in the sink is the job's own. */
static bool check_owner(const struct start *start, struct error *err)
{
    const struct state_recovery *recovery = &start->recovery;
    return (recovery->has_worker && map_get(&recovery->in_sink, RECORD_HOME)) ||
           job_record_check_owner(start->job, &recovery->local, &recovery->in_sink, err);
}

static bool claim_sink(struct start *start, struct error *err)
{
    return recovery_claim_sink(&start->recovery, err) && read_records(start, err) &&
           check_owner(start, err);
}

/* A job that only shares another's name must be refused before it fences that one, and a new one
 * leaves no trace in the sink until it has passed its checks. */
static bool take_over_from_sink(struct start *start, struct error *err)
{
    if (!start_open_new_state(start, err) || !recovery_consult_sink(&start->recovery, err) ||
        !read_records(start, err) || !check_source(start, err) || !check_owner(start, err))
        return false;
    start->has_pending_claim = !start->saved && !start->recovery.in_sink.count;
    return start->has_pending_claim || claim_sink(start, err);
}

bool start_find_state(struct start *start, struct error *err)
{
    /* A worker's directory can be far behind the sink, whose records are checked in their turn. */
    bool may_be_stale = start->recovery.has_worker && !start->pipeline->sink;
    if (!recovery_open(&start->recovery, false, err) || !read_records(start, err))
        return false;
    bool checks_server = !may_be_stale && !start->recovery.requests.move;
    const struct source_ops *ops = start->capture->ops;
    if (ops->connect &&
        !ops->connect(start->capture, checks_server ? &start->recovery.records : NULL, err))
        return false;
    if (sink_holds_state(start->job) && !start->pipeline->sink && !take_over_from_sink(start, err))
        return false;
    if (start->recovery.requests.reset)
        log_info("the job's state has been reset, as asked");
    return !start->pipeline->state || recovery_mirror(&start->recovery, err);
}

bool start_claim_sink(struct start *start, struct error *err)
{
    return !start->has_pending_claim ||
           (claim_sink(start, err) &&
            (!start->saved ||
             error_set(err, ERROR_TRANSIENT, "another tailrace has just begun the job %s",
                       start->job->name)));
}
