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
    bool is_part; /* of a checkpoint that a later one commits */
};

struct loop {
    struct pipeline *pipeline;
    struct pipeline_attempt *attempt;
    struct checkpoint_writer *writer;
    struct checkpoint written; /* what is staged, which runs ahead of what is committed */
    struct gtids gtids;
    bool has_progress, has_new_position, has_committed, is_closing;
    bool has_new_store_versions;
    bool has_content;        /* the progress to commit is more than a position and a lag */
    bool was_caught_up;      /* the lag was 0 at the last commit */
    bool has_hidden_changes; /* binlog changes are written that readers see only after a commit */
    bool is_between_transactions; /* what is staged ends with a whole source transaction */
    enum commit_hint commit_hint; /* the most urgent since the last commit */
    int64_t commit_due_us, rest_until_ms;
    int64_t open_since_us; /* 0 unless checkpoints wait for the end of a source transaction */
    struct position open_transaction;
    int64_t part_due_us;
    int64_t stop_due_us; /* 0 until a stop is asked for */

    bool has_closed; /* the attempt's last checkpoint has committed */

    /* The tables, by id, that a restart would have to copy from the start. */
    struct map open_copies;
    bool wants_restart;              /* the attempt ends once there are none */
    bool must_restart;               /* it ends now */
    bool has_frozen_while_streaming; /* it ends before the source's next round */
    struct map discarding;    /* the ids of the tables whose holds a postponed thaw will discard */
    struct strings accepting; /* the patterns of the accepts that are postponed */
    bool has_logged_postponement;
    struct routed_batch *unwritten; /* a batch that is routed, and not yet given to the sink */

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

/* Takes a batch through the pipeline, and then recycles it or keeps it in a pending checkpoint. */
bool loop_deliver(struct loop *loop, struct batch *batch, struct error *err);

/* open_transaction.c */

/* Whether checkpoints will have to wait for the end of a source transaction after this batch. */
bool open_transaction_follows(const struct loop *loop, const struct batch *batch);
/* Call it once the batch is written. */
void open_transaction_track(struct loop *loop, const struct batch *batch);
/* Takes the place of a checkpoint while they wait. */
bool open_transaction_continue(struct loop *loop, struct error *err);

/* restart.c */

/* Notes the copies that the batch begins and ends. Call it before the batch is written. */
void restart_track_copies(struct loop *loop, struct routed_batch *routed);
/* Whether the attempt must end before the batch is written. If so, this sets must_restart. */
bool restart_before_batch(struct loop *loop, const struct batch *batch);
/* Deals with new requests, and sets must_restart once the attempt is to end. */
bool restart_poll(struct loop *loop, struct error *err);
/* Carries out the freeze that a guard or a limit has asked for at the change `source` of `tripped`,
 * which is in the list `batches`. Returns false if that is left to the next attempt. */
bool restart_freeze_in_place(struct loop *loop, struct routed_batch *batches,
                             struct routed_batch *tripped, size_t source);

/* intake.c */

/* Takes the next batch. *batch is NULL at the deadline, or with *ended set once the source has no
 * more. */
bool intake_take(struct loop *loop, int64_t deadline_us, struct batch **batch, bool *ended,
                 struct error *err);

/* checkpoint.c */

/* Sends the alerts that guards have raised for the routed batch. */
void loop_send_alerts(struct loop *loop, struct routed_batch *routed);
/* Makes a routed batch's dirty records and its progress part of the next checkpoint. It must have
 * passed loop_enforce_limits. */
bool checkpoint_stage(struct loop *loop, struct routed_batch *routed, struct error *err);
/* Flushes the sink, and commits all that is staged. Unless it `waits`, the state directory follows
 * a little later. */
bool checkpoint_commit(struct loop *loop, bool closes, bool waits, struct error *err);

/* write.c */

/* Writes the routed batch's changes that are not yet written, leaving out the dirty ones. If the
 * sink rejects one, this marks it as dirty and returns early, so that the limits can be checked. */
bool loop_write(struct loop *loop, struct routed_batch *routed, struct error *err);

enum limits {
    LIMITS_MET,
    LIMITS_HELD, /* a table has been frozen in place, so its later changes are not for the sink */
    LIMITS_CUT,  /* the list ends before the offending change, and the attempt must end there */
};

/* Enters a list of routed batches in the row accounting, as far as the error limits and the guards
 * allow. Unless they are met, `err` says why. */
enum limits loop_enforce_limits(struct loop *loop, struct routed_batch *batches, struct error *err);
/* Gives a list of routed batches back to the queue. */
void loop_recycle(struct loop *loop, struct routed_batch *batches);

/* pending_checkpoints.c */

/* Writes the routed batch, and keeps it in the open pending checkpoint, even after a failure. */
bool pending_add(struct loop *loop, struct routed_batch *routed, struct error *err);
/* Offers the open pending checkpoint to the sink. If it `waits`, every pending checkpoint has
 * committed on return. */
bool pending_offer(struct loop *loop, bool waits, struct error *err);
/* Offers it as a part, which is staged once it is answered, but not committed. */
bool pending_offer_part(struct loop *loop, struct error *err);
/* Commits the pending checkpoints that the sink has answered, without waiting for others. */
bool pending_poll(struct loop *loop, struct error *err);
/* Commits all that have been offered, other than a part. */
bool pending_await_whole(struct loop *loop, struct error *err);
void pending_drop(struct loop *loop);
