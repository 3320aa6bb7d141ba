/* replication.h: whether a server applies other servers' writes without logging them. */
#pragma once

#include "common/mysql/server.h"

/* Fails, with ERROR_SETUP and the setting to change, if log_replica_updates is off and the server
 * is a replica or a Galera node, or has replicated since server_inspect. Group Replication needs no
 * check, since it does not start with that setting off. */
bool replication_check(const struct server *server, struct connection *connection,
                       struct error *err);
