/* clickhouse.h: the sink for ClickHouse. */
#pragma once

#include "sinks/sinks.h"
#include "sinks/tables/reader.h"

/* NULL on failure. */
struct sink *ch_sink_open(const struct sink_request *request, struct error *err);
bool ch_complete_routes(struct job *job, struct cancel *cancel, struct error *err);
struct table_reader *ch_reader_new(const struct job *job, struct cancel *cancel);
