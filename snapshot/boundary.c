#include "snapshot/boundary.h"

#include "common/base/clock.h"
#include "common/base/escape.h"
#include "common/base/log.h"
#include "snapshot/quiet.h"
#include "snapshot/reader.h"

#include <stdlib.h>

/* One second is the least that a server accepts, and the most that writers queue behind us. */
#define LOCK_SETTINGS "SET lock_wait_timeout = 1"
enum { FIRST_PAUSE_MS = 500, LONGEST_PAUSE_MS = 16000 };

/* The state of taking one boundary, across its retries. */
struct acquisition {
    struct boundary *boundary;
    struct source *source;
    struct locking *locking;
    struct connection *locker;
    int64_t pause_ms, deadline_ms;
};

static struct acquisition acquisition_new(struct boundary *boundary, struct source *source,
                                          struct locking *locking)
{
    return (struct acquisition){boundary, source, locking, .pause_ms = FIRST_PAUSE_MS,
                                .deadline_ms = clock_steady_ms() + locking->wait_s * 1000};
}

static bool open_connections(struct boundary *boundary, struct source *source, size_t count,
                             struct error *err)
{
    *boundary = (struct boundary){.views = memory_zeroed(count, sizeof(struct connection *))};
    while (boundary->view_count < count) {
        struct connection *view = reader_connect(source, err);
        if (!view)
            return false;
        boundary->views[boundary->view_count++] = view;
        if (!connection_run(view, err, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ") ||
            !connection_run(view, err, LOCK_SETTINGS))
            return false;
    }
    return true;
}

static bool note_position(const struct acquisition *acquisition, struct error *err)
{
    acquisition->boundary->time_ms = clock_wall_ms();
    return acquisition->source->lacks_binlog ||
           server_binlog_end(&acquisition->source->server, acquisition->locker,
                             &acquisition->boundary->position, err);
}

static bool note_gtids(const struct acquisition *acquisition, struct error *err)
{
    const struct server *server = &acquisition->source->server;
    struct gtids *gtids = &acquisition->boundary->gtids;
    if (!server->has_gtids || acquisition->source->lacks_binlog)
        return true;
    struct buffer text = {0};
    bool ok = server_gtids(server, acquisition->locker, false, &text, err);
    gtids_free(gtids);
    gtids->is_known = ok && gtids_add(gtids, buffer_text(&text));
    buffer_free(&text);
    return ok &&
           (!server->mariadb || server_add_unlogged_gtids(server, acquisition->locker, gtids, err));
}

/* Pings the locking session meanwhile, because opening many views over a slow link can take longer
 * than that session may be silent. */
static bool open_views(const struct acquisition *acquisition, struct error *err)
{
    enum { PING_MS = 1000 };
    struct boundary *boundary = acquisition->boundary;
    int64_t heard_ms = clock_steady_ms();
    for (size_t i = 0; i < boundary->view_count; i++) {
        if (!connection_run(boundary->views[i], err,
                            "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"))
            return false;
        if (clock_steady_ms() - heard_ms < PING_MS)
            continue;
        if (mysql_ping(acquisition->locker->mysql))
            return connection_fail(acquisition->locker, err);
        heard_ms = clock_steady_ms();
    }
    return true;
}

/* Unlocks after success and failure alike, since even a failed FLUSH can keep the lock. Only a
 * successful unlock proves that the connection, and so the lock, lasted while the views were
 * opened. The locking session keeps its earlier error number, for back_off. */
static bool unlock(const struct acquisition *acquisition, bool ok, int64_t start_us,
                   struct error *err)
{
    struct connection *locker = acquisition->locker;
    unsigned number = locker->error_number;
    struct error *unlock_err = ok ? err : &(struct error){0};
    bool is_unlocked = connection_run(locker, unlock_err, "UNLOCK TABLES");
    acquisition->boundary->lock_us = clock_steady_us() - start_us;
    if (!is_unlocked || !connection_expire_if_silent(locker, false, unlock_err))
        return false;
    locker->error_number = number;
    return ok;
}

/* After a lock has timed out, pauses to let the writers run. False if it failed for another reason,
 * or the deadline is near. */
static bool back_off(struct acquisition *acquisition, const char *what, struct error *err)
{
    unsigned number = acquisition->locker->error_number;
    if (number != SERVER_LOCK_TIMEOUT && number != SERVER_DEADLOCK && number != SERVER_INTERRUPTED)
        return false;
    acquisition->locker->error_number = 0;
    if (clock_steady_ms() + acquisition->pause_ms > acquisition->deadline_ms)
        return error_set(err, acquisition->locking->timeout_kind,
                         "could not lock %s, because other statements keep it busy. Try at a "
                         "quieter time, or raise snapshot.lockWaitSeconds",
                         what);
    log_warning("could not lock %s within a second; let go, and trying again", what);
    bool ok =
        acquisition->locking->pause(acquisition->locking->context, acquisition->pause_ms, err);
    if (acquisition->pause_ms < LONGEST_PAUSE_MS)
        acquisition->pause_ms *= 2;
    return ok;
}

/* Nothing under the lock grows with the number or size of the tables, beyond the server's flush. */
static bool take_globally(struct acquisition *acquisition, struct error *err)
{
    do {
        if (!quiet_await(acquisition->source, acquisition->locking, acquisition->deadline_ms,
                         err) ||
            !connection_expire_if_silent(acquisition->locker, true, err))
            return false;
        int64_t start_us = clock_steady_us();
        bool ok = connection_run(acquisition->locker, err, "FLUSH TABLES WITH READ LOCK") &&
                  open_views(acquisition, err) && note_position(acquisition, err) &&
                  note_gtids(acquisition, err);
        if (unlock(acquisition, ok, start_us, err))
            return true;
    } while (back_off(acquisition, "the server", err));
    return connection_needs(acquisition->locker, "RELOAD", "*.*", err);
}

/* Adds the id of each prepared XA transaction to the set. */
static bool list_prepared(const struct acquisition *acquisition, struct map *ids, struct error *err)
{
    enum { FORMAT, GLOBAL_LENGTH, BRANCH_LENGTH, DATA };
    MYSQL_RES *rows = connection_query(acquisition->locker, err, "XA RECOVER");
    if (!rows)
        return false;
    struct buffer id = {0};
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows)); id.length = 0) {
        buffer_printf(&id, "%s,%s,", row[FORMAT], row[GLOBAL_LENGTH]);
        add_hex(&id, row[DATA], mysql_fetch_lengths(rows)[DATA]);
        map_put(ids, buffer_text(&id), ids);
    }
    buffer_free(&id);
    mysql_free_result(rows);
    return true;
}

/* Says whether all these transactions are still prepared. One that is being committed reaches the
 * binlog before it leaves XA RECOVER, so the process list is checked for commits first. */
static bool are_still_prepared(const struct acquisition *acquisition, const struct map *ids,
                               bool *answer, struct error *err)
{
    if ((*answer = !ids->count))
        return true;
    struct buffer committing = {0};
    struct map now = {0};
    bool ok = connection_fetch(acquisition->locker,
                               "SELECT ID FROM information_schema.PROCESSLIST"
                               " WHERE ID <> CONNECTION_ID() AND INFO LIKE 'XA%COMMIT%'",
                               &committing, err) &&
              list_prepared(acquisition, &now, err);
    *answer = !committing.length;
    MAP_EACH(id, ids)
        *answer &= map_get(&now, id->key) != NULL;
    map_free(&now, NULL);
    buffer_free(&committing);
    return ok;
}

/* On MySQL 5.7 and MariaDB, a table lock does not hold off the commit of a prepared XA transaction.
 * One that commits between the views and the position would be in neither the copy nor the tail. */
static bool open_views_between_commits(const struct acquisition *acquisition, struct error *err)
{
    enum { MOST_TRIES = 20 };
    const struct server *server = &acquisition->source->server;
    bool lets_xa_commit = server->mariadb || server->version < 80000, ok = true, is_exact = false;
    for (int tries = 0; ok && !is_exact && tries < MOST_TRIES; tries++) {
        struct map prepared = {0};
        ok = (!lets_xa_commit || list_prepared(acquisition, &prepared, err)) &&
             open_views(acquisition, err) && note_position(acquisition, err) &&
             are_still_prepared(acquisition, &prepared, &is_exact, err);
        map_free(&prepared, NULL);
    }
    return ok && (is_exact || error_set(err, ERROR_TRANSIENT,
                                        "XA transactions keep committing under the tables' lock. "
                                        "Set snapshot.lock to global"));
}

static bool take_by_tables(struct acquisition *acquisition, const struct map *tables,
                           struct error *err)
{
    struct buffer sql = {0};
    MAP_EACH(table, tables)
        buffer_printf(&sql, "%s%s READ", sql.length ? ", " : "LOCK TABLES ", table->key);
    bool ok;
    do {
        int64_t start_us = clock_steady_us();
        ok = connection_expire_if_silent(acquisition->locker, true, err) &&
             (!sql.length || connection_run(acquisition->locker, err, "%s", buffer_text(&sql))) &&
             open_views_between_commits(acquisition, err);
        ok = unlock(acquisition, ok, start_us, err);
    } while (!ok && back_off(acquisition, "the tables", err));
    buffer_free(&sql);
    return ok || (acquisition->boundary->is_void = connection_found_nothing(acquisition->locker));
}

/* Without a lock, a transaction is in the binlog before a view can see it. So the position is read
 * well before the views are opened: changes may then repeat, but none is lost. */
static bool take_unlocked(struct acquisition *acquisition, struct error *err)
{
    return note_position(acquisition, err) &&
           (acquisition->source->lacks_binlog ||
            quiet_outlast_commits(acquisition->source, acquisition->locking,
                                  acquisition->deadline_ms, err)) &&
           open_views(acquisition, err);
}

bool boundary_take(struct boundary *boundary, struct source *source, struct locking *locking,
                   const struct map *tables, size_t view_count, struct error *err)
{
    struct acquisition acquisition = acquisition_new(boundary, source, locking);
    /* The lock has a connection of its own, so closing that ends it whatever has gone wrong. */
    bool ok = open_connections(boundary, source, view_count, err) &&
              (acquisition.locker = source_connect(source, err)) &&
              connection_run(acquisition.locker, err, LOCK_SETTINGS);
    if (ok && locking->chosen == LOCKING_GLOBAL)
        ok = take_globally(&acquisition, err) || locking_fall_back(locking, source, err);
    if (ok && locking->chosen == LOCKING_TABLES)
        ok = take_by_tables(&acquisition, tables, err);
    if (ok && locking->chosen == LOCKING_NONE)
        ok = take_unlocked(&acquisition, err);
    connection_close(acquisition.locker);
    return ok;
}

bool boundary_lock_table(struct boundary *boundary, struct source *source, struct locking *locking,
                         const struct table *table, struct error *err)
{
    struct acquisition acquisition = acquisition_new(boundary, source, locking);
    if (!open_connections(boundary, source, 1, err))
        return false;
    boundary->is_table_lock = true;
    acquisition.locker = boundary->views[0];
    if (locking->chosen == LOCKING_NONE)
        return note_position(&acquisition, err);
    while (!connection_run(acquisition.locker, err, "LOCK TABLES %s READ", table->id)) {
        if ((boundary->is_void = connection_found_nothing(acquisition.locker)))
            return true;
        if (!back_off(&acquisition, table->id, err)) {
            locking_needs_grant(acquisition.locker, table->db, err);
            return error_wrap(err, "%s.%s is not in InnoDB, so it is copied under its own lock",
                              table->db, table->name);
        }
    }
    return note_position(&acquisition, err);
}

void boundary_release(struct boundary *boundary)
{
    for (size_t i = 0; i < boundary->view_count; i++)
        connection_close(boundary->views[i]);
    free(boundary->views);
    gtids_free(&boundary->gtids);
    *boundary = (struct boundary){0};
}
