/* quiet.h: waits, blocking no one, until no long statement is running on the server.
 *
 * A global read lock that queues behind a long statement stops every writer, and even after it
 * gives up, the users of that statement's tables stay stuck until the statement ends. */
#pragma once

#include "snapshot/locking.h"

/* Warns if the user lacks the PROCESS privilege, and so sees only their own statements. */
bool quiet_check_privilege(struct source *source, struct error *err);

bool quiet_await(struct source *source, const struct locking *locking, int64_t deadline_ms,
                 struct error *err);
/* Waits a second, and then until every commit that the process list shows has ended. */
bool quiet_outlast_commits(struct source *source, const struct locking *locking,
                           int64_t deadline_ms, struct error *err);
