/* pooler.h: which statements are safe behind a pooler such as PgBouncer.
 *
 * In transaction mode, a pooler gives each transaction whichever server connection is free. What a
 * statement leaves in the session would reach the pool's other clients, and be missing from the
 * job's next transaction. */
#pragma once

#include "common/base/buffer.h"

/* Appends a SET statement in the form that lasts for one transaction. Adds nothing and returns
 * false for any other statement. */
bool pooler_add_local(struct buffer *sql, const char *statement);
/* Whether the statement is of a kind that leaves something in its session. */
bool pooler_would_leak(const char *statement);
