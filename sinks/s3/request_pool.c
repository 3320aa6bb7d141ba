#include "sinks/s3/request_pool.h"

#include "common/base/thread.h"

enum { MOST_THREADS = 16 };

struct entry {
    struct entry *next;
    request_task *task;
    void *context, *item;
    uint64_t bytes;
};

struct request_pool {
    pthread_mutex_t mutex;
    pthread_cond_t has_work, has_finished;
    struct entry *first, *last;
    size_t unfinished;
    uint64_t unfinished_bytes;
    pthread_t threads[MOST_THREADS];
    size_t thread_count;
    bool has_failed, is_ending;
    struct error failure;
};

struct request_pool *request_pool_new(void)
{
    struct request_pool *pool = memory_zeroed(1, sizeof *pool);
    *pool = (struct request_pool){.mutex = PTHREAD_MUTEX_INITIALIZER,
                                  .has_work = PTHREAD_COND_INITIALIZER,
                                  .has_finished = PTHREAD_COND_INITIALIZER};
    return pool;
}

/* The caller holds the mutex, which is released during the task. */
static void run_first(struct request_pool *pool)
{
    struct entry *entry = pool->first;
    pool->first = entry->next;
    bool is_dropped = pool->has_failed || pool->is_ending;
    pthread_mutex_unlock(&pool->mutex);
    struct error err;
    bool ok = is_dropped || entry->task(entry->context, entry->item, &err);
    pthread_mutex_lock(&pool->mutex);
    if (!ok && !pool->has_failed)
        pool->failure = err;
    pool->has_failed |= !ok;
    pool->unfinished--;
    pool->unfinished_bytes -= entry->bytes;
    pthread_cond_signal(&pool->has_finished);
    free(entry);
}

static void *run_tasks(void *argument)
{
    struct request_pool *pool = argument;
    pthread_mutex_lock(&pool->mutex);
    while (pool->first || !pool->is_ending) {
        if (pool->first)
            run_first(pool);
        else
            pthread_cond_wait(&pool->has_work, &pool->mutex);
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

void request_pool_add(struct request_pool *pool, request_task *task, void *context, void *item,
                      uint64_t bytes)
{
    struct entry *entry = memory_zeroed(1, sizeof *entry);
    *entry = (struct entry){NULL, task, context, item, bytes};
    pthread_mutex_lock(&pool->mutex);
    *(pool->first ? &pool->last->next : &pool->first) = entry;
    pool->last = entry;
    pool->unfinished_bytes += bytes;
    if (++pool->unfinished > pool->thread_count && pool->thread_count < MOST_THREADS)
        thread_start(&pool->threads[pool->thread_count++], run_tasks, pool);
    pthread_cond_signal(&pool->has_work);
    pthread_mutex_unlock(&pool->mutex);
}

static bool await(struct request_pool *pool, bool awaits_all, uint64_t most_bytes,
                  struct error *err)
{
    pthread_mutex_lock(&pool->mutex);
    while (awaits_all || pool->has_failed ? pool->unfinished : pool->unfinished_bytes > most_bytes)
        pthread_cond_wait(&pool->has_finished, &pool->mutex);
    bool ok = !pool->has_failed;
    if (!ok)
        *err = pool->failure;
    pthread_mutex_unlock(&pool->mutex);
    return ok;
}

bool request_pool_await_room(struct request_pool *pool, uint64_t most_bytes, struct error *err)
{
    return await(pool, false, most_bytes, err);
}

bool request_pool_await(struct request_pool *pool, struct error *err)
{
    return await(pool, true, 0, err);
}

void request_pool_free(struct request_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->mutex);
    pool->is_ending = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->mutex);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool);
}
