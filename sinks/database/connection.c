#include "sinks/database/connection.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/config/source_kind.h"
#include "sinks/database/driver.h"

char *driver_id(const struct driver *driver, const char *db, const char *name)
{
    struct buffer id = {0};
    if (db) {
        driver->add_name(&id, db);
        buffer_add_char(&id, '.');
    }
    driver->add_name(&id, name);
    return buffer_take(&id);
}

char *driver_text(const struct driver *driver, const char *text)
{
    struct buffer literal = {0};
    driver->add_text(&literal, text, strlen(text));
    return buffer_take(&literal);
}

/* Asks within a transaction, since a proxy may send any other SELECT to a replica. */
static bool identify_server(struct target_connection *conn, struct error *err)
{
    return target_run(conn, err, "BEGIN") &&
           target_finish(conn,
                         target_fetch(conn, &conn->server_identity, err, "SELECT %s",
                                      conn->driver->server_identity),
                         err) &&
           (conn->server_identity.length ||
            error_set(err, ERROR_SETUP,
                      "the target has forgotten the settings of the job's session. Have the proxy "
                      "keep each client on one server connection, or name the server itself in "
                      "sink.url"));
}

bool target_ready(struct target_connection **conn, const struct connect_options *connect_options,
                  enum purpose purpose, struct error *err)
{
    if (*conn && clock_steady_ms() - (*conn)->used_ms > CONNECTION_IDLE_S * 1000 / 2)
        target_close(conn);
    if (!*conn && (*conn = driver_of(connect_options->job)->open(connect_options, purpose, err)) &&
        !identify_server(*conn, err))
        target_close(conn);
    return *conn != NULL;
}

void target_close(struct target_connection **conn)
{
    if (!*conn)
        return;
    buffer_free(&(*conn)->sql);
    buffer_free(&(*conn)->server_identity);
    (*conn)->driver->close(*conn);
    *conn = NULL;
}

bool target_send(struct target_connection *conn, const char *sql, const struct row_handler *handler,
                 struct error *err)
{
    conn->fault = FAULT_OTHER;
    bool ok = conn->driver->send(conn, sql, handler, err);
    conn->used_ms = clock_steady_ms();
    return ok;
}

bool target_send_script(struct target_connection *conn, const char *sql,
                        struct script_answer *answers, size_t count, size_t *answered,
                        struct error *err)
{
    conn->fault = FAULT_OTHER;
    bool ok = conn->driver->send_script(conn, sql, answers, count, answered, err);
    conn->used_ms = clock_steady_ms();
    return ok && (*answered == count ||
                  error_set(err, ERROR_SETUP,
                            "the target has answered only %zu of %zu statements that were sent "
                            "together. Have the proxy pass on all of a request, or name the "
                            "server itself in sink.url",
                            *answered, count));
}

static bool send_formatted(struct target_connection *conn, const struct row_handler *handler,
                           struct error *err, const char *format, va_list args)
{
    char *sql;
    if (vasprintf(&sql, format, args) < 0)
        return error_set(err, ERROR_FATAL, "out of memory");
    bool ok = target_send(conn, sql, handler, err);
    free(sql);
    return ok;
}

bool target_run(struct target_connection *conn, struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    bool ok = send_formatted(conn, NULL, err, format, args);
    va_end(args);
    return ok;
}

static void take_value(void *value, const struct cell *cells)
{
    buffer_add(value, cells[0].text, cells[0].length);
}

bool target_fetch(struct target_connection *conn, struct buffer *value, struct error *err,
                  const char *format, ...)
{
    va_list args;
    va_start(args, format);
    bool ok = send_formatted(conn, &(struct row_handler){take_value, value}, err, format, args);
    va_end(args);
    return ok;
}

static void take_presence(void *found, const struct cell *cells)
{
    (void)cells;
    *(bool *)found = true;
}

bool target_finds(struct target_connection *conn, bool *found, struct error *err,
                  const char *format, ...)
{
    va_list args;
    va_start(args, format);
    *found = false;
    bool ok = send_formatted(conn, &(struct row_handler){take_presence, found}, err, format, args);
    va_end(args);
    return ok;
}

void target_roll_back(struct target_connection *conn)
{
    enum fault fault = conn->fault;
    target_send(conn, "ROLLBACK", NULL, &(struct error){0});
    conn->fault = fault;
}

bool target_finish(struct target_connection *conn, bool ok, struct error *err)
{
    if (ok)
        return target_send(conn, "COMMIT", NULL, err);
    if (err->kind != ERROR_TRANSIENT || conn->fault) /* or else the connection is gone */
        target_roll_back(conn);
    return false;
}

struct connect_options connect_options_for(const struct job *job, struct cancel *cancel,
                                           bool has_worked)
{
    const struct source_kind *source = job_source_kind(job);
    return (struct connect_options){.job = job,
                                    .cancel = cancel,
                                    .has_worked = has_worked,
                                    .keeps_server_defaults = source->leaves_conversion,
                                    .needs_all_rows = source->mirrors_tables};
}
