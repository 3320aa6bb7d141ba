/* sink.h: a destination is a few operations with stated promises.
 *
 * Checkpoints and policy belong to the pipeline, which makes every call from one thread. After an
 * operation fails, only close is called. */
#pragma once

#include "cdc/model/batch.h"

/* True in the mark of a run's last checkpoint, if nothing was written after it. */
#define MARK_CLOSED "closed"

/* The first member of each sink's private struct. */
struct sink {
    const struct sink_ops *ops;
    bool exactly_once; /* reopening takes back whatever was written after the last checkpoint */
};

struct sink_ops {
    /* Optional: gets ready for tables that the job is about to deliver. Only names are set. */
    bool (*prepare)(struct sink *sink, struct table *const *tables, size_t count,
                    struct error *err);

    /* Borrows the batch for this call only. Success means accepted, not yet durable. */
    bool (*write)(struct sink *sink, const struct batch *batch, struct error *err);

    /* Success means that everything accepted so far will survive a crash. What the sink adds to
     * `mark` is saved with the checkpoint, and handed back when it is next opened. */
    bool (*flush)(struct sink *sink, cJSON *mark, struct error *err);

    /* Optional: called now and then while there is nothing to write. */
    bool (*idle)(struct sink *sink, struct error *err);

    /* Releases resources; never flushes. */
    void (*close)(struct sink *sink);
};
