/* validate.h: finds out whether a ClickHouse server will take a job's tables, and changes nothing.
 */
#pragma once

#include "sinks/clickhouse/clickhouse_sink.h"

void ch_validate(struct ch_sink *ch, const struct table_plan *table_plan, bool is_thorough,
                 struct findings *findings);
