/* survey.h: compares the notes with what the target has. That shows whose rows a table has, and
 * whether it has lost any of the job's.
 *
 * The rows of a scope are the job's *own* if there were none when it first wrote there, or since
 * they were emptied or replaced as a user asked. They stop being its own once another job, or a
 * table that has left this job, has a note for a scope that overlaps. */
#pragma once

#include "sinks/clickhouse/clickhouse_sink.h"

/* Forgets every description, and describes the tables of the plan and of the notes. */
bool ch_survey_tables(struct ch_sink *ch, const struct table_plan *table_plan, struct error *err);
/* Gives each planned table a note, and looks at its rows. The job's next versions are above theirs.
 */
bool ch_survey_rows(struct ch_sink *ch, const struct table_plan *table_plan, struct error *err);
/* Follows that, and sets each planned table's `loss`. */
void ch_survey_losses(struct ch_sink *ch, struct table_plan *table_plan);
/* Follows that too, and settles whose the rows are. */
void ch_survey_owners(struct ch_sink *ch, const struct table_plan *table_plan);

/* Gives the note of a routed definition, with its tables described. It makes one for a table that
 * has appeared since the start. NULL on failure. */
struct ch_note *ch_survey_adopt(struct ch_sink *ch, const struct table *table, struct error *err);
/* Looks again for other jobs that write the job's tables. */
bool ch_survey_rivals(struct ch_sink *ch, struct error *err);

/* Leaves of the notes what a job that is reset is to know: which rows were its own. */
void ch_survey_reset(struct ch_sink *ch);
