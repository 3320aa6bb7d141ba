/* quiet.h: waits, blocking no one, until no long statement is running on the server.
 *
 * A global read lock that queues behind a long statement stops every writer, and even after it
 * gives up, the users of that statement's tables stay stuck until the statement ends. */
#pragma once

#include "snapshot/locking.h"

/* Sees only the user's own statements without the PROCESS privilege, and warns of that. */
bool quiet_check_privilege(struct source *source, struct error *err);

bool quiet_await(struct source *source, const struct locking *locking, int64_t deadline_ms,
                 struct error *err);
/* Waits a second, and then for any commit that it can see to be under way. */
bool quiet_outlast_commits(struct source *source, const struct locking *locking,
                           int64_t deadline_ms, struct error *err);
