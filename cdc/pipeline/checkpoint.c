/* checkpoint.c: stages the progress of each batch, and commits a checkpoint.
 *
 * The order of a commit is what makes delivery safe. First the sink flushes, and the dirty records
 * and the held changes are committed. Then a sink that holds the state commits the staged records
 * together with its rows. Last, the checkpoint writer syncs the sink and saves the records in the
 * state directory. The cascade store commits meanwhile, and whichever of the two is the first to
 * save the records waits for it. */
#include <inttypes.h>

#include "cdc/dirty/key_encryption.h"
#include "cdc/pipeline/loop.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/cascade/kv_store.h"
#include "common/config/source_kind.h"
#include "common/model/records.h"

static void stage_resume_offset(struct loop *loop, const struct batch *batch)
{
    if (batch->is_of_deferred) {
        state_put_json(loop->pipeline->state, RECORD_DEFERRED,
                       resume_offset_to_json(&batch->resume_offset, NULL));
        return;
    }
    loop->written.resume_offset = batch->resume_offset;
    gtids_copy(&loop->gtids, &batch->gtids);
    loop->has_new_position = true;
}

void loop_send_alerts(struct loop *loop, struct routed_batch *routed)
{
    for (; routed->alerts; routed->alerts = routed->alerts->next) {
        pipeline_alert(loop->pipeline, cJSON_Parse(routed->alerts->text));
        routed->alerted = routed->alerts->source + 1;
    }
}

static void stage_store_versions(struct loop *loop, const struct batch *batch)
{
    for (size_t i = 0; i < WRITER_COUNT; i++) {
        if (batch->store_versions.of[i] > loop->written.store_versions.of[i]) {
            loop->written.store_versions.of[i] = batch->store_versions.of[i];
            loop->has_new_store_versions = true;
        }
    }
}

static void begin_cascade_commit(struct loop *loop)
{
    if (loop->has_new_store_versions)
        state_put_json(
            loop->pipeline->state, RECORD_CASCADES,
            kv_store_begin_commit(loop->attempt->cascade_store, &loop->written.store_versions));
    loop->has_new_store_versions = false;
}

/* A table whose record is removed is gone from the source. Its rows never come earlier in the same
 * batch, though those of a new table with its name may follow. */
static void note_tables(struct pipeline_attempt *attempt, const struct batch *batch)
{
    for (const struct record *record = batch->records; record; record = record->next) {
        const char *id = text_after(record->key, RECORD_TABLE);
        if (!id)
            continue;
        accounting_note_table(&attempt->quality.accounting, id, !record->value);
        guard_evaluator_note_table(&attempt->quality.evaluator, id, !record->value);
    }
    guard_evaluator_note_time(&attempt->quality.evaluator, batch);
}

bool checkpoint_stage(struct loop *loop, struct routed_batch *routed, struct error *err)
{
    struct pipeline *pipeline = loop->pipeline;
    const struct batch *batch = routed->batch;
    accounting_confirm(&loop->attempt->quality.accounting);
    note_tables(loop->attempt, batch);
    accounting_add_nets(&loop->attempt->quality.accounting, batch);
    if (!freezer_stage(&loop->attempt->freezer, routed, pipeline->sink->is_loading, err))
        return false;
    loop_send_alerts(loop, routed);
    for (const struct record *record = batch->records; record; record = record->next) {
        char *sealed = key_encryption_seal_record(&pipeline->job->transforms, record);
        state_put(pipeline->state, record->key, sealed ? sealed : record->value);
        free(sealed);
        stale_alerts_observe(&loop->attempt->stale_alerts, record, pipeline->dispatcher);
    }
    if (batch->has_resume_offset)
        stage_resume_offset(loop, batch);
    stage_store_versions(loop, batch);
    if (batch->has_resume_offset || batch->count)
        loop->is_between_transactions = batch->has_resume_offset &&
                                        !resume_offset_splits_transaction(&batch->resume_offset) &&
                                        !freezer_is_thawing(&loop->attempt->freezer);
    if (batch->scan.tables_expected)
        loop->written.status.scan = batch->scan;
    loop->written.status.counts = loop->attempt->quality.accounting.counts;
    loop->written.has_applied_requests = true;
    return quality_stage(&loop->attempt->quality, routed, pipeline->sink, err);
}

static bool flush_sink(struct loop *loop, bool closes, struct error *err)
{
    struct pipeline *pipeline = loop->pipeline;
    struct sink *sink = pipeline->sink;
    struct flush flush = {.checkpoint = cJSON_CreateObject(),
                          .is_between_transactions = loop->is_between_transactions};
    cJSON_AddBoolToObject(flush.checkpoint, CHECKPOINT_CLOSED, closes);
    cJSON_AddBoolToObject(flush.checkpoint, CHECKPOINT_HOLDS_STATE,
                          sink->has_state_store && job_source_kind(pipeline->job)->can_resume);
    json_put_u64(flush.checkpoint, CHECKPOINT_SEQUENCE,
                 loop->written.sequence = ++pipeline->sequence);
    bool ok = sink->ops->flush(sink, &flush, err);
    if (ok) {
        MAP_EACH(record, &flush.records)
            state_put(pipeline->state, record->key, record->value);
        state_put_json(pipeline->state, RECORD_SINK, flush.checkpoint);
    } else {
        cJSON_Delete(flush.checkpoint);
    }
    map_free(&flush.records, free);
    return ok;
}

static bool commit_to_sink(struct pipeline *pipeline, struct error *err)
{
    struct map records = {0};
    MAP_EACH(record, state_staged(pipeline->state))
        map_put(&records, record->key, record->value);
    side_replication_add_staged(pipeline->replication, &records);
    bool ok = pipeline->sink->ops->state_store->commit(pipeline->sink, &records, err);
    map_free(&records, NULL);
    if (ok)
        side_replication_confirm(pipeline->replication);
    return ok;
}

bool checkpoint_commit(struct loop *loop, bool closes, bool waits, struct error *err)
{
    struct pipeline *pipeline = loop->pipeline;
    struct sink *sink = pipeline->sink;
    begin_cascade_commit(loop);
    if (!flush_sink(loop, closes, err) ||
        !quality_save(&loop->attempt->quality, sink, pipeline->state, err) ||
        !freezer_save(&loop->attempt->freezer, err))
        return false;
    if (closes) /* the sink has no copied rows that this checkpoint does not know of */
        state_put(pipeline->state, RECORD_SCANNING, NULL);
    loop->written.status.counts = loop->attempt->quality.accounting.counts;
    state_put_json(pipeline->state, RECORD_STATUS, status_to_json(&loop->written.status));
    if (loop->has_new_position)
        state_put_json(pipeline->state, RECORD_POSITION,
                       resume_offset_to_json(&loop->written.resume_offset, &loop->gtids));
    loop->has_new_position = false;
    loop->has_committed = true;
    if (sink->has_state_store && (!kv_store_await_commits(loop->attempt->cascade_store, err) ||
                                  !commit_to_sink(pipeline, err)))
        return false;
    log_debug("checkpoint %" PRIu64 " at %s, with %" PRIu64 " events read", pipeline->sequence,
              loop->written.resume_offset.transaction.file[0]
                  ? position_text(&loop->written.resume_offset.transaction).text
                  : "no position",
              counts_read(&loop->written.status.counts));
    loop->rest_until_ms = clock_steady_ms() + sink->rest_ms;
    return checkpoint_writer_submit(loop->writer, &loop->written, waits, err);
}
