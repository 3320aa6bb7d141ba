/* source_ops.h: the operations of a kind of source, in the order of their calls.
 *
 * `connect` and `begin` are NULL for a source that has nothing to do at those points.
 * What each kind is capable of is in common/config/source_kind.h. */
#pragma once

#include "cdc/capture/capture.h"

struct source_ops {
    /* Reaches the server before the job's state is taken over. Unless `records` is NULL, it fails
     * if they are the state of a job on another server. */
    bool (*connect)(struct capture *capture, const struct map *records, struct error *err);
    /* Readies a job that has no saved position, and adds any state records to the batch. */
    bool (*begin)(struct capture *capture, struct batch *batch, struct error *err);
    /* Fills `listing` with a struct listed for each table that the source will deliver. */
    bool (*list)(struct capture *capture, struct map *listing, struct error *err);
    /* Queues the rows that are not yet copied. It runs on the source's thread. */
    bool (*copy)(struct capture *capture, struct error *err);
};

const struct source_ops *source_ops_for(const struct job *job);
