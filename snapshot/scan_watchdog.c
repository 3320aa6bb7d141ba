/* scan_watchdog.c: ends channels whose read views are harming the server.
 *
 * An open view holds back InnoDB's purge, and an ALTER that waits for a pinned table blocks all the
 * table's users. A channel can be stuck behind a slow sink and notice neither, so this thread
 * checks five times a second, and kills the channel's session. */
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/mysql/key.h"
#include "snapshot/scan_internal.h"

enum { TICK_US = 200000, IDLE_PINS_PER_TICK = 200 };

struct scan_watchdog {
    struct scan *scan;
    struct connection *connection; /* NULL until it is needed */
    uint64_t killed;               /* a bit for each channel */
    size_t next_pin;
};

static bool ensure_connected(struct scan_watchdog *watchdog, struct error *err)
{
    return watchdog->connection ||
           ((watchdog->connection = source_connect(watchdog->scan->source, err)) &&
            connection_run(watchdog->connection, err, "SET lock_wait_timeout = 1"));
}

/* Ends the channels' sessions with KILL. Cutting the socket would not do: a server that is blocked
 * in sending rows does not notice. */
static bool kill_channels(struct scan_watchdog *watchdog, uint64_t channels, struct error *err)
{
    enum { SERVER_NO_SESSION = 1094 };
    struct scan *scan = watchdog->scan;
    channels &= ~watchdog->killed;
    watchdog->killed |= channels;
    for (; channels; channels &= channels - 1) {
        struct channel *channel = &scan->channels[__builtin_ctzll(channels)];
        cancel_request(channel->view->cancel);
        if (!ensure_connected(watchdog, err) ||
            (!connection_run(watchdog->connection, err, "KILL CONNECTION %lu", channel->session) &&
             watchdog->connection->error_number != SERVER_NO_SESSION))
            return false;
    }
    return true;
}

/* Kills the channels that pin a table, if a statement is waiting for it. Such a statement makes any
 * new reader wait too, so a SELECT that times out reveals it, and needs no privilege. */
static bool yield_if_awaited(struct scan_watchdog *watchdog, struct table_scan *table_scan,
                             struct error *err)
{
    struct scan *scan = watchdog->scan;
    if (!ensure_connected(watchdog, err))
        return false;
    if (connection_run(watchdog->connection, err, "SELECT 1 FROM %s LIMIT 0",
                       table_scan->table_state->id))
        return true;
    if (watchdog->connection->error_number != SERVER_LOCK_TIMEOUT)
        return connection_found_nothing(watchdog->connection);
    log_info("a statement is waiting for %s.%s, so its copy makes way", table_scan->table_state->db,
             table_scan->table_state->name);
    pthread_mutex_lock(&scan->mutex);
    table_scan->closed = scan->winds_down = true;
    uint64_t holders = table_scan->pinned_by;
    pthread_mutex_unlock(&scan->mutex);
    return kill_channels(watchdog, holders, err);
}

static void add_if_pinned(const struct scan_watchdog *watchdog, struct table_scan *table_scan,
                          struct table_scan **table_scans, size_t *count)
{
    if (table_scan && table_scan->pinned_by & ~watchdog->killed &&
        (!*count || table_scans[*count - 1] != table_scan))
        table_scans[(*count)++] = table_scan;
}

static bool check_pins(struct scan_watchdog *watchdog, struct error *err)
{
    struct scan *scan = watchdog->scan;
    struct table_scan *table_scans[64 + IDLE_PINS_PER_TICK];
    size_t count = 0;
    pthread_mutex_lock(&scan->mutex);
    for (size_t i = 0; i < scan->boundary->view_count; i++)
        add_if_pinned(watchdog, scan->channels[i].table_scan, table_scans, &count);
    /* MariaDB also keeps the pins of the tables that a view is done with. */
    for (size_t i = 0; scan->source->server.mariadb && i < scan->table_scan_count &&
                       count < COUNT_OF(table_scans);
         i++)
        add_if_pinned(watchdog, &scan->table_scans[watchdog->next_pin++ % scan->table_scan_count],
                      table_scans, &count);
    pthread_mutex_unlock(&scan->mutex);
    for (size_t i = 0; i < count; i++)
        if (!yield_if_awaited(watchdog, table_scans[i], err))
            return false;
    return true;
}

/* Once the scan winds down, returns the running channels. It returns none while one is on a table
 * without a usable key, whose copy would have to start again. */
static uint64_t channels_to_end(struct scan *scan, int64_t deadline_us)
{
    uint64_t channels = 0;
    pthread_mutex_lock(&scan->mutex);
    scan->winds_down |= scan->has_delivered && clock_steady_us() >= deadline_us;
    for (size_t i = 0; scan->winds_down && i < scan->boundary->view_count; i++) {
        const struct channel *channel = &scan->channels[i];
        if (channel->table_scan && !key_is_usable(channel->table_scan->table_state->definition) &&
            !cancel_is_requested(channel->view->cancel)) {
            channels = 0;
            break;
        }
        channels |= channel->has_ended ? 0 : channel->bit;
    }
    pthread_mutex_unlock(&scan->mutex);
    return channels;
}

static bool await_tick(struct scan *scan)
{
    int64_t tick_us = clock_steady_us() + TICK_US;
    pthread_mutex_lock(&scan->mutex);
    while (scan->running && condition_wait_until(&scan->changed, &scan->mutex, tick_us))
        continue;
    bool goes_on = scan->running && !scan->failed;
    pthread_mutex_unlock(&scan->mutex);
    return goes_on;
}

void *scan_watchdog_run(void *argument)
{
    struct scan *scan = argument;
    struct scan_watchdog watchdog = {.scan = scan};
    int64_t deadline_us = clock_steady_us() + scan->plan->view_s * 1000000;
    struct error err;
    mysql_thread_init();
    while (!scan->boundary->is_table_lock && await_tick(scan))
        if (!check_pins(&watchdog, &err) ||
            !kill_channels(&watchdog, channels_to_end(scan, deadline_us), &err))
            scan_fail(scan, &err);
    connection_close(watchdog.connection);
    mysql_thread_end();
    return NULL;
}
