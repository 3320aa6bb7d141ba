/* destinations.h: finds the tables whose `t` event would reach rows that are not theirs.
 *
 * An event sink can send several tables to one topic, file or stream, and another job can write
 * there too. Whether a consumer can tell which rows a `t` is for depends on the format: it may or
 * may not have the table's name, and the values of the columns that a route adds. */
#pragma once

#include "common/config/job.h"
#include "common/model/sink.h"

/* Call it once an event sink has prepared the plan. It sets `shares_destination`, and may set
 * `is_merged` and `has_foreign_rows`. */
void destinations_judge(const struct job *job, struct table_plan *table_plan);
