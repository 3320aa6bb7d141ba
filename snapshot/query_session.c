#include "snapshot/query_session.h"

#include "common/base/text.h"
#include "common/config/url.h"
#include "common/mysql/watchdog.h"

struct query_session query_session_new(const struct job *job, const struct source *source)
{
    return (struct query_session){.job = job, .source = source};
}

void query_session_close(struct query_session *session)
{
    connection_close(session->connection);
    free(session->endpoint.host);
    *session = query_session_new(session->job, session->source);
}

static bool is_for_same_place(const struct query *a, const struct query *b)
{
    bool is_same = a->servers.count == b->servers.count && text_equal(a->database, b->database);
    for (size_t i = 0; is_same && i < a->servers.count; i++)
        is_same = text_equal(a->servers.items[i], b->servers.items[i]);
    return is_same;
}

/* A NULL `server` stands for the job's source. */
static bool connect_to(struct query_session *session, const char *server, struct error *err)
{
    const struct source *source = session->source;
    query_session_close(session);
    session->endpoint = *source->endpoint;
    session->endpoint.host = server ? NULL : string_copy(source->endpoint->host);
    return (!server || url_read_address(server, &session->endpoint, err)) &&
           (session->connection =
                connection_open(&(struct connection_settings){&session->endpoint, source->cancel,
                                                              false, source->has_worked},
                                err)) &&
           watchdog_watch(session->connection, err);
}

/* Restores the server's default time zone and SQL mode, so that the user's SQL means what it does
 * in any other client. Then runs source.session. */
static bool configure(struct query_session *session, const char *database, struct error *err)
{
    struct connection *connection = session->connection;
    const struct strings *statements = &session->job->source.session;
    if ((database && mysql_select_db(connection->mysql, database) &&
         !connection_fail(connection, err)) ||
        !connection_run(connection, err, "SET time_zone = DEFAULT, sql_mode = DEFAULT"))
        return false;
    for (size_t i = 0; i < statements->count; i++)
        if (!connection_run(connection, err, "%s", statements->items[i]))
            return error_wrap(err, "source.session[%zu]", i);
    return connection_run(connection, err, "SET NAMES utf8mb4");
}

bool query_session_connect(struct query_session *session, const struct query *query,
                           struct error *err)
{
    const struct strings *servers = &query->servers;
    if (session->query && is_for_same_place(session->query, query))
        return true;
    for (size_t i = 0; !connect_to(session, servers->count ? servers->items[i] : NULL, err);)
        if (++i >= servers->count || err->kind == ERROR_CANCELLED)
            return false;
    session->query = configure(session, query->database, err) ? query : NULL;
    return session->query != NULL;
}
