#include "common/model/queue.h"

#include "common/base/clock.h"

/* Without a pause between part-filled batches, a consumer that outruns its producer would be
 * woken for every transaction. */
enum { LINGER_US = 1000 };

struct queue {
    pthread_mutex_t mutex;
    pthread_cond_t has_batch, has_room;
    struct batch *first, *last, *offered, *spare;
    size_t bytes, limit_bytes, most_changes;
    size_t budget_bytes;
    size_t large_bytes;    /* of the batches that have been queued, and not yet recycled */
    size_t reserved_bytes; /* for rows that have yet to be queued */
    struct gauges *gauges, unseen;
    unsigned waiting_producers;
    int64_t linger_until_us;
    bool consumer_is_idle, closed;
    atomic_bool has_answer, answer;
    bool ends_at_transactions, is_transaction_open; /* the second is as of the last batch */
    bool is_shared; /* another producer has taken a batch since the last offer */
};

struct queue *queue_new(size_t limit_bytes)
{
    struct queue *queue = memory_zeroed(1, sizeof *queue);
    pthread_mutex_init(&queue->mutex, NULL);
    condition_init(&queue->has_batch);
    condition_init(&queue->has_room);
    queue->limit_bytes = queue->budget_bytes = limit_bytes;
    queue->gauges = &queue->unseen;
    return queue;
}

void queue_show(struct queue *queue, struct gauges *gauges)
{
    queue->gauges = gauges;
}

void queue_end_batches_at_transactions(struct queue *queue)
{
    queue->ends_at_transactions = true;
}

void queue_raise_budget(struct queue *queue, size_t bytes)
{
    pthread_mutex_lock(&queue->mutex);
    if (bytes > queue->budget_bytes)
        queue->budget_bytes = bytes;
    pthread_cond_broadcast(&queue->has_room);
    pthread_mutex_unlock(&queue->mutex);
}

void queue_free(struct queue *queue)
{
    struct batch *lists[] = {queue->first, queue->offered, queue->spare};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (struct batch *batch = lists[i], *next; batch; batch = next) {
            next = batch->next;
            batch_free(batch);
        }
    }
    pthread_cond_destroy(&queue->has_batch);
    pthread_cond_destroy(&queue->has_room);
    pthread_mutex_destroy(&queue->mutex);
    free(queue);
}

static struct batch *unlink_first(struct batch **list)
{
    struct batch *batch = *list;
    *list = batch->next;
    batch->next = NULL;
    return batch;
}

static struct batch *reuse_or_make(struct queue *queue, struct batch **list)
{
    struct batch *batch = *list ? unlink_first(list) : batch_new();
    batch->most_changes = queue->most_changes;
    return batch;
}

/* The reader counts as waiting while any of its threads does. 0 is no deadline. */
static void await_room(struct queue *queue, int64_t deadline_us)
{
    if (!queue->waiting_producers++)
        stopwatch_start(&queue->gauges->reader_waits);
    if (deadline_us)
        condition_wait_until(&queue->has_room, &queue->mutex, deadline_us);
    else
        pthread_cond_wait(&queue->has_room, &queue->mutex);
    if (!--queue->waiting_producers)
        stopwatch_stop(&queue->gauges->reader_waits);
}

static struct batch *take(struct queue *queue, bool may_be_offered)
{
    pthread_mutex_lock(&queue->mutex);
    while ((!(may_be_offered && queue->offered) && queue->bytes >= queue->limit_bytes) ||
           (may_be_offered && queue->large_bytes >= queue->budget_bytes))
        await_room(queue, 0);
    struct batch **list = may_be_offered && queue->offered ? &queue->offered : &queue->spare;
    struct batch *batch = reuse_or_make(queue, list);
    queue->is_shared = !may_be_offered;
    pthread_mutex_unlock(&queue->mutex);
    return batch;
}

struct batch *queue_take(struct queue *queue)
{
    return take(queue, true);
}

struct batch *queue_take_empty(struct queue *queue)
{
    return take(queue, false);
}

/* The producer that was last admitted never waits for another's reservation, so producers that keep
 * theirs meanwhile cannot block each other for ever. */
void queue_reserve(struct reservation *reservation, size_t bytes, const struct cancel *cancel)
{
    enum { LOOK_INTERVAL_US = 50000 };
    struct queue *queue = reservation->queue;
    pthread_mutex_lock(&queue->mutex);
    while (queue->large_bytes + queue->reserved_bytes - reservation->bytes >= queue->budget_bytes &&
           !cancel_is_requested(cancel))
        await_room(queue, clock_steady_us() + LOOK_INTERVAL_US);
    queue->reserved_bytes -= reservation->bytes;
    queue->reserved_bytes += reservation->bytes = bytes;
    pthread_mutex_unlock(&queue->mutex);
}

void queue_release(struct reservation *reservation)
{
    struct queue *queue = reservation->queue;
    if (!reservation->bytes)
        return;
    pthread_mutex_lock(&queue->mutex);
    queue->reserved_bytes -= reservation->bytes;
    reservation->bytes = 0;
    pthread_cond_broadcast(&queue->has_room);
    pthread_mutex_unlock(&queue->mutex);
}

struct batch *queue_take_spare(struct queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    struct batch *batch = reuse_or_make(queue, &queue->spare);
    pthread_mutex_unlock(&queue->mutex);
    return batch;
}

void queue_limit_changes(struct queue *queue, size_t most)
{
    pthread_mutex_lock(&queue->mutex);
    queue->most_changes = most;
    pthread_mutex_unlock(&queue->mutex);
}

static void append(struct queue *queue, struct batch *batch)
{
    *(queue->first ? &queue->last->next : &queue->first) = batch;
    queue->last = batch;
    queue->is_transaction_open = batch_leaves_transaction_open(batch, queue->is_transaction_open);
    queue->gauges->queued_bytes = queue->bytes += batch_weight(batch);
    batch->budget_bytes = batch_bytes(batch) >= LARGE_ROW_BYTES ? batch_bytes(batch) : 0;
    queue->large_bytes += batch->budget_bytes;
    queue->consumer_is_idle = false;
    pthread_cond_signal(&queue->has_batch);
}

void queue_push(struct queue *queue, struct batch *batch)
{
    pthread_mutex_lock(&queue->mutex);
    append(queue, batch);
    pthread_mutex_unlock(&queue->mutex);
}

/* A batch that is nearly full leaves too, or else it would mostly fill within a transaction. */
static bool ends_with_transaction(const struct queue *queue, const struct batch *batch)
{
    return queue->ends_at_transactions &&
           (queue->is_transaction_open || batch_bytes(batch) >= (size_t)BATCH_FULL_BYTES / 4 * 3) &&
           !batch_leaves_transaction_open(batch, true);
}

void queue_offer(struct queue *queue, struct batch *batch)
{
    pthread_mutex_lock(&queue->mutex);
    if (queue->consumer_is_idle || batch_is_full(batch) || ends_with_transaction(queue, batch))
        append(queue, batch);
    else
        queue->offered = batch;
    pthread_mutex_unlock(&queue->mutex);
}

bool queue_await_answer(struct queue *queue, struct cancel *cancel, bool *answer, struct error *err)
{
    enum { LOOK_INTERVAL_MS = 5 };
    while (!atomic_exchange(&queue->has_answer, false))
        if (!cancel_sleep(cancel, LOOK_INTERVAL_MS, err))
            return false;
    *answer = queue->answer;
    return true;
}

void queue_answer(struct queue *queue, bool answer)
{
    queue->answer = answer;
    queue->has_answer = true;
}

void queue_close(struct queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    queue->closed = true;
    pthread_cond_signal(&queue->has_batch);
    pthread_mutex_unlock(&queue->mutex);
}

static void await_batch(struct queue *queue, int64_t deadline_us)
{
    if (queue->offered && queue->is_shared) /* or it would starve while others push */
        append(queue, unlink_first(&queue->offered));
    while (!queue->first) {
        int64_t now_us = clock_steady_us();
        bool lingering = !queue->closed && now_us < queue->linger_until_us;
        if (queue->offered && !lingering)
            append(queue, unlink_first(&queue->offered));
        if (queue->first || queue->closed || now_us >= deadline_us)
            break;
        queue->consumer_is_idle = !lingering;
        stopwatch_start(&queue->gauges->writer_waits);
        condition_wait_until(&queue->has_batch, &queue->mutex,
                             lingering ? queue->linger_until_us : deadline_us);
        stopwatch_stop(&queue->gauges->writer_waits);
    }
    queue->consumer_is_idle = false;
}

struct batch *queue_pop(struct queue *queue, int64_t deadline_us, bool *ended)
{
    pthread_mutex_lock(&queue->mutex);
    await_batch(queue, deadline_us);
    struct batch *batch = queue->first ? unlink_first(&queue->first) : NULL;
    if (batch) {
        queue->gauges->queued_bytes = queue->bytes -= batch_weight(batch);
        queue->linger_until_us = clock_steady_us() + LINGER_US;
        /* Several producers would all be woken for each batch, and crowd the consumer out. */
        if (!queue->is_shared || queue->bytes <= queue->limit_bytes / 2)
            pthread_cond_broadcast(&queue->has_room);
    }
    *ended = !batch && queue->closed;
    pthread_mutex_unlock(&queue->mutex);
    return batch;
}

bool queue_has_backlog(struct queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    bool has_backlog = queue->first != NULL;
    pthread_mutex_unlock(&queue->mutex);
    return has_backlog;
}

void queue_recycle(struct queue *queue, struct batch *batch)
{
    size_t budget_bytes = batch->budget_bytes;
    batch_reset(batch);
    pthread_mutex_lock(&queue->mutex);
    queue->large_bytes -= budget_bytes;
    if (budget_bytes)
        pthread_cond_broadcast(&queue->has_room);
    batch->next = queue->spare;
    queue->spare = batch;
    pthread_mutex_unlock(&queue->mutex);
}
