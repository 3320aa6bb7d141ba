#include "binlog/spool.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/base/file.h"

enum { MEMORY_BYTES = 1 << 20 };

void spool_init(struct spool *spool, const char *directory)
{
    *spool = (struct spool){.directory = directory, .file = -1};
}

void spool_free(struct spool *spool)
{
    spool_clear(spool);
    buffer_free(&spool->memory);
    buffer_free(&spool->replaying);
}

bool spool_is_full(const struct spool *spool)
{
    return spool->memory.length >= MEMORY_BYTES;
}

static bool disk_failed(const struct spool *spool, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "cannot hold a large transaction in %s: %s. Make room there, and run the job "
                     "again",
                     spool->directory, strerror(errno));
}

static int open_unnamed(const char *directory)
{
    char *path = string_printf("%s/spool.XXXXXX", directory);
    int file = mkostemp(path, O_CLOEXEC);
    if (file >= 0)
        unlink(path);
    free(path);
    return file;
}

static bool spill(struct spool *spool, struct error *err)
{
    if (spool->file < 0)
        spool->file = open_unnamed(spool->directory);
    if (spool->file < 0 || lseek(spool->file, (off_t)spool->file_bytes, SEEK_SET) < 0 ||
        !file_write_all(spool->file, spool->memory.data, spool->memory.length))
        return disk_failed(spool, err);
    spool->file_bytes += spool->memory.length;
    buffer_clear(&spool->memory);
    return true;
}

bool spool_add(struct spool *spool, const struct spooled *item, struct error *err)
{
    if (spool_is_full(spool) && !spill(spool, err))
        return false;
    buffer_add(&spool->memory, item, sizeof *item);
    buffer_add(&spool->memory, item->event.body.next, item->event.body.left);
    return true;
}

bool spool_export(const struct spool *spool, size_t limit, struct buffer *events)
{
    if (spool->file_bytes || spool->memory.length > limit)
        return false;
    buffer_add(events, spool->memory.data, spool->memory.length);
    return true;
}

void spool_import(struct spool *spool, const struct buffer *events)
{
    buffer_add(&spool->memory, events->data, events->length);
}

void spool_set_savepoint(struct spool *spool, const char *name)
{
    uint64_t *length = memory_zeroed(1, sizeof *length);
    *length = spool->file_bytes + spool->memory.length;
    free(map_put(&spool->savepoints, name, length));
}

bool spool_roll_back_to(struct spool *spool, const char *name, struct error *err)
{
    const uint64_t *length = map_get(&spool->savepoints, name);
    if (!length || *length > spool->file_bytes + spool->memory.length)
        return error_set(err, ERROR_FATAL,
                         "a transaction rolls back to the savepoint %s, which it never set", name);
    if (*length < spool->file_bytes)
        spool->file_bytes = *length;
    spool->memory.length = *length - spool->file_bytes;
    return true;
}

bool spool_has_next(const struct spool *spool)
{
    return spool->replayed_bytes < spool->file_bytes + spool->memory.length;
}

/* Reads the next bytes; NULL on failure. No event straddles the file and the memory. */
static const void *take(struct spool *spool, size_t length)
{
    uint64_t offset = spool->replayed_bytes;
    spool->replayed_bytes += length;
    if (offset >= spool->file_bytes)
        return spool->memory.data + (offset - spool->file_bytes);
    char *bytes = buffer_reserve(&spool->replaying, length);
    return file_read_at(spool->file, bytes, length, offset) ? bytes : NULL;
}

bool spool_next(struct spool *spool, struct spooled *item, struct error *err)
{
    assert(spool_has_next(spool));
    const void *header = take(spool, sizeof *item);
    if (!header)
        return disk_failed(spool, err);
    memcpy(item, header, sizeof *item);
    item->event.body.next = take(spool, item->event.body.left);
    return item->event.body.next || disk_failed(spool, err);
}

void spool_clear(struct spool *spool)
{
    if (spool->file >= 0)
        close(spool->file);
    spool->file = -1;
    spool->file_bytes = spool->replayed_bytes = 0;
    buffer_clear(&spool->memory);
    buffer_clear(&spool->replaying);
    if (spool->savepoints.count)
        map_free(&spool->savepoints, free);
}

struct spool spool_fork(const struct spool *spool)
{
    struct spool fork = *spool;
    fork.replaying = (struct buffer){0};
    return fork;
}

void spool_drop_fork(struct spool *fork)
{
    buffer_free(&fork->replaying);
}
