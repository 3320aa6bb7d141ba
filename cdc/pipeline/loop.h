/* loop.h: what the parts of the pipeline share during one call of pipeline_run. */
#pragma once

#include "cdc/pipeline/checkpoint_writer.h"
#include "cdc/pipeline/pipeline.h"

/* The routed batches of one checkpoint, kept until a sink that defers its answers has said which
 * rows it rejects. */
struct pending_checkpoint {
    struct pending_checkpoint *next;
    struct routed_batch *first, *last;
    size_t bytes;
    bool is_closing;
};

struct loop {
    struct pipeline *pipeline;
    struct pipeline_attempt *attempt;
    struct checkpoint_writer *writer;
    struct checkpoint written; /* what is staged, which runs ahead of what is committed */
    struct gtids gtids;
    bool has_progress, has_new_position, has_committed, is_closing;
    bool has_content;        /* the progress to commit is more than a position and a lag */
    bool was_caught_up;      /* the lag was 0 at the last commit */
    bool has_hidden_changes; /* binlog changes are written that readers see only after a commit */
    bool is_between_transactions; /* what is staged ends with a whole source transaction */
    enum commit_hint commit_hint; /* the most urgent since the last commit */
    int64_t commit_due_us, rest_until_ms;
    int64_t stop_due_us; /* 0 until a stop is asked for */

    bool has_closed;   /* the attempt's last checkpoint has committed */
    bool must_restart; /* a table is no longer frozen */

    struct batch *waiting; /* a batch that waits for room in the hold store; or NULL */
    bool has_announced_wait;
    uint64_t turns;

    struct pending_checkpoint open;     /* what has been written since the last offer */
    struct pending_checkpoint *offered; /* those that await the sink's answer, oldest first */
};

/* pipeline.c */

/* Asks for a checkpoint after the batch in hand, unless a more urgent hint has come. */
void loop_hint_commit(struct loop *loop, enum commit_hint hint);
/* Starts a checkpoint of all that has been written. If it `waits`, that is durable on return. */
bool loop_commit(struct loop *loop, bool waits, struct error *err);

/* intake.c */

/* Takes the next batch. *batch is NULL at the deadline, or with *ended set once the source has no
 * more. */
bool intake_take(struct loop *loop, int64_t deadline_us, struct batch **batch, bool *ended,
                 struct error *err);

/* checkpoint.c */

/* Makes a routed batch's dirty records and its progress part of the next checkpoint. It must have
 * passed loop_enforce_limits. */
bool checkpoint_stage(struct loop *loop, const struct routed_batch *routed, struct error *err);
/* Flushes the sink, and commits all that is staged. Unless it `waits`, the state directory follows
 * a little later. */
bool checkpoint_commit(struct loop *loop, bool closes, bool waits, struct error *err);

/* write.c */

/* Writes the routed batch's changes from *next on, leaving out the dirty ones. If the sink rejects
 * one, this marks it as dirty and returns early, so that the limits can be checked. */
bool loop_write(struct loop *loop, struct routed_batch *routed, size_t *next, struct error *err);
/* Enters a list of routed batches in the row accounting. If a limit is exceeded or a guard trips,
 * it cuts the list before the offending change, enters what is left, and fails. */
bool loop_enforce_limits(struct loop *loop, struct routed_batch *batches, struct error *err);
/* Gives a list of routed batches back to the queue. */
void loop_recycle(struct loop *loop, struct routed_batch *batches);

/* pending_checkpoints.c */

/* Writes the routed batch, and keeps it in the open pending checkpoint, even after a failure. */
bool pending_add(struct loop *loop, struct routed_batch *routed, struct error *err);
/* Offers the open pending checkpoint to the sink. If it `waits`, every pending checkpoint has
 * committed on return. */
bool pending_offer(struct loop *loop, bool waits, struct error *err);
/* Commits the pending checkpoints that the sink has answered, without waiting for others. */
bool pending_poll(struct loop *loop, struct error *err);
void pending_drop(struct loop *loop);
