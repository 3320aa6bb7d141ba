/* preview.h: counts what a transaction does to guarded tables, for the pipeline to judge.
 *
 * Invariant: no batch with guarded rows leaves before the count is complete. Rows are counted as
 * they are decoded, and a few full batches wait for the end. Only the rest of a transaction that is
 * larger still is decoded twice. */
#pragma once

#include "binlog/decode/rows.h"
#include "binlog/mapping.h"
#include "binlog/spool.h"
#include "common/model/impact.h"

/* All zeros is none. */
struct impact_count {
    struct preview *preview;
    struct batch *owner;        /* whose rows point to the preview */
    struct batch *first, *last; /* that wait, if any; the first is then the home */
    size_t bytes;
};

/* Whether the table's rows have to wait for the judgement of their whole transaction. */
bool preview_concerns(const struct mapping *mapping);

/* Begins the tally if need be. Gives what the origins of guarded rows in that batch point to. */
struct preview *impact_count_preview_for(struct impact_count *impact_count, struct batch *batch);
/* The entry for the mapping's table, which is added if need be. */
struct impact *impact_count_entry(struct impact_count *impact_count, const struct mapping *mapping);
/* Whether any guarded row depends on it yet. */
bool impact_count_is_needed(const struct impact_count *impact_count);
/* Takes a full batch over, unless too many wait already. */
bool impact_count_withhold(struct impact_count *impact_count, struct batch *batch);

/* Adds the rest of that event, if `rows_done` is not 0, and all that the spool has still to give.
 * It leaves the spool as it is. */
bool impact_count_look_ahead(struct impact_count *impact_count, const struct spooled *item,
                             uint64_t rows_done, const struct spool *spool,
                             struct rows_workspace *workspace, struct error *err);

/* One of these ends it. The first sends what waits. The second takes back all from the first
 * guarded row on, in the source's resume offset too, and may replace the batch at hand. */
void impact_count_finish(struct impact_count *impact_count, struct queue *queue);
void impact_count_take_back(struct impact_count *impact_count, struct source *source,
                            struct batch **batch);
