/* rewind_point.h: lets a batch from the binlog be cut before any of its rows. */
#pragma once

#include "binlog/spool.h"
#include "common/mysql/source.h"

/* Gives the origin of a rows event a rewind point. `rows_before` is those of its transaction. */
void rewind_point_mark(const struct source *source, const struct spooled *rows_event,
                       uint64_t rows_before, struct origin *origin, struct batch *batch);
/* Before the source's open transaction is added to its GTIDs. */
void rewind_point_note_gtid(const struct source *source, struct batch *batch);
