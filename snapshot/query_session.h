/* query_session.h: the connection on which a job's queries run. It is reused for as long as the
 * queries name the same servers and database. */
#pragma once

#include "common/config/job.h"
#include "common/mysql/source.h"

/* It must not move while it is connected, since the connection points to its endpoint. */
struct query_session {
    const struct job *job;
    const struct source *source;
    const struct query *query; /* the one for which it was opened */
    struct endpoint endpoint;  /* owns only its host */
    struct connection *connection;
};

struct query_session query_session_new(const struct job *job, const struct source *source);
/* Connects to the first of the query's servers that answers, unless it is connected there. */
bool query_session_connect(struct query_session *session, const struct query *query,
                           struct error *err);
void query_session_close(struct query_session *session);
