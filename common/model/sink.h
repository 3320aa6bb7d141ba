/* sink.h: what the pipeline needs of an open destination.
 *
 * A sink must write, flush and close. The pipeline writes batches, and at each checkpoint asks for
 * a flush, after which it saves its position; retries and error limits are the pipeline's too. A
 * sink may add hooks, and two optional interfaces that it declares in `struct sink`: a state store,
 * if it commits the job's state together with the rows, and deferred answers, if it learns only
 * later which rows the destination rejects.
 *
 * One thread makes every call but sync and settle. After an error other than a dirty one, only
 * those two and close are called. */
#pragma once

#include "common/base/findings.h"
#include "common/base/map.h"
#include "common/model/batch.h"

/* Members of the checkpoint record, the JSON that each checkpoint saves about its sink. */
#define CHECKPOINT_SEQUENCE "sequence"      /* the checkpoint's number */
#define CHECKPOINT_CLOSED "closed"          /* it ended a run, and nothing was written after it */
#define CHECKPOINT_HOLDS_STATE "holdsState" /* the sink has committed it, too */
#define CHECKPOINT_OPEN_URL "openUrl" /* the sink's URL, if nothing else is needed to reach it */

/* Whether a checkpoint should follow at once, in rising order of urgency. */
enum commit_hint { HINT_NONE, HINT_COMMIT, HINT_COMMIT_AND_WAIT };

/* A table that the job is about to deliver. */
struct planned_table {
    struct table *table; /* as routed; without columns unless the sink needs them now */
    struct table *source;
    bool is_new;       /* to this job */
    bool is_merged;    /* nothing tells its rows from another table's */
    bool is_delivered; /* the job's state says that the sink may have rows of it */
    const char *loss;  /* set by find_lost: why the sink lacks those rows, as a literal; or NULL */
    /* A sink sets this, in validate or prepare, if it cannot tell this job's rows from others. The
     * job then deletes none of them unasked. */
    bool has_foreign_rows;
    bool has_disputed_rows; /* those may well be its own, from before a reset */
    bool has_moved;         /* an edit of the job sends it to another destination than before */

    /* An event sink sets these in prepare. */
    const char *destination; /* its topic or file; NULL if all tables go to one place */
    bool destination_is_new; /* that has just been made */
    bool has_other_writers;  /* something other than this job writes there */
    bool cannot_be_emptied;  /* no event would have its readers drop the table's rows */
    /* A `t` without added columns would reach other rows too; see cdc/capture/destinations.h. */
    bool shares_destination;

    /* The definition that the sink last had rows of, as routed. If that is not known, it has only
     * the columns that a route adds. */
    struct table *routed;
    bool is_replacing; /* a copy that began with a `t` has yet to end */
    bool is_frozen;
    bool keeps_history;      /* the user has accepted that the rows of earlier loads stay */
    bool is_gone;            /* the last load had it, and the source no longer does */
    bool keeps_earlier_load; /* set by a database in prepare: this load is to delete none of that */
    /* These qualify a loss: the sink still has the rows, but not all their columns; it has other
     * rows in their place; or it is the copy under way that it has lost. */
    bool has_lost_column, has_other_rows, has_lost_copy;
    /* So do these: it has lost only old rows; and version 0.1.0, which let that pass, wrote it. */
    bool has_lost_old_rows, has_inherited_rows;
    /* It may have lost any of the latest events, so the loss counts for a table that the job has
     * emptied or dropped too. The sink must have set has_lost_writes. */
    bool has_lost_events;
};

struct table_plan {
    bool omits_replacement; /* some table that it lacks would have is_replacing */
    struct planned_table *items;
    size_t count;
    bool begins_load; /* the job is new and copies, or starts afresh */
    bool afresh;
};

/* A change that the sink has not taken, and why. */
struct rejection {
    const struct rejection *next;
    const struct change *change;
    const char *kind, *message;
};

/* What a write has done, whether or not it succeeded. The caller zeroes it. */
struct write_result {
    uint64_t bytes;
    const struct change *refused; /* the change at fault, if the error is a dirty one */
    enum commit_hint commit_hint;
};

/* The checkpoint that a flush is for. */
struct flush {
    /* Has the common members. What the sink adds is handed back when it is next opened. */
    cJSON *checkpoint;
    /* Starts empty. The sink may put state records of its own here, as text to free. */
    struct map records;
    bool is_between_transactions; /* what has been written ends with a whole source transaction */
};

struct source;

/* The first member of each sink's private struct. Only the sink sets these. */
struct sink {
    const struct sink_ops *ops;
    bool has_state_store; /* ops->state_store is in use */
    bool defers_answers;  /* ops->deferred is in use */
    /* Reopening takes back whatever was written after the last checkpoint. Otherwise the sink takes
     * a repeat if that is safe, and fails rather than take one that is not. */
    bool exactly_once;
    bool echoes;     /* its commits appear in the source's binlog */
    bool is_loading; /* it is taking a first copy, and end_load is still to come */
    /* Set by claim or validate: it has lost something that a checkpoint covers. A snapshot job's
     * load must then begin again. */
    bool has_lost_writes;
    bool can_lose_last_commit; /* it publishes a checkpoint's events only after committing it */
    int64_t rest_ms;           /* how long the pipeline should leave it alone after a commit */
    /* For a destination that is harmed by small commits: the time between checkpoints that nothing
     * asks for. With 0 they come twice a second, and whenever the job has caught up. */
    int64_t commit_interval_ms;
    size_t most_kept_bytes; /* how much of batches may wait for one deferred answer */
    /* How long a checkpoint may wait for the end of a source transaction; or 0 for no limit. */
    int64_t longest_transaction_ms;
    const char *longest_transaction_remedy;

    bool reads_marks;
    /* Optional: says which changes are for it. The others count as filtered. */
    bool (*wants)(void *wants_context, const struct change *change);
    void *wants_context;
};

/* Whether readers see each checkpoint at once, so that none should split a source transaction. */
static inline bool sink_keeps_transactions_whole(const struct sink *sink)
{
    return sink->has_state_store && sink->exactly_once;
}

/* How much of batches the pipeline may keep before it offers them. A source transaction that ends a
 * little past the sink's batch size is not worth a part. */
static inline size_t sink_part_bytes(const struct sink *sink)
{
    size_t bytes = sink->most_kept_bytes;
    return bytes > SIZE_MAX / 2 ? SIZE_MAX : bytes + bytes / 2;
}

/* For a sink that holds the job's state. The maps are of state records, as text to free. */
struct sink_state_store {
    /* Adds the committed records to the map, and disturbs no other process that runs the job. */
    bool (*recall)(struct sink *sink, struct map *records, struct error *err);
    /* Follows recall. Shuts any such process out, and brings the map up to date. */
    bool (*claim)(struct sink *sink, struct map *records, struct error *err);
    /* Follows flush, and with any sync is what makes the changes durable: all of them with these
     * records, or none. A NULL value removes a record. After a failure, only recall tells which. */
    bool (*commit)(struct sink *sink, const struct map *records, struct error *err);
};

/* For a sink that may still reject changes that its write has accepted. An offer is all that one
 * checkpoint covers, or a part of that. The pipeline keeps its batches until the answer has come,
 * because a rejection names a change by its address. */
struct sink_deferred {
    /* Whether there is room for another offer beside those that are open. */
    bool (*can_offer)(struct sink *sink);
    /* Makes an offer of all that has been written since the last. */
    bool (*offer)(struct sink *sink, struct error *err);
    /* Answers the oldest open offer. The list lasts until flush and commit, which end that one. */
    bool (*answer)(struct sink *sink, bool waits, bool *has_answer,
                   const struct rejection **rejections, struct error *err);
    /* Ends that offer instead, as a part: it is to commit with a later one, or not at all. No
     * other offer is open beside a part. */
    void (*keep_part)(struct sink *sink);
    /* Drops every open offer, and all that was written since. False if some of it has to stay. */
    bool (*retract)(struct sink *sink);
};

struct sink_ops {
    /* Borrows the batch for this call only. Success means accepted, not yet durable. After a dirty
     * error, all before the refused change is accepted, and the sink can go on. */
    bool (*write)(struct sink *sink, const struct batch *batch, struct write_result *result,
                  struct error *err);
    /* Success means that everything accepted so far will survive a crash, once any sync has
     * followed. */
    bool (*flush)(struct sink *sink, struct flush *flush, struct error *err);
    /* Releases resources; never flushes. */
    void (*close)(struct sink *sink);

    const struct sink_state_store *state_store;
    const struct sink_deferred *deferred;

    /* The rest are hooks, which a sink may leave out. Call them by the functions below. */

    /* Finds out whether the tables can be delivered, and changes nothing. A running job asks only
     * for what is quick. */
    void (*validate)(struct sink *sink, const struct table_plan *table_plan, struct source *source,
                     bool is_thorough, struct findings *findings);
    /* Sets `loss` for each delivered table that the sink no longer has, which makes it stale. A
     * loss must show again at the next start unless a checkpoint has been committed since, so
     * `prepare` must not hide it. Changes nothing in the destination. */
    bool (*find_lost)(struct sink *sink, struct table_plan *table_plan, struct error *err);
    /* Gets ready for the tables, such as by creating them. */
    bool (*prepare)(struct sink *sink, const struct table_plan *table_plan, struct error *err);
    /* Says whether all earlier changes must be saved before this batch is written. If that
     * `would_split` a source transaction, it is to be asked for only as a last resort. */
    bool (*before_write)(struct sink *sink, const struct batch *batch, bool would_split,
                         bool *needs_checkpoint, struct error *err);
    /* Called now and then while there is nothing to write. */
    bool (*idle)(struct sink *sink, enum commit_hint *commit_hint, struct error *err);
    /* Does the slow part of a flush, on the checkpoint writer's thread, beside later writes. */
    bool (*sync)(struct sink *sink, struct error *err);
    /* Called on that thread too, once the checkpoints up to `sequence` are saved. */
    bool (*settle)(struct sink *sink, uint64_t sequence, struct error *err);

    /* The job begins to copy, follow or finish, and no offer is open. It precedes end_load. */
    bool (*begin_activity)(struct sink *sink, enum activity activity, struct error *err);
    /* Needed by a sink that sets is_loading: every table is copied, and that is saved. */
    bool (*end_load)(struct sink *sink, struct error *err);
    /* Called once all of a table's new copy has committed, and again after a crash. What it adds
     * commits with the next checkpoint. NULL stands for all tables of a load that cannot end yet,
     * other than the frozen ones that it waits for. */
    bool (*end_copy)(struct sink *sink, const struct table *table, struct error *err);
    /* Needed by a sink that takes errorLimit.topic: adds a dirty row's record to this checkpoint.
     * The error is a dirty one if the record is too large. */
    bool (*dead_letter)(struct sink *sink, int64_t id, const struct buffer *json,
                        struct error *err);
};

/* Each calls the hook of that name, and succeeds if the sink has none. */
void sink_validate(struct sink *sink, const struct table_plan *table_plan, struct source *source,
                   bool is_thorough, struct findings *findings);
bool sink_find_lost(struct sink *sink, struct table_plan *table_plan, struct error *err);
bool sink_prepare(struct sink *sink, const struct table_plan *table_plan, struct error *err);
bool sink_before_write(struct sink *sink, const struct batch *batch, bool would_split,
                       bool *needs_checkpoint, struct error *err);
bool sink_idle(struct sink *sink, enum commit_hint *commit_hint, struct error *err);
bool sink_sync(struct sink *sink, struct error *err);
bool sink_settle(struct sink *sink, uint64_t sequence, struct error *err);
