/* sink.h: a destination is a few operations with stated promises.
 *
 * Checkpoints and policy belong to the pipeline, which makes every call but sync from one thread.
 * After an operation fails, only sync and close are called. */
#pragma once

#include "cdc/base/map.h"
#include "cdc/model/batch.h"

/* True in the mark of a run's last checkpoint, if nothing was written after it. */
#define MARK_CLOSED "closed"
/* In every mark: the checkpoint's number, and whether the sink committed it. */
#define MARK_SEQUENCE "sequence"
#define MARK_HOLDS_STATE "holdsState"
/* The sink's URL, if nothing else is needed to reach it. */
#define MARK_OPEN_URL "openUrl"

/* The first member of each sink's private struct. */
struct sink {
    const struct sink_ops *ops;
    uint64_t bytes_written;
    int64_t rest_ms;   /* how long to leave it alone after a commit of its own */
    bool exactly_once; /* reopening takes back whatever was written after the last checkpoint */
};

struct sink_ops {
    /* Optional: gets ready for tables that the job is about to deliver. Only names are set. */
    bool (*prepare)(struct sink *sink, struct table *const *tables, size_t count,
                    struct error *err);

    /* Borrows the batch for this call only. Success means accepted, not yet durable. */
    bool (*write)(struct sink *sink, const struct batch *batch, struct error *err);

    /* Success means that everything accepted so far will survive a crash, once any sync has
     * followed. What the sink adds to `mark` is saved with the checkpoint, and handed back when it
     * is next opened. */
    bool (*flush)(struct sink *sink, cJSON *mark, struct error *err);

    /* Optional: the slow part of a flush. It runs on another thread, beside later writes. */
    bool (*sync)(struct sink *sink, struct error *err);

    /* Optional: called now and then while there is nothing to write. */
    bool (*idle)(struct sink *sink, struct error *err);

    /* Only of a sink that holds the job's state. The maps are of state records, as text to free. */

    /* Adds the committed records, and disturbs no other process that runs the job. */
    bool (*recall)(struct sink *sink, struct map *records, struct error *err);
    /* Comes next. Shuts any such process out, and brings those records up to date. */
    bool (*claim)(struct sink *sink, struct map *records, struct error *err);
    /* Follows flush, and is what makes the changes durable: all of them with these records, or
     * none. A NULL value removes a record. After a failure, only recall tells which it was. */
    bool (*commit)(struct sink *sink, const struct map *records, struct error *err);

    /* Releases resources; never flushes. */
    void (*close)(struct sink *sink);
};
