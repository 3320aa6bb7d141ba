#include "cdc/engine/reset.h"

#include <stdlib.h>

#include "cdc/engine/job_record.h"
#include "cdc/import/job_input.h"
#include "cdc/pools/pools.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/config/login.h"
#include "common/config/url.h"
#include "common/model/records.h"
#include "common/mysql/client.h"
#include "common/state/lookup.h"
#include "common/state/state_view.h"
#include "sinks/sinks.h"

/* The command needs only the name and the sink of a job file. The other settings tell whose state
 * the sink has, so they are read only if it has some that the directory does not mirror. */
static bool check_owner(const struct reset_request *reset, const struct map *in_directory,
                        const struct map *in_sink, struct error *err)
{
    const struct job *job = reset->job;
    if (!reset->file || job->sink.takes_over || !map_get(in_sink, RECORD_JOB) ||
        text_equal(map_get(in_directory, RECORD_JOB), map_get(in_sink, RECORD_JOB)))
        return job_record_check_owner(job, in_directory, in_sink, err);
    struct job whole;
    job_init(&whole);
    bool ok = ((job_load(reset->file, reset->overrides, &whole, err) && job_resolve(&whole, err)) ||
               error_wrap(err, "cannot tell whether the state in the sink is this job's, and only "
                               "--take-over would reset it regardless")) &&
              job_record_check_owner(&whole, in_directory, in_sink, err);
    job_free(&whole);
    return ok;
}

static bool empty_sink(const struct reset_request *reset, const struct map *in_directory,
                       const cJSON *checkpoint, struct error *err)
{
    const struct job *job = reset->job;
    struct ownership ownership = ownership_new(0);
    struct sink_request request = {.job = job,
                                   .cancel = cancel_new(NULL),
                                   .ownership = &ownership,
                                   .checkpoint = checkpoint,
                                   .is_reset = true};
    struct sink *sink = sink_open(&request, err);
    struct map held = {0}, removals = {0};
    bool ok = sink && sink->ops->state_store->recall(sink, &held, err) &&
              check_owner(reset, in_directory, &held, err);
    if (ok && held.count && (ok = sink->ops->state_store->claim(sink, &held, err))) {
        records_compare(&held, &(struct map){0}, &removals);
        ok = sink_commit_now(sink, &removals, err);
    }
    if (sink)
        sink->ops->close(sink);
    map_free(&removals, NULL);
    map_free(&held, free);
    cancel_free(request.cancel);
    return ok;
}

/* The directory knows the job's name, and its sink too unless that needs credentials. */
static bool complete_job(struct job *job, const struct map *records, const cJSON *checkpoint,
                         struct error *err)
{
    cJSON *saved = records_parse(records, RECORD_JOB);
    if (json_get_string(saved, "name"))
        string_replace(&job->name, json_get_string(saved, "name"));
    cJSON_Delete(saved);
    if (!setting_given(job, "sink.url") && json_get_string(checkpoint, CHECKPOINT_OPEN_URL))
        string_replace(&job->sink.url, json_get_string(checkpoint, CHECKPOINT_OPEN_URL));
    if (!url_read_sink(&job->sink, err))
        return false;
    if (job->sink.type->enable_state)
        job->sink.type->enable_state(job);
    return !job->sink.type->writes_tables || login_resolve(job, &job->sink.endpoint, err);
}

static void warn_of_pools(const struct map *records)
{
    struct pools pools = {0};
    if (pools_load(&pools, records, &(struct error){0}) &&
        (pools.holds.count || pools_count_at(&pools, POOL_FROZEN)))
        log_warning("the job had frozen pools. Their held changes are dropped, and you have to "
                    "resume their tasks yourself");
    pools_free(&pools);
}

/* Takes the view's state over. If there is one, this process must own it. */
static bool forget(const struct reset_request *reset, struct state_view *state_view,
                   struct error *err)
{
    struct job *job = reset->job;
    cJSON *checkpoint = records_parse(&state_view->records, RECORD_SINK);
    bool ok = complete_job(job, &state_view->records, checkpoint, err) &&
              (!sink_holds_state(job) || empty_sink(reset, &state_view->records, checkpoint, err));
    bool is_out_of_reach =
        json_get_bool(checkpoint, CHECKPOINT_HOLDS_STATE) && !sink_holds_state(job);
    cJSON_Delete(checkpoint);
    if (ok && is_out_of_reach) {
        log_warning("the sink holds the state, and only the job's own settings reach it. Give the "
                    "job file to reset it at once");
        return state_view_queue(state_view, REQUEST_RESET, &(struct strings){0}, err);
    }
    if (ok && state_view->state) {
        warn_of_pools(&state_view->records);
        ok = state_delete(state_view->state, err);
        state_view->state = NULL;
    } else if (ok && !sink_holds_state(job)) {
        log_info("there is no state in %s", job->state);
        return true;
    }
    if (ok)
        log_info("the state of the job %s is forgotten; its events stay where they are", job->name);
    return ok;
}

static bool forget_or_queue(const struct reset_request *reset, struct state_view *state_view,
                            struct error *err)
{
    const struct job *job = reset->job;
    if (!state_exists(job->state))
        return forget(reset, state_view, err);
    if (!state_view_open(state_view, job->state, err))
        return false;
    if (state_is_in_use(state_view->state))
        return state_view_queue(state_view, REQUEST_RESET, &(struct strings){0}, err);
    state_view_close(state_view);
    return (state_view->state = state_own(job->state, err)) &&
           state_load(state_view->state, &state_view->records, err) &&
           forget(reset, state_view, err);
}

bool reset_job(const struct reset_request *reset, struct error *err)
{
    struct state_view state_view = {0};
    client_library_start();
    bool ok = forget_or_queue(reset, &state_view, err);
    state_view_close(&state_view);
    client_library_end();
    return ok;
}
