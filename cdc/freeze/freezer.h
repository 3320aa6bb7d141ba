/* freezer.h: keeps the changes of frozen tables from the sink, and hands them back at a thaw.
 *
 * The source reads a frozen table like any other. The pipeline has the freezer mark its changes,
 * which then go to the hold store in place of the sink, and are counted by the same checkpoint. At
 * a thaw the freezer releases them as ordinary batches, while the table's new changes still join
 * the end of its hold, so that none overtakes another. When the hold is empty, the attempt ends and
 * the next one delivers the table directly.
 *
 * A table is frozen while it has a hold. The source knows only of those that were frozen when the
 * attempt began, so an attempt that freezes or thaws one ends before that could matter
 * (cdc/pipeline/restart.c). */
#pragma once

#include "cdc/dirty/accounting.h"
#include "cdc/freeze/freeze_request.h"
#include "cdc/freeze/hold_store.h"
#include "cdc/guard/evaluator.h"
#include "cdc/route/routed_batch.h"
#include "cdc/tasks/dispatcher.h"
#include "common/base/cancel.h"

struct freezer {
    const struct job *job;
    struct dispatcher *dispatcher;
    struct side_replication *replication;
    struct pools pools;
    struct hold_store hold_store;
    struct map frozen; /* for the source: the ids of the tables frozen at the attempt's start */

    bool is_on_record;     /* the attempt's first batch is staged, so the pools may be saved */
    bool awaits_replay;    /* dirty rows are still to be read again */
    bool awaits_load;      /* a snapshot job's load is postponed */
    bool is_sink_complete; /* the sink has all that there is to copy, so tasks may run */
    bool has_caught_up;    /* the source has passed BARRIER_THAW_START */
    bool must_publish;     /* the dispatcher has yet to hear how the pools stand */
    uint64_t marked_bytes; /* an upper bound on what was marked since the last freezer_settle */
    int64_t released_id;   /* the last chunk that a thaw has dealt with */
};

void freezer_init(struct freezer *freezer, const struct job *job, struct dispatcher *dispatcher,
                  struct side_replication *replication);
/* Loads the pools from the state records, and opens the hold store. Close the freezer even after a
 * failure. */
bool freezer_open(struct freezer *freezer, const struct map *records, bool fold_case,
                  struct error *err);
/* Adds every table that has a hold to the frozen ones. Call it before the source starts. */
void freezer_fix_frozen_tables(struct freezer *freezer);
void freezer_close(struct freezer *freezer);

/* The pipeline uses only what follows. */

bool freezer_has_frozen_tables(const struct freezer *freezer);
bool freezer_is_thawing(const struct freezer *freezer);

/* Marks the changes of frozen tables from the batch's change `first` on, so that the router leaves
 * them out. */
void freezer_mark_held(struct freezer *freezer, struct routed_batch *routed, size_t first);
/* Whether the batch renames a frozen table, or gives its name to another. */
bool freezer_concerns_rename(const struct freezer *freezer, const struct batch *batch);
/* Call it when requests or a trip have changed the pools after the attempt's start. A thaw then
 * releases changes, but only the next attempt can end it. */
void freezer_note_change(struct freezer *freezer, struct guard_evaluator *evaluator);
/* Whether the batch has to wait because the hold store is full. It may say so too early, except
 * just after freezer_settle. */
bool freezer_lacks_room(const struct freezer *freezer, const struct batch *batch);
/* Stores the marked changes, or counts released ones, and adds the changed records of the pools to
 * the batch. While the sink `is_loading`, its readers cannot see the rows, so no task is released.
 */
bool freezer_stage(struct freezer *freezer, const struct routed_batch *routed, bool is_loading,
                   struct error *err);
/* Makes the stored changes durable. Call it before each checkpoint commits. */
bool freezer_save(struct freezer *freezer, struct error *err);
/* Call it when every marked batch is committed. It frees the space of released changes, and tells
 * the dispatcher how the pools stand. */
bool freezer_settle(struct freezer *freezer, struct error *err);

/* apply.c */

/* Applies freeze requests, given as text, with the tables that the state records have. It fills the
 * context, which the caller frees. */
bool freezer_apply_requests(struct freezer *freezer, const struct strings *texts,
                            const struct map *records, struct freeze_context *context,
                            struct error *err);
/* Freezes the tables that the alert of a guard or an error limit names. */
void freezer_apply_trip(struct freezer *freezer, cJSON *cause);
/* Tells the guards which changes to skip: all those of a frozen table, but for a thawing one only
 * those from before the thaw was asked for. */
void freezer_exempt_from_guards(const struct freezer *freezer, struct guard_evaluator *evaluator);

/* release.c */

/* What a thaw needs from the pipeline. */
struct thaw_context {
    struct cancel *cancel;
    struct accounting *accounting;
    /* Makes everything that the pipeline has been given durable. */
    bool (*commit)(void *committer, struct error *err);
    void *committer;
    bool may_end; /* the attempt may end now, as it must when a thaw ends */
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
