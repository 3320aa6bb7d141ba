#include "sinks/database/link.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "sinks/database/driver.h"

const struct driver *driver_of(const struct job *job)
{
    return job->sink.kind == SINK_MYSQL ? &mysql_driver : &postgresql_driver;
}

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
static bool identify_server(struct link *link, struct error *err)
{
    return link_run(link, err, "BEGIN") &&
           link_finish(link,
                       link_fetch(link, &link->server_identity, err, "SELECT %s",
                                  link->driver->server_identity),
                       err) &&
           (link->server_identity.length ||
            error_set(err, ERROR_SETUP,
                      "the target has forgotten the settings of the job's session. Have the proxy "
                      "keep each client on one server connection, or name the server itself in "
                      "sink.url"));
}

bool link_ready(struct link **link, const struct hookup *hookup, enum purpose purpose,
                struct error *err)
{
    if (*link && clock_steady_ms() - (*link)->used_ms > LINK_IDLE_S * 1000 / 2)
        link_close(link);
    if (!*link && (*link = driver_of(hookup->job)->open(hookup, purpose, err)) &&
        !identify_server(*link, err))
        link_close(link);
    return *link != NULL;
}

void link_close(struct link **link)
{
    if (!*link)
        return;
    buffer_free(&(*link)->sql);
    buffer_free(&(*link)->server_identity);
    (*link)->driver->close(*link);
    *link = NULL;
}

bool link_send(struct link *link, const char *sql, const struct taker *taker, struct error *err)
{
    link->fault = FAULT_OTHER;
    bool ok = link->driver->send(link, sql, taker, err);
    link->used_ms = clock_steady_ms();
    return ok;
}

static bool send_formatted(struct link *link, const struct taker *taker, struct error *err,
                           const char *format, va_list args)
{
    char *sql;
    if (vasprintf(&sql, format, args) < 0)
        return error_set(err, ERROR_FATAL, "out of memory");
    bool ok = link_send(link, sql, taker, err);
    free(sql);
    return ok;
}

bool link_run(struct link *link, struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    bool ok = send_formatted(link, NULL, err, format, args);
    va_end(args);
    return ok;
}

static void take_value(void *value, const struct cell *cells)
{
    buffer_add(value, cells[0].text, cells[0].length);
}

bool link_fetch(struct link *link, struct buffer *value, struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    bool ok = send_formatted(link, &(struct taker){take_value, value}, err, format, args);
    va_end(args);
    return ok;
}

static void take_presence(void *found, const struct cell *cells)
{
    (void)cells;
    *(bool *)found = true;
}

bool link_finds(struct link *link, bool *found, struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    *found = false;
    bool ok = send_formatted(link, &(struct taker){take_presence, found}, err, format, args);
    va_end(args);
    return ok;
}

void link_roll_back(struct link *link)
{
    enum fault fault = link->fault;
    link_send(link, "ROLLBACK", NULL, &(struct error){0});
    link->fault = fault;
}

bool link_finish(struct link *link, bool ok, struct error *err)
{
    if (ok)
        return link_send(link, "COMMIT", NULL, err);
    if (err->kind != ERROR_TRANSIENT || link->fault) /* or else the connection is gone */
        link_roll_back(link);
    return false;
}
