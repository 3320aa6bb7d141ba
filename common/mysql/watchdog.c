#include "common/mysql/watchdog.h"

#include <assert.h>
#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/random.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/thread.h"

enum {
    SLOTS = 16, /* the sessions that one script can kill */
    PING_MS = 1000,
    CLOSING_MS = 1000,
    LOCK_WAIT_S = 5, /* for a session that has been closed to let go of its named lock */
};

struct watchdog {
    struct watchdog *next;
    unsigned taken;           /* a bit for each slot */
    struct endpoint endpoint; /* owns only its host */
    char name[32];            /* of the heartbeat's lock; a slot's has its number appended */
    struct cancel *stop;      /* asks the thread to end */
    struct cancel *cancel;    /* cuts the two sessions, which only the thread uses once it runs */
    struct connection *heartbeat, *killer;
    pthread_t thread;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards the list, and `taken` */
static struct watchdog *watchdogs;

/* Runs a query about named locks, which must answer 1. */
static bool confirm(struct connection *connection, struct buffer *sql, struct error *err)
{
    struct buffer answer = {0};
    bool ok = connection_fetch(connection, buffer_text(sql), &answer, err) &&
              (text_equal(buffer_text(&answer), "1") ||
               error_set(err, ERROR_FATAL, "its sessions do not see each other's named locks"));
    buffer_free(&answer);
    buffer_free(sql);
    return ok;
}

static bool open_session(struct watchdog *watchdog, struct connection **session, struct error *err)
{
    struct connection_settings settings = {&watchdog->endpoint, watchdog->cancel,
                                           .has_heartbeat = true, .has_worked = true};
    return (*session = connection_open(&settings, err)) &&
           connection_expire_if_silent(*session, true, err);
}

/* The script kills no one if its wait is interrupted. Its answers are left unread. */
static bool send_script(struct watchdog *watchdog, struct error *err)
{
    MYSQL *mysql = watchdog->killer->mysql;
    struct buffer script = {0};
    buffer_printf(&script, WATCHDOG_STATEMENT " = GET_LOCK('%s', 31536000)", watchdog->name);
    for (unsigned slot = 0; slot < SLOTS; slot++)
        buffer_printf(&script,
                      "; SET @step = COALESCE(CONCAT('KILL ', IF(@tailrace_is_lost,"
                      " IS_USED_LOCK('%s %u'), NULL)), 'DO 0'); PREPARE step FROM @step;"
                      " EXECUTE step",
                      watchdog->name, slot);
    bool ok = !mysql_set_server_option(mysql, MYSQL_OPTION_MULTI_STATEMENTS_ON) &&
              !mysql_send_query(mysql, script.data, script.length);
    buffer_free(&script);
    return ok || connection_fail(watchdog->killer, err);
}

static void close_session(struct connection **session)
{
    connection_close(*session);
    *session = NULL;
}

static bool open_heartbeat(struct watchdog *watchdog, struct error *err)
{
    struct buffer sql = {0};
    if (open_session(watchdog, &watchdog->heartbeat, err)) {
        buffer_printf(&sql, "SELECT GET_LOCK('%s', %d)", watchdog->name, LOCK_WAIT_S);
        if (confirm(watchdog->heartbeat, &sql, err))
            return true;
    }
    close_session(&watchdog->heartbeat);
    return false;
}

/* A killer that a load balancer has sent to another server would get the lock at once. */
static bool open_killer(struct watchdog *watchdog, struct error *err)
{
    struct buffer sql = {0};
    if (open_session(watchdog, &watchdog->killer, err)) {
        buffer_printf(&sql, "SELECT IS_USED_LOCK('%s') IS NOT NULL", watchdog->name);
        if (confirm(watchdog->killer, &sql, err) && send_script(watchdog, err))
            return true;
    }
    close_session(&watchdog->killer);
    return false;
}

static bool open_missing(struct watchdog *watchdog, struct error *err)
{
    return (watchdog->heartbeat || open_heartbeat(watchdog, err)) &&
           (watchdog->killer || open_killer(watchdog, err));
}

static bool has_answered(const struct connection *killer)
{
    return poll(&(struct pollfd){.fd = client_socket(killer->mysql), .events = POLLIN}, 1, 0) > 0;
}

/* Closing the heartbeat session sets the script off. A server would log the killer's session as
 * aborted if it were closed before the script has ended. */
static void run_script(struct watchdog *watchdog)
{
    close_session(&watchdog->heartbeat);
    if (watchdog->killer && !mysql_read_query_result(watchdog->killer->mysql))
        while (!mysql_next_result(watchdog->killer->mysql))
            continue;
    close_session(&watchdog->killer);
}

/* An administrator or a proxy may end either session. What cannot be replaced now is tried again at
 * the next ping; the watched sessions report a lost server themselves. */
static void *keep_pinging(void *argument)
{
    struct watchdog *watchdog = argument;
    struct error err;
    mysql_thread_init();
    while (cancel_sleep(watchdog->stop, PING_MS, &err)) {
        if (watchdog->heartbeat && mysql_ping(watchdog->heartbeat->mysql))
            close_session(&watchdog->heartbeat);
        if (watchdog->killer && has_answered(watchdog->killer))
            close_session(&watchdog->killer);
        if (!open_missing(watchdog, &err))
            log_debug("cannot renew the watchdog's sessions: %s", err.message);
    }
    run_script(watchdog);
    mysql_thread_end();
    cancel_request(watchdog->cancel);
    return NULL;
}

static void watchdog_free(struct watchdog *watchdog)
{
    connection_close(watchdog->heartbeat);
    cancel_free(watchdog->stop);
    cancel_free(watchdog->cancel);
    free(watchdog->endpoint.host);
    free(watchdog);
}

/* NULL on failure. */
static struct watchdog *watchdog_start(const struct endpoint *endpoint, struct error *err)
{
    struct watchdog *watchdog = memory_zeroed(1, sizeof *watchdog);
    *watchdog = (struct watchdog){
        .endpoint = *endpoint, .stop = cancel_new(NULL), .cancel = cancel_new(NULL)};
    watchdog->endpoint.host = string_copy(endpoint->host);
    watchdog->endpoint.timeout_s = LOST_CLIENT_S;
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        random = (uint64_t)clock_steady_us();
    snprintf(watchdog->name, sizeof watchdog->name, "tailrace %" PRIx64, random);
    if (!open_missing(watchdog, err)) {
        watchdog_free(watchdog);
        return NULL;
    }
    thread_start(&watchdog->thread, keep_pinging, watchdog);
    return watchdog;
}

static bool has_room_for(const struct watchdog *watchdog, const struct endpoint *endpoint)
{
    return watchdog->taken != (1U << SLOTS) - 1 && watchdog->endpoint.port == endpoint->port &&
           text_equal(watchdog->endpoint.host, endpoint->host) &&
           text_equal(watchdog->endpoint.user, endpoint->user);
}

static bool take_slot(struct connection *connection, struct error *err)
{
    pthread_mutex_lock(&mutex);
    struct watchdog **link = &watchdogs;
    while (*link && !has_room_for(*link, connection->endpoint))
        link = &(*link)->next;
    if (!*link)
        *link = watchdog_start(connection->endpoint, err);
    struct watchdog *watchdog = connection->watchdog = *link;
    if (watchdog) {
        connection->watchdog_slot = (unsigned)__builtin_ctz(~watchdog->taken);
        watchdog->taken |= 1U << connection->watchdog_slot;
    }
    pthread_mutex_unlock(&mutex);
    return watchdog != NULL;
}

bool watchdog_watch(struct connection *connection, struct error *err)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (take_slot(connection, err)) {
        const char *name = connection->watchdog->name;
        struct buffer sql = {0};
        buffer_printf(&sql, "SELECT GET_LOCK('%s %u', %d) AND IS_USED_LOCK('%s') IS NOT NULL", name,
                      connection->watchdog_slot, LOCK_WAIT_S, name);
        if (confirm(connection, &sql, err))
            return true;
    }
    if (err->kind != ERROR_FATAL)
        return false;
    if (!atomic_flag_test_and_set(&has_warned))
        log_warning("if the network is cut, %s:%u will keep this job's read views and table locks "
                    "until its sessions are killed, because GET_LOCK does not work there: %s",
                    connection->endpoint->host, connection->endpoint->port, err->message);
    return true;
}

void watchdog_release(struct watchdog *watchdog, unsigned slot)
{
    pthread_mutex_lock(&mutex);
    assert(watchdog->taken & 1U << slot);
    bool is_idle = !(watchdog->taken &= ~(1U << slot));
    if (is_idle) {
        struct watchdog **link = &watchdogs;
        while (*link != watchdog)
            link = &(*link)->next;
        *link = watchdog->next;
    }
    pthread_mutex_unlock(&mutex);
    if (!is_idle)
        return;
    /* The thread ends this sleep when it is done. It is cut off if the server does not answer. */
    cancel_request(watchdog->stop);
    cancel_sleep(watchdog->cancel, CLOSING_MS, &(struct error){0});
    cancel_request(watchdog->cancel);
    pthread_join(watchdog->thread, NULL);
    watchdog_free(watchdog);
}
