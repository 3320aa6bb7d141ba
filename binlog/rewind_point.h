/* rewind_point.h: lets a batch from the binlog be cut before any of its rows.
 *
 * When an error limit or a guard stops the job at a row, the rows before it are still committed,
 * and need a resume offset and a GTID set of their own. Each rows event in a batch has a rewind
 * point, from which batch_cut works those out. */
#pragma once

#include "binlog/spool.h"
#include "common/mysql/source.h"

/* The number of an item's first row. An offset and a row number identify a row, so the rows of a
 * compressed transaction, whose events share one offset, are numbered in one sequence. So are an
 * event's cascaded rows and its own. */
static inline uint32_t rewind_point_first_row(const struct spooled *item, uint64_t rows_before)
{
    return item->first_row + (item->event.is_nested ? (uint32_t)rows_before : 0);
}

/* Gives the origin of a rows event a rewind point. `rows_before` counts the transaction's rows
 * before that event. */
void rewind_point_mark(const struct source *source, const struct spooled *rows_event,
                       uint64_t rows_before, struct origin *origin, struct batch *batch);
/* Notes in the batch that a transaction has ended. Call it before that transaction's GTID is added
 * to the source's set. */
void rewind_point_note_gtid(const struct source *source, struct batch *batch);
