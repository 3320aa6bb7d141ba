/* server.h: the routes of --listen.
 *
 * They have a thread of their own, and read the state directory as `status` does, so no request can
 * make the pipeline wait. */
#pragma once

#include "cdc/job/job.h"
#include "cdc/pipeline/monitor.h"

struct web_server;

/* It borrows all three. NULL on failure. */
struct web_server *web_start(const struct job *job, const struct gauges *gauges,
                             struct monitor *monitor, struct error *err);
void web_finish(struct web_server *server); /* takes NULL */

bool web_can_listen(const struct listen_address *address, struct error *err);
