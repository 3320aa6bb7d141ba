#include "snapshot/quiet.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/mysql/watchdog.h"

/* On a server that is never idle, the time that counts as "long" grows from the first tolerance to
 * the last. */
enum { FIRST_TOLERANCE_MS = 40, LAST_TOLERANCE_MS = 1000, REPORT_AFTER_MS = 1000 };

bool quiet_check_privilege(struct source *source, struct error *err)
{
    if (connection_run(source->control, err, "SELECT 1 FROM information_schema.INNODB_CMP"))
        return true;
    connection_needs(source->control, "PROCESS", "*.*", err);
    if (err->kind == ERROR_SETUP)
        log_warning("long queries cannot be seen, so the lock may stall writers behind one: %s",
                    err->message);
    return err->kind == ERROR_SETUP || err->kind == ERROR_FATAL;
}

struct wait {
    struct source *source;
    const char *condition; /* in SQL, for the statements that count */
    const struct locking *locking;
    int64_t deadline_ms;
    bool may_follow; /* the tail may follow the binlog during the wait */
};

/* Reads the process list. With an `elapsed_ms` of 0, it fills the map with every running statement;
 * otherwise it keeps only those that are still running. Statements are identified by connection and
 * checksum, since their text may hold secrets. */
static bool sample(const struct wait *wait, struct map *running, int64_t elapsed_ms,
                   struct error *err)
{
    enum { IDENTITY, SECONDS, DESCRIPTION };
    MYSQL_RES *rows = connection_query(
        wait->source->control, err,
        "SELECT CONCAT(ID, ':', CRC32(INFO)), TIME, CONCAT('connection ', ID, ' of user ', USER)"
        " FROM information_schema.PROCESSLIST WHERE ID <> CONNECTION_ID()"
        " AND COMMAND IN ('Query', 'Execute') AND COALESCE(INFO, '') NOT LIKE '" WATCHDOG_STATEMENT
        "%%' AND (%s)",
        wait->condition);
    if (!rows)
        return false;
    struct map still = {0};
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        /* A younger statement with the same text is a repeat, not the same one. */
        bool same = map_get(running, row[IDENTITY]) &&
                    (strtoll(row[SECONDS], NULL, 10) + 1) * 1000 > elapsed_ms - REPORT_AFTER_MS;
        if (!elapsed_ms || same)
            free(map_put(&still, row[IDENTITY], string_copy(row[DESCRIPTION])));
    }
    mysql_free_result(rows);
    map_free(running, free);
    *running = still;
    return true;
}

static bool pass_time(const struct wait *wait, bool is_long, struct error *err)
{
    enum { LONG_STEP_MS = 500, SHORT_STEP_MS = 2 };
    if (is_long && wait->may_follow)
        return wait->locking->pause(wait->locking->context, LONG_STEP_MS, err);
    return cancel_sleep(wait->source->cancel, is_long ? LONG_STEP_MS : SHORT_STEP_MS, err);
}

/* Waits until every statement that is running now has ended. */
static bool outlast(const struct wait *wait, struct error *err)
{
    struct map running = {0};
    int64_t start_ms = clock_steady_ms();
    bool ok = sample(wait, &running, 0, err), reported = false;
    while (ok && running.count) {
        int64_t elapsed_ms = clock_steady_ms() - start_ms;
        const char *who = running.entries[0].value;
        if (elapsed_ms >= REPORT_AFTER_MS && !reported) {
            log_info("waiting for a long statement (%s) to end before taking the lock; nothing is "
                     "blocked meanwhile",
                     who);
            reported = true;
        }
        if (start_ms + elapsed_ms > wait->deadline_ms)
            ok = error_set(err, wait->locking->timeout_kind,
                           "a long statement (%s) is still running, and locking behind it would "
                           "stall writers. Let it end, or raise snapshot.lockWaitSeconds",
                           who);
        else
            ok = pass_time(wait, reported, err) && sample(wait, &running, elapsed_ms + 1, err);
    }
    map_free(&running, free);
    return ok;
}

bool quiet_outlast_commits(struct source *source, const struct locking *locking,
                           int64_t deadline_ms, struct error *err)
{
    struct wait wait = {source,
                        "STATE LIKE '%commit%' OR STATE LIKE '%semi-sync%' OR STATE = 'query end' "
                        "OR INFO = 'COMMIT'",
                        locking, deadline_ms, false};
    return cancel_sleep(source->cancel, REPORT_AFTER_MS, err) && outlast(&wait, err);
}

bool quiet_await(struct source *source, const struct locking *locking, int64_t deadline_ms,
                 struct error *err)
{
    struct wait wait = {source, "INFO <> 'COMMIT'", locking, deadline_ms, true};
    if (source->server.mariadb) /* its lock does not wait for readers */
        wait.condition =
            "INFO <> 'COMMIT' AND (TRIM(INFO) NOT LIKE 'SELECT%' OR INFO LIKE '%FOR%UPDATE%')";
    /* Whatever began during a long wait may be long itself, so the last wait must be short. */
    for (int64_t tolerance_ms = FIRST_TOLERANCE_MS;;) {
        int64_t start_ms = clock_steady_ms();
        if (!outlast(&wait, err))
            return false;
        if (clock_steady_ms() - start_ms <= tolerance_ms)
            return true;
        if (tolerance_ms < LAST_TOLERANCE_MS)
            tolerance_ms += tolerance_ms / 2;
    }
}
