#include "tests/unit/fake_job.h"

#include <unistd.h>

#include "common/base/log.h"
#include "common/base/thread.h"
#include "common/model/records.h"
#include "common/state/lookup.h"
#include "tests/unit/fixtures.h"
#include "tests/unit/unit.h"

#define BINLOG "binlog.000001"

static void ignore_line(void *context, enum log_level level, const char *text)
{
    (void)context, (void)level, (void)text;
}

static void observe(void *observer, const struct status *status,
                    const struct resume_offset *resume_offset)
{
    (void)resume_offset;
    struct fake_job *fake = observer;
    if (fake->stops_at_error && status->last_error.message[0])
        cancel_request(fake->stop);
}

static void start_process(struct fake_job *fake)
{
    fake->stop = cancel_new(NULL);
    fake->pipeline = (struct pipeline){
        .job = &fake->job,
        .state = state_own(fake->job.state, &fake->err),
        .dispatcher = dispatcher_start(&fake->job, &fake->environment, fake->stop),
        .observe = observe,
        .observer = fake};
    assert_non_null(fake->pipeline.state);
}

static void end_process(struct fake_job *fake)
{
    pipeline_close_sink(&fake->pipeline);
    dispatcher_finish(fake->pipeline.dispatcher);
    cancel_free(fake->stop);
}

void fake_job_init(struct fake_job *fake, enum fake_kind kind)
{
    *fake = (struct fake_job){.orders = fixture_table("orders", "id BIGINT PRIMARY KEY"),
                              .audit = fixture_table("audit", "id BIGINT PRIMARY KEY")};
    log_divert(ignore_line, NULL);
    job_init(&fake->job);
    string_replace(&fake->job.name, "fake");
    /* A simulation syncs thousands of times, which costs nothing in memory. */
    string_replace(&fake->job.state, access("/dev/shm", W_OK) == 0 ? "/dev/shm/tailrace-unit.XXXXXX"
                                                                   : "pipeline.XXXXXX");
    assert_non_null(mkdtemp(fake->job.state));
    fake->job.until_caught_up = true;
    limit_resolve(&fake->job.error_limit.common);
    fake_sink_init(&fake->sink, kind);
    start_process(fake);
}

void fake_job_free(struct fake_job *fake)
{
    end_process(fake);
    assert_true(state_delete(fake->pipeline.state, &fake->err));
    fake_sink_free(&fake->sink);
    job_free(&fake->job);
    log_divert(NULL, NULL);
}

void fake_job_restart_process(struct fake_job *fake)
{
    end_process(fake);
    state_close(fake->pipeline.state);
    start_process(fake);
}

void fake_job_load(struct fake_job *fake, struct map *records)
{
    if (fake->sink.kind == FAKE_PLAIN)
        assert_true(state_load(fake->pipeline.state, records, &(struct error){0}));
    MAP_EACH(record, &fake->sink.records)
        map_put(records, record->key, string_copy(record->value));
}

int64_t fake_job_saved_position(struct fake_job *fake)
{
    struct map records = {0};
    fake_job_load(fake, &records);
    uint64_t offset = records_resume_offset(&records, RECORD_POSITION, NULL).transaction.offset;
    map_free(&records, free);
    return (int64_t)offset;
}

struct status fake_job_saved_status(struct fake_job *fake)
{
    struct map records = {0};
    fake_job_load(fake, &records);
    struct status status = records_status(&records);
    map_free(&records, free);
    return status;
}

static bool count_one(void *count, const struct dirty *dirty, struct error *err)
{
    (void)dirty, (void)err;
    ++*(size_t *)count;
    return true;
}

size_t fake_job_count_dirty_records(struct fake_job *fake)
{
    struct map records = {0};
    struct error err;
    size_t count = 0;
    fake_job_load(fake, &records);
    struct dirty_store *store = dirty_store_open(fake->job.state, records_sequence(&records), &err);
    assert_true(store &&
                dirty_store_each(store, &(struct dirty_filter){.statuses = DIRTY_OUTSTANDING_SET},
                                 false, count_one, &count, &err));
    dirty_store_close(store);
    map_free(&records, free);
    return count;
}

static void queue_barrier(struct fake_job *fake, enum barrier barrier, enum activity activity)
{
    struct batch *batch = batch_new();
    batch->barrier = barrier;
    batch->activity = activity;
    queue_push(fake->attempt.queue, batch);
}

void fake_job_begin(struct fake_job *fake)
{
    struct pipeline *pipeline = &fake->pipeline;
    struct pipeline_attempt *attempt = &fake->attempt;
    struct map records = {0};
    fake_job_load(fake, &records);
    pipeline->sequence = records_sequence(&records);
    pipeline->status = records_status(&records);
    pipeline->status.last_error = (struct error){0};
    pipeline->resume_offset = records_resume_offset(&records, RECORD_POSITION, NULL);
    fake->queued = (int64_t)pipeline->resume_offset.transaction.offset;
    cJSON *checkpoint = records_parse(&records, RECORD_SINK);
    if (!pipeline->sink)
        pipeline->sink = fake_sink_open(&fake->sink, checkpoint);
    cJSON_Delete(checkpoint);

    pipeline_attempt_init(attempt, pipeline, fake->stop);
    attempt->router = router_new(&fake->job, false);
    assert_true(freezer_open(&attempt->freezer, &records, false, &fake->err) &&
                pipeline_attempt_open_quality(attempt, &records, false, false, &fake->err) &&
                quality_apply_requests(&attempt->quality, &(struct requests){0}, &fake->err));
    map_free(&records, free);
    queue_barrier(fake, BARRIER_ATTEMPT_START,
                  pipeline->sink->is_loading ? ACTIVITY_SNAPSHOT : ACTIVITY_STREAMING);
}

static void apply(struct fake_job *fake, struct freeze_request request)
{
    struct freeze_context context = {.pools = &fake->attempt.freezer.pools,
                                     .registry = &(struct table_registry){0},
                                     .tasks = &(struct strings){0}};
    assert_true(freeze_request_apply(&request, &context, &fake->err));
    freeze_context_free(&context);
    freeze_request_free(&request);
}

void fake_job_freeze(struct fake_job *fake)
{
    static const char cause[] =
        "{\"message\": \"as asked\", \"names\": [{\"db\": \"d\", \"name\": \"audit\"}]}";
    if (!fake->attempt.freezer.pools.count)
        apply(fake, (struct freeze_request){.verb = VERB_FREEZE, .cause = cJSON_Parse(cause)});
}

void fake_job_thaw(struct fake_job *fake)
{
    if (pools_count_at(&fake->attempt.freezer.pools, POOL_FROZEN))
        apply(fake, (struct freeze_request){.verb = VERB_THAW, .how = THAW_DELIVER});
    if (freezer_is_thawing(&fake->attempt.freezer))
        queue_barrier(fake, BARRIER_THAW_START, ACTIVITY_UNCHANGED);
}

static void set_resume_offset(struct batch *batch, int64_t events)
{
    position_set(&batch->resume_offset.transaction, BINLOG, strlen(BINLOG), (uint64_t)events);
    batch->has_resume_offset = true;
}

static void rewind_to(struct batch *batch, const struct change *next)
{
    set_resume_offset(batch, next->after[0].integer - 1);
}

struct batch *fake_job_queue(struct fake_job *fake, size_t count)
{
    static const struct rewind_point rewind_point = {.rewind = rewind_to};
    struct batch *batch = batch_new();
    for (size_t i = 0; i < count; i++) {
        int64_t event = ++fake->queued;
        struct table *table = is_audit_event(event) ? fake->audit : fake->orders;
        struct origin origin = {
            .file = BINLOG, .offset = (uint64_t)event, .rewind_point = &rewind_point};
        struct value *row = batch_new_row(batch, table);
        *row = (struct value){.integer = event};
        batch_add(batch, (struct change){table, batch_begin_run(batch, table, &origin),
                                         .after = row, .op = OP_INSERT});
    }
    set_resume_offset(batch, fake->queued);
    queue_push(fake->attempt.queue, batch);
    return batch;
}

void fake_job_queue_copied_row(struct fake_job *fake, bool is_last)
{
    struct table *table = fixture_table("keyless", "id BIGINT");
    struct table_state table_state = {table->db, table->name, table->id, .is_captured = true,
                                      .copied.unplaced = !is_last};
    struct batch *batch = batch_new();
    fixture_add(batch, table, is_last ? "r 101" : "r 100");
    table_state_save(&table_state, batch);
    queue_push(fake->attempt.queue, batch);
}

static void *close_when_cancelled(void *argument)
{
    enum { MOST_MS = 30000 };
    struct fake_job *fake = argument;
    fake->was_cancelled = !cancel_sleep(fake->attempt.cancel, MOST_MS, &(struct error){0});
    queue_close(fake->attempt.queue);
    return NULL;
}

struct pipeline_result fake_job_run(struct fake_job *fake)
{
    pthread_t source;
    bool stays_open = fake->stays_open;
    freezer_fix_frozen_tables(&fake->attempt.freezer);
    if (stays_open)
        thread_start(&source, close_when_cancelled, fake);
    else
        queue_close(fake->attempt.queue);
    struct pipeline_result result = pipeline_run(&fake->attempt, &fake->err);
    if (stays_open)
        pthread_join(source, NULL);
    if (!fake->pipeline.is_settled)
        pipeline_close_sink(&fake->pipeline);
    pipeline_attempt_free(&fake->attempt);
    return result;
}
