#include "common/mysql/script.h"

#include "common/mysql/error_class.h"

enum {
    SERVER_SYNTAX_ERROR = 1064,
    FEWEST_QUERIES = 4,    /* turning multi-statements on and off takes two trips itself */
    MOST_BYTES = 64 << 10, /* of a request; far below any usual max_allowed_packet */
    FEWEST_BYTES = 1 << 10,
};

struct run {
    const struct script *script;
    struct connection *connection;
    size_t next;       /* the first query without an answer */
    size_t most_bytes; /* of the next request, unless it has one query; 0 sends each alone */
};

/* Gives the number of the query after the request's last. */
static size_t write_request(const struct run *run, struct buffer *request)
{
    const struct strings *queries = &run->script->queries;
    size_t end = run->next;
    do
        buffer_printf(request, "%s%s", end > run->next ? ";" : "", queries->items[end]);
    while (++end < queries->count &&
           request->length + strlen(queries->items[end]) < run->most_bytes);
    return end;
}

/* Stops at the first query that fails, which is then the next. */
static bool read_answers(struct run *run, size_t end, struct error *err)
{
    MYSQL *mysql = run->connection->mysql;
    int status = 0;
    for (; !status; status = mysql_next_result(mysql)) {
        MYSQL_RES *rows = mysql_store_result(mysql);
        if (!rows && mysql_errno(mysql))
            return connection_fail(run->connection, err);
        if (!rows || run->next == end) {
            mysql_free_result(rows);
            return error_set(err, ERROR_TRANSIENT, "the server's answers do not fit the queries");
        }
        run->script->take_rows(run->script->context, run->next++, rows);
        mysql_free_result(rows);
    }
    return status < 0 || connection_fail(run->connection, err);
}

static bool send_request(struct run *run, struct error *err)
{
    struct connection *connection = run->connection;
    struct buffer request = {0};
    size_t first = run->next, end = write_request(run, &request);
    connection->error_number = 0;
    bool ok = mysql_real_query(connection->mysql, request.data, request.length)
                  ? connection_fail(connection, err)
                  : read_answers(run, end, err);
    buffer_free(&request);
    /* What follows a failed query is sent again, so requests shrink while failures are frequent. */
    if (ok)
        run->most_bytes = run->most_bytes < MOST_BYTES / 2 ? run->most_bytes * 2 : MOST_BYTES;
    else if (run->most_bytes / 2 >= FEWEST_BYTES)
        run->most_bytes /= 2;
    if (ok || !connection->error_number || run->next == end)
        return ok;
    /* A proxy may agree to multi-statements, and not pass that on to the server. */
    if (connection->error_number == SERVER_SYNTAX_ERROR && end - first > 1) {
        run->most_bytes = 0;
        return true;
    }
    const struct script *script = run->script;
    return script->take_failure && script->take_failure(script->context, run->next++, err);
}

/* Fails only if the connection is lost. A refusal leaves *is_allowed false. */
static bool allow_many(struct connection *connection, bool *is_allowed, struct error *err)
{
    *is_allowed = !mysql_set_server_option(connection->mysql, MYSQL_OPTION_MULTI_STATEMENTS_ON);
    unsigned number = mysql_errno(connection->mysql);
    return *is_allowed || (number && error_number_class(number) != ERROR_CLASS_LOST) ||
           connection_fail(connection, err);
}

bool script_run(const struct script *script, struct connection *connection, struct error *err)
{
    bool is_allowed = false;
    bool ok = script->queries.count < FEWEST_QUERIES || allow_many(connection, &is_allowed, err);
    struct run run = {script, connection, .most_bytes = is_allowed ? MOST_BYTES : 0};
    while (ok && run.next < script->queries.count)
        ok = send_request(&run, err);
    if (is_allowed && mysql_set_server_option(connection->mysql, MYSQL_OPTION_MULTI_STATEMENTS_OFF))
        return ok && connection_fail(connection, err);
    return ok;
}
