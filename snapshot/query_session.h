/* query_session.h: a session for queries, which is kept for as long as they are for the same place.
 */
#pragma once

#include "common/config/job.h"
#include "common/mysql/source.h"

/* Set the first two members, and zero the rest. It must not move. */
struct query_session {
    const struct job *job;
    const struct source *source;
    const struct query *query; /* for which it was opened */
    struct endpoint endpoint;  /* owns only its host */
    struct connection *connection;
};

struct query_session query_session_new(const struct job *job, const struct source *source);
/* Connects to the first of the query's servers that answers, unless it is connected there. */
bool query_session_connect(struct query_session *session, const struct query *query,
                           struct error *err);
void query_session_close(struct query_session *session);
