/* replace.h: empties a source table's part of a target, or replaces its rows with a new copy.
 *
 * A new copy usually goes into the table itself, where its higher versions overwrite the old rows.
 * Once it is complete, the rows that are still older than its start get tombstones. So a reader
 * always finds every key. Rows without a key would show twice meanwhile, and a table whose layout
 * is outdated would keep that. Those copies go to a staging table instead, which takes the name at
 * the end. */
#pragma once

#include "sinks/clickhouse/clickhouse_sink.h"

/* Applies a `t` with the next commit. */
bool ch_apply_truncate(struct ch_sink *ch, const struct change *change, struct error *err);
/* Deletes the note's rows with the next commit, whoever wrote them. */
void ch_empty(struct ch_sink *ch, struct ch_note *note);

void ch_copy_begin(struct ch_sink *ch, struct ch_note *note, enum ch_copy_reason reason);
/* Precedes the copy's first row, while no rows are waiting, and makes any staging table. */
bool ch_copy_place(struct ch_sink *ch, struct ch_note *note, const struct table *table,
                   struct error *err);
/* Leaves the target with the rows that it has. The note need not have a copy. */
void ch_copy_abandon(struct ch_sink *ch, struct ch_note *note);
/* Removes the earlier rows with the next commit. All of the copy must have committed. Call
 * ch_survey_rivals first. */
bool ch_copy_end(struct ch_sink *ch, struct ch_note *note, struct error *err);

/* Drops the temporary tables that earlier processes of the job have left. */
bool ch_drop_leftovers(struct ch_sink *ch, struct error *err);
