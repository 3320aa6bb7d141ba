/* preview.h: counts what a transaction does to guarded tables, before any of those rows is written.
 *
 * A guard must see a whole transaction to decide on its first row. The count, or *preview*
 * (common/model/impact.h), lives in the batch that has the first guarded row, and is added to as
 * rows are decoded. Up to 2 MiB of full batches are withheld from the queue meanwhile. If the
 * transaction is larger still, the rest of the spool is decoded once just to count it.
 *
 * Invariant: no batch with guarded rows is queued before the count is complete. */
#pragma once

#include "binlog/decode/rows.h"
#include "binlog/mapping.h"
#include "binlog/spool.h"
#include "common/model/impact.h"

/* A count in progress. All zeros is none. */
struct impact_count {
    struct preview *preview;
    struct batch *owner;        /* the batch whose arena holds the preview */
    struct batch *first, *last; /* the withheld batches, if any; the first is the owner */
    size_t bytes;
};

/* Whether the table has a guard that counts rows, so that its transactions need a preview. */
bool preview_concerns(const struct mapping *mapping);

/* Begins the count if need be. Returns the preview that the origins of this batch's guarded rows
 * should point to, which is NULL for any batch but the owner. */
struct preview *impact_count_preview_for(struct impact_count *impact_count, struct batch *batch);
/* The entry for the mapping's table, which is added if need be. */
struct impact *impact_count_entry(struct impact_count *impact_count, const struct mapping *mapping);
/* Whether the owner has a guarded row, and so must wait for the count. */
bool impact_count_is_needed(const struct impact_count *impact_count);
/* Takes over a full batch until the count is complete. False if too many are withheld already. */
bool impact_count_withhold(struct impact_count *impact_count, struct batch *batch);

/* Completes the count by decoding all that remains in the spool, and the rest of `item` if
 * `rows_done` is not 0. The spool's read position does not move. */
bool impact_count_look_ahead(struct impact_count *impact_count, const struct spooled *item,
                             uint64_t rows_done, const struct spool *spool,
                             struct rows_workspace *workspace, struct error *err);

/* One of these ends the count. impact_count_finish queues the withheld batches. After a failure,
 * impact_count_take_back discards every change from the first guarded row on, rewinds the source's
 * resume offset to match, and may replace *batch. */
void impact_count_finish(struct impact_count *impact_count, struct queue *queue);
void impact_count_take_back(struct impact_count *impact_count, struct source *source,
                            struct batch **batch);
