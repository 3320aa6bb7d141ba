/* loads.h: begins and ends the loads of a job that starts afresh, across all of a file sink's
 * outputs. publication.h has what happens to one output. */
#pragma once

#include "sinks/file/file_sink.h"

/* Gives a snapshot job's {date} the day on which its load began. */
void loads_fix_day(struct file_sink *file, const struct sink_request *request);
/* Fails if the load would remove the files of a table that may still exist. Sets
 * has_lost_writes if a load that is to go on has lost a part. */
bool loads_validate(struct file_sink *file, const struct table_plan *table_plan,
                    struct source *source, struct error *err);
/* Deals with the last load's outputs, if the job starts afresh. It precedes their resumption. */
bool loads_begin(struct file_sink *file, const struct table_plan *table_plan, struct error *err);
/* Each planned table must have its output by now. */
void loads_plan(struct file_sink *file, const struct table_plan *table_plan);

/* These are the sink's hooks of those names. */
bool loads_begin_activity(struct sink *sink, enum activity activity, struct error *err);
bool loads_end_load(struct sink *sink, struct error *err);
bool loads_end_copy(struct sink *sink, const struct table *table, struct error *err);
