/* retention.h: asks a server, or the service that hosts it, how long it keeps its binlog.
 *
 * A hosting service purges the binlog by a rule of its own, while the server's variables say that
 * it is kept for a month or for ever. */
#pragma once

#include "common/base/map.h"
#include "common/model/retention.h"
#include "common/mysql/connection.h"

struct retention_answer {
    struct retention retention;
    /* A sentence that says how to keep the binlog for longer, or how to learn what is not known. */
    char advice[320];
    const char *size_variable; /* the one that sets retention.bytes */
};

bool retention_ask(struct connection *connection, struct retention_answer *answer,
                   struct error *err);

/* Works out the retention from the server's variables and its host name alone. Returns false for
 * Amazon's RDS and Aurora, which need further queries. */
bool retention_from_variables(const struct map *variables, const char *host,
                              struct retention_answer *answer);
