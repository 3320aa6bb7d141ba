/* recoding.h: finds out whether DDL makes the format write a row otherwise, though the row's values
 * stay as they were. The records that the sink has then no longer agree with later ones. */
#pragma once

#include "common/config/job.h"

/* Compares two definitions of a source table, after the job's routes. Gives STALE_SURPLUS if a
 * row's messages get another key or partition, and STALE_VALUES or STALE_ROWS if a value gets
 * another form, or a reader that goes by the columns' names would misread the earlier rows. */
unsigned recoding_staleness(const struct job *job, struct table *old, struct table *table,
                            bool fold_case);
