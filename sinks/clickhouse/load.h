/* load.h: gets the tables ready at a start, and runs a load, which is a job's first copy or a
 * snapshot job's next one, with its preSql and postSql. */
#pragma once

#include "sinks/clickhouse/clickhouse_sink.h"

/* Says that a load is under way, and how many statements of its postSql have run. */
#define CH_LOAD_NOTE CH_NOTE "load"

/* Follows ch_survey_losses. */
bool ch_prepare(struct ch_sink *ch, const struct table_plan *table_plan, struct error *err);
/* Removes what is left of earlier loads' rows, in all tables but those that are frozen. */
bool ch_load_end_copies(struct ch_sink *ch, struct error *err);
/* Does that for every table, and runs postSql. */
bool ch_load_end(struct ch_sink *ch, struct error *err);

/* Gives a statement of preSql or postSql for a table, which may be NULL. The caller frees it. */
char *ch_fill_statement(const char *statement, const struct ch_target *target);
