/* watchdog.h: has the server end a session soon after this process has lost touch with it.
 *
 * A session that reads tables holds metadata locks and a read view. The server's own timeouts
 * cannot limit that: to the server, a client that waits for a stalled sink looks just like one
 * behind a cut network. So two more sessions tell them apart.
 *
 * - The heartbeat session holds a named lock, has a short wait_timeout, and is pinged by a thread.
 * - The killer session has been sent a script, which waits for that lock and then kills the watched
 *   sessions. It needs nothing more from the client, and no privilege: the user is the same.
 *
 * Each watched session holds a named lock of its own, by which the script finds it. So the script
 * can never kill a stranger. Sessions on the same server share a watchdog. */
#pragma once

#include "common/mysql/connection.h"

/* How the killer's long statement begins in the process list. It has no table open. */
#define WATCHDOG_STATEMENT "SET @tailrace_is_lost"

/* Watches the session until it is closed. On a server that has no named locks, it only warns. */
bool watchdog_watch(struct connection *connection, struct error *err);

/* connection_close calls this. Once a watchdog has no sessions left, it kills any of them that the
 * server still has, and ends. */
void watchdog_release(struct watchdog *watchdog, unsigned slot);
