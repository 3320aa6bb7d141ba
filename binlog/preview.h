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
struct tally {
    struct preview *preview;
    struct batch *home;         /* whose rows point to the preview */
    struct batch *first, *last; /* that wait, if any; the first is then the home */
    size_t bytes;
};

/* Whether the table's rows have to wait for the judgement of their whole transaction. */
bool preview_concerns(const struct mapping *mapping);

/* Begins the tally if need be. Gives what the origins of guarded rows in that batch point to. */
struct preview *tally_preview_for(struct tally *tally, struct batch *batch);
/* The entry for the mapping's table, which is added if need be. */
struct impact *tally_impact(struct tally *tally, const struct mapping *mapping);
/* Whether any guarded row depends on it yet. */
bool tally_is_needed(const struct tally *tally);
/* Takes a full batch over, unless too many wait already. */
bool tally_withhold(struct tally *tally, struct batch *batch);

/* Adds the rest of that event, if `rows_done` is not 0, and all that the spool has still to give.
 * It leaves the spool as it is. */
bool tally_look_ahead(struct tally *tally, const struct spooled *item, uint64_t rows_done,
                      const struct spool *spool, struct rows_workspace *workspace,
                      struct error *err);

/* One of these ends it. The first sends what waits. The second takes back all from the first
 * guarded row on, in the source's bookmark too, and may replace the batch at hand. */
void tally_finish(struct tally *tally, struct queue *queue);
void tally_take_back(struct tally *tally, struct source *source, struct batch **batch);
