/* loop.h: what the parts of the pipeline share while it runs. */
#pragma once

#include "cdc/pipeline/checkpoint_writer.h"
#include "cdc/pipeline/pipeline.h"

/* The routed batches of one checkpoint, which wait for a sink that tells only later what it
 * rejects. */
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
    struct checkpoint written; /* as posted, which runs ahead of what is committed */
    struct gtids gtids;
    bool has_progress, has_new_position, has_committed, is_closing;
    bool has_content;             /* the news is more than a position and a lag */
    bool was_caught_up;           /* at the last commit */
    bool has_hidden_changes;      /* from the binlog, which readers see only after a commit */
    bool is_between_transactions; /* what is posted ends with a whole source transaction */
    enum commit_hint commit_hint; /* the most urgent since the last commit */
    int64_t commit_due_us, rest_until_ms;
    int64_t stop_due_us; /* 0 until a stop is asked for */

    bool has_closed;   /* its closing checkpoint has committed */
    bool must_restart; /* a table is no longer frozen */

    struct batch *waiting; /* for room in the hold store */
    bool has_announced_wait;
    uint64_t turns;

    struct pending_checkpoint open;     /* since the last offer */
    struct pending_checkpoint *offered; /* oldest first */
};

/* pipeline.c */

/* Asks for a checkpoint after the batch in hand, unless a more urgent hint has come. */
void loop_hint_commit(struct loop *loop, enum commit_hint hint);
/* Ends a checkpoint. If it `waits`, all that was delivered is durable on return. */
bool loop_commit(struct loop *loop, bool waits, struct error *err);

/* intake.c */

/* *batch is NULL at the deadline, or with *ended set once the source has no more. */
bool intake_take(struct loop *loop, int64_t deadline_us, struct batch **batch, bool *ended,
                 struct error *err);

/* checkpoint.c */

/* Makes a judged routed batch's dirty records and its progress part of the next checkpoint. */
bool checkpoint_stage(struct loop *loop, const struct routed_batch *routed, struct error *err);
/* Commits all that is posted. Unless it `waits`, the state directory follows a little later. */
bool checkpoint_commit(struct loop *loop, bool closes, bool waits, struct error *err);

/* feed.c */

/* Writes the routed batch's sound changes from *next on. If the sink rejects one, that gets its row
 * error, and it returns early. */
bool loop_write(struct loop *loop, struct routed_batch *routed, size_t *next, struct error *err);
/* Enters the routed batch and those that follow it in the row accounting. If a limit is exceeded or
 * a guard trips, it cuts them there, enters what is left, and fails. */
bool loop_enforce_limits(struct loop *loop, struct routed_batch *batches, struct error *err);
/* Returns their batches to the queue. */
void loop_recycle(struct loop *loop, struct routed_batch *batches);

/* parcels.c */

/* Writes the routed batch, and keeps it in the open pending checkpoint, even after a failure. */
bool pending_add(struct loop *loop, struct routed_batch *routed, struct error *err);
/* Ends the open pending checkpoint. If it `waits`, every pending checkpoint has committed on
 * return. */
bool pending_offer(struct loop *loop, bool waits, struct error *err);
/* Commits those that the sink has answered for. */
bool pending_poll(struct loop *loop, struct error *err);
void pending_drop(struct loop *loop);
