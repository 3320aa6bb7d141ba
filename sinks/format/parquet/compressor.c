#include "sinks/format/parquet/compressor.h"

#include <errno.h>
#include <sched.h>

#include "common/base/file.h"
#include "common/base/thread.h"

enum { MOST_THREADS = 3, LEAST_BYTES_FOR_THREADS = 256 << 10 };

struct task {
    size_t field, bytes;
};

struct worker {
    struct compressor *compressor;
    struct chunk_maker maker;
    pthread_t thread;
};

struct compressor {
    struct row_group *group; /* or NULL */
    struct chunk *chunks;    /* by field */
    size_t chunk_count;
    struct task *tasks; /* the largest first, so that none is left to one thread at the end */
    atomic_size_t taken;
    struct worker workers[1 + MOST_THREADS]; /* the first stands for the caller */
    size_t most_threads, threads;
};

struct compressor *compressor_new(void)
{
    struct compressor *compressor = memory_zeroed(1, sizeof *compressor);
    cpu_set_t cores;
    size_t others =
        sched_getaffinity(0, sizeof cores, &cores) ? MOST_THREADS : (size_t)CPU_COUNT(&cores) - 1;
    compressor->most_threads = others > MOST_THREADS ? MOST_THREADS : others ? others : 1;
    for (size_t i = 0; i < COUNT_OF(compressor->workers); i++)
        compressor->workers[i].compressor = compressor;
    return compressor;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct compressor *compressor = worker->compressor;
    for (size_t task; (task = compressor->taken++) < compressor->group->schema.count;) {
        size_t field = compressor->tasks[task].field;
        chunk_make(&worker->maker, compressor->group, field, &compressor->chunks[field]);
    }
    return NULL;
}

static int larger_first(const void *a, const void *b)
{
    size_t first = ((const struct task *)a)->bytes, second = ((const struct task *)b)->bytes;
    return (first < second) - (first > second);
}

static void free_chunks(struct compressor *compressor)
{
    for (size_t i = 0; i < compressor->chunk_count; i++)
        buffer_free(&compressor->chunks[i].pages);
    free(compressor->chunks);
}

void compressor_begin(struct compressor *compressor, struct row_group *group)
{
    size_t count = group->schema.count;
    compressor->group = group;
    if (count != compressor->chunk_count) {
        free_chunks(compressor);
        compressor->chunks =
            memory_zeroed(compressor->chunk_count = count, sizeof *compressor->chunks);
    }
    compressor->tasks = memory_zeroed(count, sizeof *compressor->tasks);
    for (size_t i = 0; i < count; i++)
        compressor->tasks[i] = (struct task){i, row_group_values(group, i)->length};
    qsort(compressor->tasks, count, sizeof *compressor->tasks, larger_first);
    compressor->taken = 0;
    compressor->threads = group->bytes < LEAST_BYTES_FOR_THREADS ? 0 : compressor->most_threads;
    for (size_t i = 1; i <= compressor->threads; i++)
        thread_start(&compressor->workers[i].thread, work, &compressor->workers[i]);
}

static void join(struct compressor *compressor)
{
    for (; compressor->threads; compressor->threads--)
        pthread_join(compressor->workers[compressor->threads].thread, NULL);
}

/* Returns the group. The next one is likely to fill the same buffers as much. */
static struct row_group *release(struct compressor *compressor)
{
    struct row_group *group = compressor->group;
    for (size_t i = 0; i < group->schema.count; i++) {
        struct buffer *pages = &compressor->chunks[i].pages;
        if (pages->length < pages->capacity / 4 || pages->length > ROW_GROUP_BYTES)
            buffer_free(pages);
    }
    free(compressor->tasks);
    compressor->group = NULL;
    return group;
}

bool compressor_write(struct compressor *compressor, int fd, uint64_t *length,
                      struct footer *footer, struct row_group **written)
{
    work(&compressor->workers[0]);
    join(compressor);
    footer_add_group(footer, compressor->group, compressor->chunks, *length);
    bool ok = true;
    for (size_t i = 0; ok && i < compressor->group->schema.count; i++) {
        const struct buffer *pages = &compressor->chunks[i].pages;
        ok = file_write_all(fd, pages->data, pages->length);
        *length += pages->length;
    }
    int cause = errno;
    *written = release(compressor);
    errno = cause;
    return ok;
}

void compressor_drop(struct compressor *compressor)
{
    if (!compressor->group)
        return;
    compressor->taken = compressor->group->schema.count;
    join(compressor);
    row_group_free(release(compressor));
}

void compressor_free(struct compressor *compressor)
{
    if (!compressor)
        return;
    compressor_drop(compressor);
    for (size_t i = 0; i < COUNT_OF(compressor->workers); i++)
        chunk_maker_free(&compressor->workers[i].maker);
    free_chunks(compressor);
    free(compressor);
}
