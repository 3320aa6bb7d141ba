#include "sinks/file/chores.h"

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

static void chore_free(struct chore *chore)
{
    free(chore->path);
    free(chore->new_path);
}

void chores_free(struct chores *chores)
{
    for (size_t i = 0; i < chores->count; i++)
        chore_free(&chores->items[i]);
    free(chores->items);
    map_free(&chores->unsynced, NULL);
}

void chores_add_sync(struct chores *chores, const char *path)
{
    pthread_mutex_lock(&chores->mutex);
    map_put(&chores->unsynced, path, chores);
    pthread_mutex_unlock(&chores->mutex);
}

void chores_add(struct chores *chores, char *path, char *new_path)
{
    pthread_mutex_lock(&chores->mutex);
    *APPEND(chores->items, chores->count) = (struct chore){UINT64_MAX, path, new_path};
    pthread_mutex_unlock(&chores->mutex);
}

void chores_date(struct chores *chores, uint64_t sequence)
{
    pthread_mutex_lock(&chores->mutex);
    for (size_t i = chores->count; i-- && chores->items[i].sequence == UINT64_MAX;)
        chores->items[i].sequence = sequence;
    pthread_mutex_unlock(&chores->mutex);
}

/* The next checkpoint reports a file that has been moved. */
static bool sync_path(const char *path, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool ok =
        (fd >= 0 ? fdatasync(fd) == 0 : errno == ENOENT) || file_failed(path, ERROR_FATAL, err);
    if (fd >= 0)
        close(fd);
    return ok;
}

bool chores_sync(struct chores *chores, struct error *err)
{
    pthread_mutex_lock(&chores->mutex);
    struct map paths = chores->unsynced;
    chores->unsynced = (struct map){0};
    pthread_mutex_unlock(&chores->mutex);
    bool ok = true;
    MAP_EACH(path, &paths)
        ok = ok && sync_path(path->key, err);
    map_free(&paths, NULL);
    return ok;
}

static bool carry_out(const struct chore *chore)
{
    return chore->new_path
               ? rename(chore->path, chore->new_path) == 0 && file_sync_parent(chore->path)
               : truncate(chore->path, 0) == 0;
}

bool chores_settle(struct chores *chores, uint64_t sequence, struct error *err)
{
    bool ok = true;
    size_t done = 0;
    pthread_mutex_lock(&chores->mutex);
    for (; ok && done < chores->count && chores->items[done].sequence <= sequence; done++) {
        struct chore *chore = &chores->items[done];
        ok = carry_out(chore) || file_failed(chore->path, ERROR_FATAL, err);
        chore_free(chore);
    }
    if (done)
        memmove(chores->items, chores->items + done,
                (chores->count -= done) * sizeof *chores->items);
    pthread_mutex_unlock(&chores->mutex);
    return ok;
}
