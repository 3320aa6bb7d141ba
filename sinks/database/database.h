/* database.h: the sink for MySQL and PostgreSQL, which differ only by their drivers. */
#pragma once

#include "sinks/sinks.h"

/* NULL on failure. */
struct sink *database_sink_open(const struct sink_request *request, struct error *err);
bool database_complete_routes(struct job *job, struct cancel *cancel, struct error *err);
