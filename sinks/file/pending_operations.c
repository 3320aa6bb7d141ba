#include "sinks/file/pending_operations.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/file.h"

bool file_failed(const char *path, enum error_kind kind, struct error *err)
{
    return error_set(err, kind,
                     "cannot write to %s: %s. Check that its directory exists and can be written, "
                     "and that the disk has room; then run the job again",
                     path, strerror(errno));
}

void pending_ops_init(struct pending_ops *pending_ops)
{
    *pending_ops = (struct pending_ops){.mutex = PTHREAD_MUTEX_INITIALIZER};
}

static void pending_op_free(struct pending_op *pending_op)
{
    free(pending_op->path);
    free(pending_op->new_path);
}

void pending_ops_free(struct pending_ops *pending_ops)
{
    for (size_t i = 0; i < pending_ops->count; i++)
        pending_op_free(&pending_ops->items[i]);
    free(pending_ops->items);
    map_free(&pending_ops->unsynced, NULL);
}

void pending_ops_add_sync(struct pending_ops *pending_ops, const char *path)
{
    pthread_mutex_lock(&pending_ops->mutex);
    map_put(&pending_ops->unsynced, path, pending_ops);
    pthread_mutex_unlock(&pending_ops->mutex);
}

void pending_ops_add(struct pending_ops *pending_ops, enum pending_action action, char *path,
                     char *new_path)
{
    pthread_mutex_lock(&pending_ops->mutex);
    *APPEND(pending_ops->items, pending_ops->count) =
        (struct pending_op){UINT64_MAX, action, path, new_path};
    pthread_mutex_unlock(&pending_ops->mutex);
}

void pending_ops_date(struct pending_ops *pending_ops, uint64_t sequence)
{
    pthread_mutex_lock(&pending_ops->mutex);
    for (size_t i = pending_ops->count; i-- && pending_ops->items[i].sequence == UINT64_MAX;)
        pending_ops->items[i].sequence = sequence;
    pthread_mutex_unlock(&pending_ops->mutex);
}

/* A missing file is no failure here, because the next checkpoint reports it. */
static bool sync_path(const char *path, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool ok =
        (fd >= 0 ? fdatasync(fd) == 0 : errno == ENOENT) || file_failed(path, ERROR_FATAL, err);
    if (fd >= 0)
        close(fd);
    return ok;
}

bool pending_ops_sync(struct pending_ops *pending_ops, struct error *err)
{
    pthread_mutex_lock(&pending_ops->mutex);
    struct map paths = pending_ops->unsynced;
    pending_ops->unsynced = (struct map){0};
    pthread_mutex_unlock(&pending_ops->mutex);
    bool ok = true;
    MAP_EACH(path, &paths)
        ok = ok && sync_path(path->key, err);
    map_free(&paths, NULL);
    return ok;
}

/* The new path can be in a date's directory, which has yet to be made. */
static bool move(const char *path, const char *new_path)
{
    size_t parent = (size_t)(strrchr(new_path, '/') - new_path) + 1;
    bool stays = !strncmp(path, new_path, parent);
    return (stays || file_make_parents(new_path)) && rename(path, new_path) == 0 &&
           file_sync_parent(new_path) && (stays || file_sync_parent(path));
}

static bool carry_out(const struct pending_op *pending_op)
{
    if (pending_op->action == PENDING_REMOVE)
        return unlink(pending_op->path) == 0 || errno == ENOENT;
    return pending_op->action == PENDING_RENAME ? move(pending_op->path, pending_op->new_path)
                                                : truncate(pending_op->path, 0) == 0;
}

bool pending_ops_settle(struct pending_ops *pending_ops, uint64_t sequence, struct error *err)
{
    bool ok = true;
    size_t done = 0;
    pthread_mutex_lock(&pending_ops->mutex);
    for (; ok && done < pending_ops->count && pending_ops->items[done].sequence <= sequence;
         done++) {
        struct pending_op *pending_op = &pending_ops->items[done];
        ok = carry_out(pending_op) || file_failed(pending_op->path, ERROR_FATAL, err);
        pending_op_free(pending_op);
    }
    if (done)
        memmove(pending_ops->items, pending_ops->items + done,
                (pending_ops->count -= done) * sizeof *pending_ops->items);
    pthread_mutex_unlock(&pending_ops->mutex);
    return ok;
}
