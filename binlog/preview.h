/* preview.h: counts what a transaction does to guarded tables, for the pipeline to judge.
 *
 * Rows are counted as they are decoded. Only if a batch has to leave before the transaction's end
 * is the rest of it decoded twice. */
#pragma once

#include "binlog/mapping.h"
#include "binlog/rows.h"
#include "binlog/spool.h"
#include "cdc/model/impact.h"

/* Whether the table's rows have to wait for the judgement of their whole transaction. */
bool preview_concerns(const struct mapping *mapping);

/* The entry for the mapping's table, which is added if need be. */
struct impact *preview_impact(struct preview *preview, const struct mapping *mapping,
                              struct batch *batch);

/* Adds an event's rows, but for the first so many. */
void preview_add_event(struct preview *preview, const struct spooled *item, uint64_t rows_done,
                       struct rows_workspace *workspace, struct batch *batch);
/* Adds all that the spool has still to give, and leaves it as it is. */
bool preview_add_spooled(struct preview *preview, const struct spool *spool,
                         struct rows_workspace *workspace, struct batch *batch, struct error *err);
