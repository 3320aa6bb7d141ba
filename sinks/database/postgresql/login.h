/* login.h: connects to a PostgreSQL target, and tells a passing refusal from a lasting one.
 *
 * Whatever the job does not set is left to libpq, which reads its environment variables and the
 * service file. */
#pragma once

#include <libpq-fe.h>

#include "sinks/database/connection.h"

/* `timeout_ms` is how long sent data may go unacknowledged; 0 is no limit. NULL on failure. */
PGconn *pg_log_in(const struct connect_options *connect_options, int timeout_ms, struct error *err);

/* Classifies libpq's verbose message, which has a line for each address or mode that it tried.
 * `in_handshake` says that the last try ended while TLS was being negotiated. */
enum login_fault pg_login_fault(const char *message, bool in_handshake);
