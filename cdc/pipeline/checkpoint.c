/* checkpoint.c: gathers progress, and commits it. */
#include <inttypes.h>

#include "cdc/dirty/secrecy.h"
#include "cdc/pipeline/run.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/model/records.h"

static void post_bookmark(struct run *run, const struct batch *batch)
{
    if (batch->is_of_parked) {
        state_put_json(run->pipeline->state, RECORD_PARKED,
                       bookmark_to_json(&batch->bookmark, NULL));
        return;
    }
    run->written.bookmark = batch->bookmark;
    gtids_copy(&run->gtids, &batch->gtids);
    run->has_moved = true;
}

bool run_post(struct run *run, const struct lot *lot, struct error *err)
{
    struct pipeline *pipeline = run->pipeline;
    const struct batch *batch = lot->batch;
    books_confirm(&pipeline->quality.books);
    if (!freezer_post(&pipeline->freezer, lot, pipeline->sink->is_loading, err))
        return false;
    for (const struct notice *notice = lot->notices; notice; notice = notice->next)
        pipeline_alert(pipeline, cJSON_Parse(notice->text));
    for (const struct record *record = batch->records; record; record = record->next) {
        char *sealed = secrecy_seal_record(&pipeline->job->transforms, record);
        state_put(pipeline->state, record->key, sealed ? sealed : record->value);
        free(sealed);
    }
    if (batch->has_bookmark)
        post_bookmark(run, batch);
    if (batch->has_bookmark || batch->count)
        pipeline->sink->is_between_transactions =
            batch->has_bookmark && !batch->bookmark.events_done &&
            !batch->bookmark.event_rows_done && !pools_have_thawing_hold(&pipeline->freezer.pools);
    if (batch->scan.tables_expected)
        run->written.status.scan = batch->scan;
    run->written.status.counts = pipeline->quality.books.counts;
    run->written.is_underway = true;
    return quality_post(&pipeline->quality, lot, pipeline->sink, err);
}

static bool flush(struct run *run, bool closes, struct error *err)
{
    struct pipeline *pipeline = run->pipeline;
    struct sink *sink = pipeline->sink;
    cJSON *mark = cJSON_CreateObject();
    cJSON_AddBoolToObject(mark, MARK_CLOSED, closes);
    cJSON_AddBoolToObject(mark, MARK_HOLDS_STATE,
                          sink->ops->commit && !job_has_queries(pipeline->job));
    json_put_u64(mark, MARK_SEQUENCE, run->written.sequence = ++pipeline->sequence);
    if (!sink->ops->flush(sink, mark, err)) {
        cJSON_Delete(mark);
        return false;
    }
    MAP_EACH(record, &sink->records)
        state_put(pipeline->state, record->key, record->value);
    map_free(&sink->records, free);
    state_put_json(pipeline->state, RECORD_SINK, mark);
    return true;
}

static bool commit_to_sink(struct pipeline *pipeline, struct error *err)
{
    struct map records = {0};
    MAP_EACH(record, state_staged(pipeline->state))
        map_put(&records, record->key, record->value);
    luggage_pack(pipeline->luggage, &records);
    bool ok = pipeline->sink->ops->commit(pipeline->sink, &records, err);
    map_free(&records, NULL);
    if (ok)
        luggage_confirm(pipeline->luggage);
    return ok;
}

bool run_checkpoint(struct run *run, bool closes, bool waits, struct error *err)
{
    struct pipeline *pipeline = run->pipeline;
    struct sink *sink = pipeline->sink;
    if (!flush(run, closes, err) || !quality_save(&pipeline->quality, pipeline->state, err) ||
        !freezer_save(&pipeline->freezer, err))
        return false;
    if (closes) /* every row written is accounted for */
        state_put(pipeline->state, RECORD_SCANNING, NULL);
    run->written.status.counts = pipeline->quality.books.counts;
    state_put_json(pipeline->state, RECORD_STATUS, status_to_json(&run->written.status));
    if (run->has_moved)
        state_put_json(pipeline->state, RECORD_POSITION,
                       bookmark_to_json(&run->written.bookmark, &run->gtids));
    run->has_moved = false;
    run->has_committed = true;
    if (sink->ops->commit && !commit_to_sink(pipeline, err))
        return false;
    log_debug("checkpoint %" PRIu64 " at %s, with %" PRIu64 " events read", pipeline->sequence,
              run->written.bookmark.transaction.file[0]
                  ? position_text(&run->written.bookmark.transaction).text
                  : "no position",
              counts_read(&run->written.status.counts));
    run->rested_ms = clock_steady_ms() + sink->rest_ms;
    return saver_submit(run->saver, &run->written, waits, err);
}
