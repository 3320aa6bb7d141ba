/* sink.h: a destination is a few operations with stated promises.
 *
 * Checkpoints and policy belong to the pipeline, which makes every call but sync and settle from
 * one thread. After an error other than a dirty one, only those two and close are called. */
#pragma once

#include "common/base/findings.h"
#include "common/base/map.h"
#include "common/model/batch.h"

/* True in the mark of a run's last checkpoint, if nothing was written after it. */
#define MARK_CLOSED "closed"
/* In every mark: the checkpoint's number, and whether the sink committed it. */
#define MARK_SEQUENCE "sequence"
#define MARK_HOLDS_STATE "holdsState"
/* The sink's URL, if nothing else is needed to reach it. */
#define MARK_OPEN_URL "openUrl"

enum commit_hint { HINT_NONE, HINT_COMMIT, HINT_COMMIT_AND_WAIT };

/* A table that the job is about to deliver. */
struct planned_table {
    struct table *table; /* as routed; without columns unless the sink needs them now */
    struct table *source;
    bool is_new;     /* to this job */
    bool is_mingled; /* nothing tells its rows from another table's */
};

struct table_plan {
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

struct source;

/* The first member of each sink's private struct. */
struct sink {
    const struct sink_ops *ops;
    uint64_t bytes_written;
    int64_t rest_ms; /* how long to leave it alone after a commit of its own */
    /* Reopening takes back whatever was written after the last checkpoint. Otherwise the sink takes
     * a repeat if that is safe, and fails rather than take one that is not. */
    bool exactly_once;
    bool echoes;                  /* its commits appear in the source's binlog */
    bool is_loading;              /* end_load is still to come */
    size_t most_kept_bytes;       /* of batches for one offer */
    const struct change *refused; /* by a write that fails as dirty */
    enum commit_hint commit_hint; /* for after this write */
    struct map records;           /* of its own, which a flush leaves here to be saved */

    bool is_between_transactions; /* of the source, for certain, as of what it has been given */
    bool reads_marks;
    /* Optional: says which changes are for it. The others count as filtered. */
    bool (*wants)(void *wanter, const struct change *change);
    void *wanter;
};

struct sink_ops {
    /* Finds out whether the tables can be delivered, and changes nothing. A running job
     * asks only for what is quick. */
    void (*validate)(struct sink *sink, const struct table_plan *table_plan, struct source *source,
                     bool is_thorough, struct findings *findings);
    /* Optional: gets ready for them. */
    bool (*prepare)(struct sink *sink, const struct table_plan *table_plan, struct error *err);
    /* Optional: says whether all that came before must be saved before the batch is written. */
    bool (*before_write)(struct sink *sink, const struct batch *batch, bool *needs_checkpoint,
                         struct error *err);

    /* Borrows the batch for this call only. Success means accepted, not yet durable. After a dirty
     * error, all before `refused` is accepted, and the sink can go on. */
    bool (*write)(struct sink *sink, const struct batch *batch, struct error *err);

    /* Of a sink that may still reject what it has accepted. It names changes by their addresses. */

    /* Ends what the next checkpoint covers. Several offers can be open, up to when it cannot. */
    bool (*can_offer)(struct sink *sink);
    bool (*offer)(struct sink *sink, struct error *err);
    /* For the oldest open offer. The list lasts until flush and commit, which are for that one. */
    bool (*answer)(struct sink *sink, bool waits, bool *has_answer,
                   const struct rejection **rejections, struct error *err);
    /* Drops every open offer, and all that was written since. False if some of it has to stay. */
    bool (*retract)(struct sink *sink);

    /* Of a sink with errorLimit.topic: adds a record to this checkpoint. Too large a one is dirty.
     */
    bool (*dead_letter)(struct sink *sink, int64_t id, const struct buffer *json,
                        struct error *err);

    /* Success means that everything accepted so far will survive a crash, once any sync has
     * followed. `mark` has the common members. What the sink adds is saved with the checkpoint, and
     * handed back when it is next opened. */
    bool (*flush)(struct sink *sink, cJSON *mark, struct error *err);

    /* Optional: the slow part of a flush. It runs on another thread, beside later writes. */
    bool (*sync)(struct sink *sink, struct error *err);

    /* Optional, and on that thread too: the checkpoints up to this one are saved. */
    bool (*settle)(struct sink *sink, uint64_t sequence, struct error *err);

    /* Of a sink that is loading: every table is copied, and that is saved. */
    bool (*end_load)(struct sink *sink, struct error *err);

    /* Optional: called now and then while there is nothing to write. */
    bool (*idle)(struct sink *sink, struct error *err);

    /* Only of a sink that holds the job's state. The maps are of state records, as text to free. */

    /* Adds the committed records, and disturbs no other process that runs the job. */
    bool (*recall)(struct sink *sink, struct map *records, struct error *err);
    /* Comes next. Shuts any such process out, and brings those records up to date. */
    bool (*claim)(struct sink *sink, struct map *records, struct error *err);
    /* Follows flush, and with any sync is what makes the changes durable: all of them with these
     * records, or none. A NULL value removes a record. After a failure, only recall tells which. */
    bool (*commit)(struct sink *sink, const struct map *records, struct error *err);

    /* Releases resources; never flushes. */
    void (*close)(struct sink *sink);
};
