/* status_variables.h: reads what a query event says of the session that ran it. No I/O. */
#pragma once

#include "binlog/decode/control.h"

/* Sets the members of the query that come from its session. */
void status_variables_read(struct query_event *query, const struct framing *writer);
