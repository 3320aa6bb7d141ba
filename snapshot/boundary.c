#include "snapshot/boundary.h"

#include "cdc/base/clock.h"
#include "cdc/base/log.h"
#include "snapshot/quiet.h"

/* One second is the least that a server accepts, and the most that writers queue behind us. */
#define LOCK_SETTINGS "SET lock_wait_timeout = 1"

enum { FIRST_PAUSE_MS = 500, LONGEST_PAUSE_MS = 16000 };

bool boundary_check_privileges(struct source *source, struct error *err)
{
    /* Flushing a table that does not exist needs the same privilege, and does nothing. */
    if (!connection_run(source->control, err, "FLUSH LOCAL TABLES mysql.tailrace_no_such_table"))
        return connection_needs(source->control, "RELOAD", "*.*", err);
    return quiet_check_privilege(source, err);
}

static bool open_connections(struct boundary *boundary, struct source *source, size_t count,
                             struct error *err)
{
    *boundary = (struct boundary){.views = memory_zeroed(count, sizeof(struct connection *))};
    while (boundary->view_count < count) {
        struct connection *view = source_connect(source, 0, err);
        if (!view)
            return false;
        boundary->views[boundary->view_count++] = view;
        /* Text arrives as stored, as it does from the binlog. */
        if (!connection_run(view, err, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ") ||
            !connection_run(view, err, LOCK_SETTINGS ", character_set_results = binary"))
            return false;
    }
    return true;
}

static bool note_position(struct boundary *boundary, struct source *source,
                          struct connection *locker, struct error *err)
{
    boundary->time_ms = clock_wall_ms();
    return server_binlog_end(&source->server, locker, &boundary->position, err);
}

static bool open_views(struct boundary *boundary, struct error *err)
{
    for (size_t i = 0; i < boundary->view_count; i++)
        if (!connection_run(boundary->views[i], err,
                            "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"))
            return false;
    return true;
}

static bool lock_was_refused(const struct connection *connection)
{
    return connection->error_number == SERVER_LOCK_TIMEOUT ||
           connection->error_number == SERVER_DEADLOCK ||
           connection->error_number == SERVER_INTERRUPTED;
}

/* Nothing here grows with the number or size of the tables, beyond the server's own flush. */
static bool try_under_lock(struct boundary *boundary, struct source *source,
                           struct connection *locker, struct error *err)
{
    int64_t start_us = clock_steady_us();
    bool ok = connection_run(locker, err, "FLUSH TABLES WITH READ LOCK") &&
              open_views(boundary, err) && note_position(boundary, source, locker, err);
    /* Even a failed attempt can keep the lock. And only a successful unlock proves that the
     * connection, and so the lock, lasted while the views were opened. */
    ok = connection_run(locker, ok ? err : &(struct error){0}, "UNLOCK TABLES") && ok;
    boundary->lock_us = clock_steady_us() - start_us;
    return ok;
}

/* After a refused lock: lets the writers run, unless the time is up. */
static bool back_off(struct source *source, struct connection *locker, const char *what,
                     int64_t *pause_ms, int64_t deadline_ms, struct error *err)
{
    if (!lock_was_refused(locker))
        return false;
    locker->error_number = 0;
    if (clock_steady_ms() + *pause_ms > deadline_ms)
        return error_set(err, ERROR_TRANSIENT,
                         "could not lock %s, because other statements keep it busy. Try at a "
                         "quieter time, or raise snapshot.lockWaitSeconds",
                         what);
    log_warning("could not lock %s within a second; let go, and trying again", what);
    bool ok = cancel_sleep(source->cancel, *pause_ms, err);
    if (*pause_ms < LONGEST_PAUSE_MS)
        *pause_ms *= 2;
    return ok;
}

bool boundary_take(struct boundary *boundary, struct source *source, size_t view_count,
                   int64_t wait_s, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + wait_s * 1000, pause_ms = FIRST_PAUSE_MS;
    if (!open_connections(boundary, source, view_count, err))
        return false;
    /* On a connection of its own, so that closing it ends the lock whatever has gone wrong. */
    struct connection *locker = source_connect(source, 0, err);
    bool ok = locker && connection_run(locker, err, LOCK_SETTINGS);
    while (ok && (ok = quiet_await(source, deadline_ms, err)) &&
           !try_under_lock(boundary, source, locker, err))
        ok = back_off(source, locker, "the server", &pause_ms, deadline_ms, err);
    connection_close(locker);
    return ok;
}

bool boundary_lock_table(struct boundary *boundary, struct source *source,
                         const struct tracked *tracked, int64_t wait_s, bool *gone,
                         struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + wait_s * 1000, pause_ms = FIRST_PAUSE_MS;
    *gone = false;
    if (!open_connections(boundary, source, 1, err))
        return false;
    boundary->is_table_lock = true;
    struct connection *locker = boundary->views[0];
    while (!connection_run(locker, err, "LOCK TABLES %s READ", tracked->id)) {
        if ((*gone = connection_found_nothing(locker)))
            return true;
        if (!back_off(source, locker, tracked->id, &pause_ms, deadline_ms, err)) {
            struct buffer db = {0};
            add_quoted_name(&db, tracked->db);
            buffer_add_text(&db, ".*");
            connection_needs(locker, "SELECT, LOCK TABLES", buffer_text(&db), err);
            buffer_free(&db);
            return error_wrap(err, "%s.%s is not in InnoDB, so it is copied under its own lock",
                              tracked->db, tracked->name);
        }
    }
    return note_position(boundary, source, locker, err);
}

void boundary_release(struct boundary *boundary)
{
    for (size_t i = 0; i < boundary->view_count; i++)
        connection_close(boundary->views[i]);
    free(boundary->views);
    *boundary = (struct boundary){0};
}
