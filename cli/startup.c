#include "cli/startup.h"

#include "binlog/stream.h"
#include "cdc/base/log.h"
#include "cdc/base/text.h"
#include "cdc/model/records.h"
#include "cli/enrolment.h"
#include "sinks/sinks.h"
#include "snapshot/boundary.h"

struct start {
    const struct job *job;
    struct capture *capture;
    struct source *source;
    struct pipeline *pipeline;
    struct map records, listing;
    cJSON *saved; /* the job's record */
    bool afresh;
    struct batch *batch;
};

static bool open_state(struct start *start, struct error *err)
{
    struct state *state = state_own(start->job->state, err);
    if (!state || !state_load(state, &start->records, err)) {
        state_close(state);
        return false;
    }
    start->pipeline->state = state;
    start->saved = records_parse(&start->records, RECORD_JOB);
    start->pipeline->status = records_status(&start->records);
    return true;
}

/* A new job comes here twice, and another process may have begun the same job in between. */
static bool open_new_state(struct start *start, struct error *err)
{
    return start->pipeline->state ||
           (open_state(start, err) &&
            (!start->saved ||
             error_set(err, ERROR_SETUP, "another tailrace has just used the state directory %s",
                       start->job->state)));
}

/* The settings that decide which events a job gives. */
static cJSON *describe_shape(const struct job *job)
{
    cJSON *shape = cJSON_CreateObject();
    json_put_strings(shape, "tables", &job->source.tables);
    json_put_strings(shape, "exclude", &job->source.exclude);
    cJSON_AddBoolToObject(shape, "zeroDatesAsNull", job->sink.zero_dates == ZERO_DATES_NULL);
    return shape;
}

static cJSON *describe_job(const struct start *start)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "name", start->job->name);
    json_put_string(json, "mode", mode_names[start->job->mode]);
    json_put_string(json, "source", start->source->server.identity);
    cJSON_AddItemToObject(json, "shape", describe_shape(start->job));
    return json;
}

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

static bool decide_afresh(struct start *start, struct error *err)
{
    if (!start->saved || start->job->mode != MODE_SNAPSHOT)
        return true;
    /* Starting afresh rewrites the output, which must never happen to a continuous job's. */
    if (!check_same(start, "mode", mode_names[MODE_SNAPSHOT], err))
        return false;
    cJSON *shape = describe_shape(start->job);
    bool finished = start->pipeline->status.finished_once;
    start->afresh = finished || !cJSON_Compare(shape, json_get(start->saved, "shape"), true);
    cJSON_Delete(shape);
    if (!start->afresh)
        return true;
    log_info("starting afresh, since %s",
             finished ? "the last snapshot finished" : "the settings that shape the data changed");
    MAP_EACH(record, &start->records)
        batch_put_record(start->batch, record->key, "", NULL);
    return true;
}

static bool resume(struct start *start, struct error *err)
{
    const struct job *job = start->job;
    struct source *source = start->source;
    const struct position *position = &source->bookmark.transaction;
    if (!server_check_position(source->control, position, err))
        return err->kind == ERROR_FATAL &&
               error_set(err, ERROR_FATAL,
                         "cannot resume: %s. The changes in between have been purged; start again "
                         "with a new state directory, and keep the binlog for longer",
                         err->message);
    log_info("resuming from the saved position %s%s", position_text(position).text,
             job->source.from ? ", which wins over --from" : "");
    if (job->mode == MODE_INITIAL && text_equal(json_get_string(start->saved, "mode"), "tail"))
        log_warning("this job began in mode tail, so the tables that it follows are not copied");
    return stream_probe(source, &source->bookmark, err) &&
           enrolment_restore(start->capture, &start->records, start->batch, err);
}

static bool begin(struct start *start, struct error *err)
{
    struct source *source = start->source;
    const char *from = start->job->source.from;
    struct bookmark first = {0};
    struct position *position = &first.transaction;
    if (!server_binlog_end(&source->server, source->control, position, err) ||
        (text_equal(from, "earliest") && !server_binlog_start(source->control, position, err)))
        return false;
    bool is_named = from && position_parse(position, from);
    if ((is_named && !server_check_position(source->control, position, err)) ||
        !stream_probe(source, &first, err))
        return is_named && err->kind == ERROR_FATAL &&
               error_set(err, ERROR_SETUP,
                         "--from: %s. Give the start of a transaction, as SHOW BINLOG EVENTS lists "
                         "them, or earliest",
                         err->message);
    if (start->job->mode == MODE_TAIL) {
        source->bookmark = first;
        source_save_bookmark(source, start->batch);
    }
    return true;
}

static bool prepare_source(struct start *start, struct error *err)
{
    struct source *source = start->source;
    if (!check_same(start, "name", start->job->name, err) || !decide_afresh(start, err) ||
        !source_open(source, err) || !check_same(start, "source", source->server.identity, err))
        return false;
    if (!start->afresh)
        source->bookmark = records_bookmark(&start->records);
    bool resumes = source->bookmark.transaction.file[0];
    return (resumes ? resume(start, err) : begin(start, err)) &&
           catalog_list(source, false, &start->listing, err) &&
           enrolment_update(start->capture, &start->listing,
                            resumes ? json_get(start->saved, "shape") : NULL, start->batch, err) &&
           (!capture_has_copying(start->capture) || boundary_check_privileges(source, err));
}

static bool prepare_sink(struct start *start, struct error *err)
{
    cJSON *mark = records_parse(&start->records, RECORD_SINK);
    struct sink_request request = {start->job, start->pipeline->cancel, mark, start->afresh};
    struct sink *sink = start->pipeline->sink = sink_open(&request, err);
    cJSON_Delete(mark);
    if (!sink)
        return false;
    start->capture->sink_keeps_strays = !sink->exactly_once;
    struct table **tables = memory_zeroed(start->listing.count, sizeof(struct table *));
    for (size_t i = 0; i < start->listing.count; i++)
        tables[i] = ((struct listed *)start->listing.entries[i].value)->table;
    bool ok = !sink->ops->prepare || sink->ops->prepare(sink, tables, start->listing.count, err);
    free(tables);
    return ok;
}

static void queue_first_batch(struct start *start)
{
    struct status *status = &start->pipeline->status;
    *status = (struct status){.counts = start->afresh ? (struct counts){0} : status->counts,
                              .scan = start->afresh ? (struct scan_progress){0} : status->scan,
                              .lag_ms = LAG_UNKNOWN};
    start->capture->progress = status->scan;
    start->pipeline->bookmark = start->source->bookmark;
    batch_put_record(start->batch, RECORD_JOB, "", describe_job(start));
    start->batch->activity =
        capture_has_copying(start->capture) ? ACTIVITY_SNAPSHOT : ACTIVITY_STREAMING;
    start->batch->commit_at_once = true;
    queue_push(start->pipeline->queue, start->batch);
}

bool startup(struct capture *capture, struct pipeline *pipeline, struct error *err)
{
    struct start start = {.job = capture->job,
                          .capture = capture,
                          .source = &capture->source,
                          .pipeline = pipeline,
                          .batch = queue_take(pipeline->queue)};
    bool ok = (!state_exists(start.job->state) || open_state(&start, err)) &&
              prepare_source(&start, err) && open_new_state(&start, err) &&
              prepare_sink(&start, err);
    if (ok)
        queue_first_batch(&start);
    else
        queue_recycle(pipeline->queue, start.batch);
    cJSON_Delete(start.saved);
    catalog_list_free(&start.listing);
    map_free(&start.records, free);
    return ok;
}
