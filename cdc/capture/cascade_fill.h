/* cascade_fill.h: gets a table's rows into the cascade store.
 *
 * Most tables need no scan of their own: the store takes the rows of their copy as they are
 * delivered. A *fill* is a round that reads tables into the store and delivers nothing. It is for
 * a table that is not captured or is copied already, and for one that cascades pass through, all of
 * which must be in the store before any of its descendants is in the sink. A fill counts only once
 * it is complete, so it reads each table under one view.
 *
 * A table that cannot be filled does not hold the job up. Cascades into it are missed meanwhile,
 * and the fill is tried again after a pause that grows. */
#pragma once

#include "cdc/capture/capture.h"
#include "snapshot/scan.h"

/* The cascade store's part in one round's scan. All zeros is ready. */
struct cascade_scan {
    struct collator *collator;
    struct table_registry scanned; /* for a fill, a stand-in for each table, with what is read */
};

bool cascade_fill_is_due(const struct capture *capture);
/* Adds the ids of the tables that are due, each with the map itself as its value. */
void cascade_fill_list(const struct capture *capture, struct map *ids);
/* Chooses the lock for a round that only fills. If the user may take none, the fills are put off.
 */
bool cascade_fill_choose_lock(struct capture *capture, struct error *err);
/* Call it when a round could not take its boundary. If fills were due, they are put off, and this
 * returns true. */
bool cascade_fill_put_off(struct capture *capture, const struct error *cause);

/* Gives the scan's targets for the fills that are due; none if the round is to copy instead.
 * `locked` has the ids of the tables that the boundary holds for, or is NULL if that is all. */
bool cascade_fill_plan(struct cascade_scan *scan, struct capture *capture, const struct map *locked,
                       struct scan_target **targets, size_t *count, struct error *err);
/* Makes each table that a fill's scan has read whole part of the job's state. */
void cascade_fill_finish(struct cascade_scan *scan, struct capture *capture, struct batch *batch);

/* For a round that copies: has the store take the rows of the targets that need no fill. */
bool cascade_follow_copy(struct cascade_scan *scan, struct capture *capture,
                         struct scan_target *targets, size_t count, struct batch *batch,
                         struct error *err);

void cascade_scan_free(struct cascade_scan *scan, struct scan_target *targets, size_t count);
