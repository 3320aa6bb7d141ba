/* script.h: runs many independent queries in few round trips.
 *
 * They are sent as multi-statement requests, which the session accepts only meanwhile. The server
 * abandons a request at its first error, so each query that fails costs one more trip. */
#pragma once

#include "common/base/memory.h"
#include "common/mysql/connection.h"

struct script {
    struct strings queries; /* with their names and values quoted already */
    /* Takes the rows of the query with that number. It must not use the connection. */
    void (*take_rows)(void *context, size_t number, MYSQL_RES *rows);
    /* Says whether to go on after that query has failed with the connection's last error. NULL
     * never does. */
    bool (*take_failure)(void *context, size_t number, const struct error *err);
    void *context;
};

/* The answers are given in order. */
bool script_run(const struct script *script, struct connection *connection, struct error *err);
