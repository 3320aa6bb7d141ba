/* freezer.h: keeps the changes of frozen tables from the sink, and hands them back at a thaw.
 *
 * Invariant: the set of frozen tables stays the same for a whole attempt, so that the source and
 * the pipeline agree on it. A thawing table's new changes join its hold until that is empty. */
#pragma once

#include "cdc/dirty/accounting.h"
#include "cdc/freeze/hold_store.h"
#include "cdc/route/routed_batch.h"
#include "cdc/tasks/dispatcher.h"
#include "common/base/cancel.h"

struct freezer {
    const struct job *job;
    struct dispatcher *dispatcher;
    struct side_replication *replication;
    struct pools pools;
    struct hold_store hold_store;
    struct map frozen; /* the ids of the frozen tables */

    bool is_on_record;     /* the attempt's opening batch has been posted */
    bool awaits_replay;    /* of dirty records */
    bool awaits_load;      /* which is postponed */
    bool is_sink_complete; /* the sink has been given all that there is to copy */
    bool has_caught_up;    /* with the binlog, as it was when the attempt began */
    bool must_publish;     /* for the dispatcher */
    uint64_t marked_bytes; /* since the last settling; no less than they will take */
    int64_t released_id;   /* the last chunk that a release has dealt with */
};

void freezer_init(struct freezer *freezer, const struct job *job, struct dispatcher *dispatcher,
                  struct side_replication *replication);
/* From a map of state records. Close it even after a failure. */
bool freezer_open(struct freezer *freezer, const struct map *records, bool fold_case,
                  struct error *err);
/* Adds every table that has a hold to the frozen ones. Call it before the source starts. */
void freezer_fix_frozen_tables(struct freezer *freezer);
void freezer_close(struct freezer *freezer);

/* The rest is all that the pipeline uses. */

bool freezer_has_frozen_tables(const struct freezer *freezer);
bool freezer_is_thawing(const struct freezer *freezer);

/* Marks the changes of a new routed batch that are to be held. */
void freezer_sort(struct freezer *freezer, struct routed_batch *routed);
/* Whether the batch may have to wait for room. Only just after settling is that certain. */
bool freezer_lacks_room(const struct freezer *freezer, const struct batch *batch);
/* Stores them, and adds the records that say so to the routed batch's batch. While the sink
 * `is_loading`, its readers may not see what it has. */
bool freezer_post(struct freezer *freezer, const struct routed_batch *routed, bool is_loading,
                  struct error *err);
/* Before each checkpoint commits. */
bool freezer_save(struct freezer *freezer, struct error *err);
/* Once all that was sorted is durable: frees space, and tells the dispatcher how the pools stand.
 */
bool freezer_settle(struct freezer *freezer, struct error *err);

/* release.c */

/* What a thaw needs from the pipeline. */
struct thaw_context {
    struct cancel *cancel;
    struct accounting *accounting;
    /* Makes everything that the pipeline has been given durable. */
    bool (*commit)(void *committer, struct error *err);
    void *committer;
};

enum release {
    RELEASE_FAILED,
    RELEASE_NOTHING,
    RELEASE_BATCH,  /* the batch is to be delivered */
    RELEASE_THAWED, /* the same, and then the attempt must end, since a table is no longer frozen */
};

/* Whether it is worth calling freezer_release. */
bool freezer_may_release(const struct freezer *freezer);
/* Fills an empty batch with the next held changes of thawing tables. If there are none, it may
 * still give a batch without changes, which saves the progress of the pools. */
enum release freezer_release(struct freezer *freezer, struct batch *batch,
                             const struct thaw_context *context, struct error *err);
