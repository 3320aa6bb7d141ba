#include "cdc/base/cancel.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cdc/base/clock.h"

struct cancel {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    atomic_bool requested;
    int *sockets;
    size_t socket_count;
};

struct cancel *cancel_new(void)
{
    struct cancel *cancel = memory_zeroed(1, sizeof *cancel);
    pthread_mutex_init(&cancel->mutex, NULL);
    condition_init(&cancel->changed);
    return cancel;
}

void cancel_free(struct cancel *cancel)
{
    pthread_cond_destroy(&cancel->changed);
    pthread_mutex_destroy(&cancel->mutex);
    free(cancel->sockets);
    free(cancel);
}

/* Closing must reset the connection. After a polite close, a server that is blocked in sending
 * rows would hear nothing for minutes, and keep its locks. */
static void cut(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
    shutdown(socket, SHUT_RDWR);
}

void cancel_request(struct cancel *cancel)
{
    pthread_mutex_lock(&cancel->mutex);
    cancel->requested = true;
    for (size_t i = 0; i < cancel->socket_count; i++)
        cut(cancel->sockets[i]);
    pthread_cond_broadcast(&cancel->changed);
    pthread_mutex_unlock(&cancel->mutex);
}

bool cancel_check(struct cancel *cancel, struct error *err)
{
    return !cancel->requested || error_set(err, ERROR_CANCELLED, "stopped on request");
}

bool cancel_sleep(struct cancel *cancel, int64_t duration_ms, struct error *err)
{
    int64_t deadline_us = clock_steady_us() + duration_ms * 1000;
    pthread_mutex_lock(&cancel->mutex);
    while (!cancel->requested &&
           condition_wait_until(&cancel->changed, &cancel->mutex, deadline_us))
        continue;
    pthread_mutex_unlock(&cancel->mutex);
    return cancel_check(cancel, err);
}

int cancel_watch(struct cancel *cancel, int socket)
{
    /* A duplicate, because client libraries close theirs on an error and its number is reused. */
    int handle = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (handle < 0)
        return handle;
    pthread_mutex_lock(&cancel->mutex);
    cancel->sockets = memory_resize(cancel->sockets, cancel->socket_count + 1, sizeof(int));
    cancel->sockets[cancel->socket_count++] = handle;
    if (cancel->requested)
        cut(handle);
    pthread_mutex_unlock(&cancel->mutex);
    return handle;
}

void cancel_unwatch(struct cancel *cancel, int handle)
{
    pthread_mutex_lock(&cancel->mutex);
    for (size_t i = 0; i < cancel->socket_count; i++) {
        if (cancel->sockets[i] == handle) {
            cancel->sockets[i] = cancel->sockets[--cancel->socket_count];
            close(handle);
            break;
        }
    }
    pthread_mutex_unlock(&cancel->mutex);
}
