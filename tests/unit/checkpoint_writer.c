#include "tests/unit/unit.h"

#include <semaphore.h>
#include <stdlib.h>

#include "cdc/pipeline/checkpoint_writer.h"

/* A sink whose sync takes as long as the test likes. */
struct rig {
    struct sink sink;
    sem_t has_begun, may_end;
    bool is_full;
    struct state *state;
    struct checkpoint saved;
    struct checkpoint_writer *writer;
    char directory[32];
};

static bool slow_sync(struct sink *sink, struct error *err)
{
    struct rig *rig = (struct rig *)sink;
    sem_post(&rig->has_begun);
    sem_wait(&rig->may_end);
    return !rig->is_full || error_set(err, ERROR_FATAL, "the disk is full");
}

static void rig_start(struct rig *rig)
{
    static const struct sink_ops ops = {.sync = slow_sync};
    *rig = (struct rig){.sink.ops = &ops, .directory = "checkpoints.XXXXXX"};
    sem_init(&rig->has_begun, 0, 0);
    sem_init(&rig->may_end, 0, 0);
    assert_non_null(rig->state = state_own(mkdtemp(rig->directory), &(struct error){0}));
    rig->writer = checkpoint_writer_start(rig->state, &rig->sink, NULL, &rig->saved);
}

static bool submit(struct rig *rig, const char *key, uint64_t events, bool waits, struct error *err)
{
    state_put(rig->state, key, "{}");
    return checkpoint_writer_submit(
        rig->writer, &(struct checkpoint){.resume_offset.events_done = events}, waits, err);
}

static size_t records_on_disk(const struct rig *rig)
{
    struct map records = {0};
    struct error err;
    struct state *observed = state_observe(rig->directory, &err);
    assert_true(observed && state_load(observed, &records, &err));
    size_t count = records.count;
    map_free(&records, free);
    state_close(observed);
    return count;
}

static void rig_end(struct rig *rig, size_t records, uint64_t events)
{
    assert_false(checkpoint_writer_saw_request(rig->writer));
    checkpoint_writer_finish(rig->writer);
    assert_int_equal(records_on_disk(rig), records);
    assert_int_equal(rig->saved.resume_offset.events_done, events);
    assert_true(state_delete(rig->state, &(struct error){0}));
}

TEST(a_checkpoint_waits_for_the_sync_and_the_pipeline_does_not)
{
    struct rig rig;
    struct error err;
    rig_start(&rig);
    assert_true(submit(&rig, "first", 1, false, &err));
    sem_wait(&rig.has_begun);
    assert_int_equal(records_on_disk(&rig), 0);
    for (int syncs = 0; syncs < 3; syncs++)
        sem_post(&rig.may_end);
    assert_true(submit(&rig, "second", 2, false, &err) && submit(&rig, "third", 3, true, &err));
    assert_int_equal(records_on_disk(&rig), 3);
    sem_post(&rig.may_end);
    assert_true(submit(&rig, "last", 4, false, &err));
    rig_end(&rig, 4, 4);
}

TEST(nothing_is_saved_after_a_sync_has_failed)
{
    struct rig rig;
    struct error err;
    rig_start(&rig);
    for (int syncs = 0; syncs < 3; syncs++)
        sem_post(&rig.may_end);
    assert_true(submit(&rig, "first", 1, true, &err));
    rig.is_full = true;
    assert_false(submit(&rig, "second", 2, true, &err));
    assert_contains(err.message, "the disk is full");
    rig.is_full = false; /* a later sync can succeed, though the pages are gone */
    assert_false(submit(&rig, "third", 3, true, &err) || checkpoint_writer_check(rig.writer, &err));
    rig_end(&rig, 1, 1);
}
