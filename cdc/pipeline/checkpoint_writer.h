/* checkpoint_writer.h: makes checkpoints durable on a thread of its own, so that no event waits for
 * the disk.
 *
 * Invariant: records reach the state directory in order, and only after the sink has synced what
 * was written before them. While the checkpoint writer runs, no other thread uses its
 * connection to the state. */
#pragma once

#include "common/model/position.h"
#include "common/model/sink.h"
#include "common/state/state.h"
#include "common/state/status.h"

/* The job's progress as of one checkpoint. */
struct checkpoint {
    struct status status;
    struct resume_offset resume_offset;
    struct store_versions store_versions;
    uint64_t sequence;
    bool has_applied_requests; /* those that the attempt began with, so any other request is new */
};

struct checkpoint_writer;
struct kv_store;

/* Keeps *saved at the last durable checkpoint; read it after checkpoint_writer_finish. The cascade
 * store, which may be NULL, is told of each. */
struct checkpoint_writer *checkpoint_writer_start(struct state *state, struct sink *sink,
                                                  struct kv_store *cascade_store,
                                                  struct checkpoint *saved);

/* Takes the state's staged records over. Waits until they are saved if `waits` is set, and
 * otherwise only while the disk is a whole checkpoint behind. Checkpoints that come in quick
 * succession are saved as one. */
bool checkpoint_writer_submit(struct checkpoint_writer *writer, const struct checkpoint *reached,
                              bool waits, struct error *err);

/* Fails once a save has failed. Calling it also shows other processes that the job is alive. */
bool checkpoint_writer_check(struct checkpoint_writer *writer, struct error *err);

/* The writer looks for requests to the job five times a second. This says whether it has found one
 * since the last call. */
bool checkpoint_writer_saw_request(struct checkpoint_writer *writer);

/* Saves what is left, and frees the checkpoint writer. */
void checkpoint_writer_finish(struct checkpoint_writer *writer);
