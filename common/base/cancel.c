#include "common/base/cancel.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/clock.h"

struct cancel {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    atomic_bool requested;
    int *sockets;
    size_t socket_count;
    struct cancel *parent, *first_child, *next_sibling; /* a parent's mutex guards its list */
};

struct cancel *cancel_new(struct cancel *parent)
{
    struct cancel *cancel = memory_zeroed(1, sizeof *cancel);
    pthread_mutex_init(&cancel->mutex, NULL);
    condition_init(&cancel->changed);
    if (!(cancel->parent = parent))
        return cancel;
    pthread_mutex_lock(&parent->mutex);
    cancel->requested = parent->requested;
    cancel->next_sibling = parent->first_child;
    parent->first_child = cancel;
    pthread_mutex_unlock(&parent->mutex);
    return cancel;
}

void cancel_free(struct cancel *cancel)
{
    if (cancel->parent) {
        pthread_mutex_lock(&cancel->parent->mutex);
        struct cancel **link = &cancel->parent->first_child;
        while (*link != cancel)
            link = &(*link)->next_sibling;
        *link = cancel->next_sibling;
        pthread_mutex_unlock(&cancel->parent->mutex);
    }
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

// NOLINTNEXTLINE(misc-no-recursion): as deep as the program nests them
void cancel_request(struct cancel *cancel)
{
    pthread_mutex_lock(&cancel->mutex);
    cancel->requested = true;
    for (size_t i = 0; i < cancel->socket_count; i++)
        cut(cancel->sockets[i]);
    for (struct cancel *child = cancel->first_child; child; child = child->next_sibling)
        cancel_request(child);
    pthread_cond_broadcast(&cancel->changed);
    pthread_mutex_unlock(&cancel->mutex);
}

bool cancel_is_requested(const struct cancel *cancel)
{
    return cancel->requested;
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
