#include "snapshot/query_session.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/config/url.h"
#include "common/mysql/watchdog.h"

void line_close(struct line *line)
{
    connection_close(line->connection);
    free(line->endpoint.host);
    *line = (struct line){.job = line->job, .source = line->source};
}

static bool is_for_same_place(const struct query *a, const struct query *b)
{
    bool is_same = a->servers.count == b->servers.count && text_equal(a->database, b->database);
    for (size_t i = 0; is_same && i < a->servers.count; i++)
        is_same = text_equal(a->servers.items[i], b->servers.items[i]);
    return is_same;
}

/* NULL stands for the job's own. */
static bool dial(struct line *line, const char *server, struct error *err)
{
    const struct source *source = line->source;
    line_close(line);
    line->endpoint = *source->endpoint;
    line->endpoint.host = server ? NULL : string_copy(source->endpoint->host);
    return (!server || url_read_address(server, &line->endpoint, err)) &&
           (line->connection = connection_open(
                &(struct dialling){&line->endpoint, source->cancel, false, source->has_worked},
                err)) &&
           watchdog_watch(line->connection, err);
}

/* The user's SQL is to mean what it does in any other client. */
static bool configure(struct line *line, const char *database, struct error *err)
{
    struct connection *connection = line->connection;
    const struct strings *statements = &line->job->source.session;
    if ((database && mysql_select_db(connection->mysql, database) &&
         !connection_fail(connection, err)) ||
        !connection_run(connection, err, "SET time_zone = DEFAULT, sql_mode = DEFAULT"))
        return false;
    for (size_t i = 0; i < statements->count; i++)
        if (!connection_run(connection, err, "%s", statements->items[i]))
            return error_wrap(err, "source.session[%zu]", i);
    return connection_run(connection, err, "SET NAMES utf8mb4");
}

bool line_ready(struct line *line, const struct query *query, struct error *err)
{
    const struct strings *servers = &query->servers;
    if (line->query && is_for_same_place(line->query, query))
        return true;
    for (size_t i = 0; !dial(line, servers->count ? servers->items[i] : NULL, err);)
        if (++i >= servers->count || err->kind == ERROR_CANCELLED)
            return false;
    line->query = configure(line, query->database, err) ? query : NULL;
    return line->query != NULL;
}
