/* warden.c: an open view holds back the server's purge, and an ALTER that waits for a pinned table
 * blocks all its users. A channel can be stuck behind the sink, so it is ended from outside. */
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/mysql/key.h"
#include "snapshot/crew.h"

enum { TICK_US = 200000, IDLE_PINS_PER_TICK = 200 };

struct warden {
    struct scan *scan;
    struct connection *connection; /* NULL until it is needed */
    uint64_t dismissed;            /* a bit for each channel */
    size_t next_pin;
};

static bool ensure_connected(struct warden *warden, struct error *err)
{
    return warden->connection ||
           ((warden->connection = source_connect(warden->scan->source, err)) &&
            connection_run(warden->connection, err, "SET lock_wait_timeout = 1"));
}

/* Cutting the socket would not do: a server that is blocked in sending rows does not notice. */
static bool dismiss(struct warden *warden, uint64_t channels, struct error *err)
{
    enum { SERVER_NO_SESSION = 1094 };
    struct scan *scan = warden->scan;
    channels &= ~warden->dismissed;
    warden->dismissed |= channels;
    for (; channels; channels &= channels - 1) {
        struct channel *channel = &scan->channels[__builtin_ctzll(channels)];
        cancel_request(channel->view->cancel);
        if (!ensure_connected(warden, err) ||
            (!connection_run(warden->connection, err, "KILL CONNECTION %lu", channel->session) &&
             warden->connection->error_number != SERVER_NO_SESSION))
            return false;
    }
    return true;
}

/* Whatever waits for a table makes a new reader wait too. Seeing it so needs no privilege. */
static bool yield_if_awaited(struct warden *warden, struct stint *stint, struct error *err)
{
    struct scan *scan = warden->scan;
    if (!ensure_connected(warden, err))
        return false;
    if (connection_run(warden->connection, err, "SELECT 1 FROM %s LIMIT 0", stint->tracked->id))
        return true;
    if (warden->connection->error_number != SERVER_LOCK_TIMEOUT)
        return connection_found_nothing(warden->connection);
    log_info("a statement is waiting for %s.%s, so its copy makes way", stint->tracked->db,
             stint->tracked->name);
    pthread_mutex_lock(&scan->mutex);
    stint->closed = scan->winds_down = true;
    uint64_t holders = stint->pinned_by;
    pthread_mutex_unlock(&scan->mutex);
    return dismiss(warden, holders, err);
}

static void add_if_pinned(const struct warden *warden, struct stint *stint, struct stint **stints,
                          size_t *count)
{
    if (stint && stint->pinned_by & ~warden->dismissed && (!*count || stints[*count - 1] != stint))
        stints[(*count)++] = stint;
}

static bool check_pins(struct warden *warden, struct error *err)
{
    struct scan *scan = warden->scan;
    struct stint *stints[64 + IDLE_PINS_PER_TICK];
    size_t count = 0;
    pthread_mutex_lock(&scan->mutex);
    for (size_t i = 0; i < scan->boundary->view_count; i++)
        add_if_pinned(warden, scan->channels[i].stint, stints, &count);
    /* MariaDB also keeps the pins of the tables that a view is done with. */
    for (size_t i = 0;
         scan->source->server.mariadb && i < scan->stint_count && count < COUNT_OF(stints); i++)
        add_if_pinned(warden, &scan->stints[warden->next_pin++ % scan->stint_count], stints,
                      &count);
    pthread_mutex_unlock(&scan->mutex);
    for (size_t i = 0; i < count; i++)
        if (!yield_if_awaited(warden, stints[i], err))
            return false;
    return true;
}

/* A table without a usable key would have to start again, so the views last until it is done. */
static uint64_t channels_to_end(struct scan *scan, int64_t deadline_us)
{
    uint64_t channels = 0;
    pthread_mutex_lock(&scan->mutex);
    scan->winds_down |= scan->has_delivered && clock_steady_us() >= deadline_us;
    for (size_t i = 0; scan->winds_down && i < scan->boundary->view_count; i++) {
        const struct channel *channel = &scan->channels[i];
        if (channel->stint && !key_is_usable(channel->stint->tracked->definition) &&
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

void *warden_run(void *argument)
{
    struct scan *scan = argument;
    struct warden warden = {.scan = scan};
    int64_t deadline_us = clock_steady_us() + scan->plan->view_s * 1000000;
    struct error err;
    mysql_thread_init();
    while (!scan->boundary->is_table_lock && await_tick(scan))
        if (!check_pins(&warden, &err) ||
            !dismiss(&warden, channels_to_end(scan, deadline_us), &err))
            scan_fail(scan, &err);
    connection_close(warden.connection);
    mysql_thread_end();
    return NULL;
}
