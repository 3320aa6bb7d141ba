/* queue.h: carries batches from the source's threads to the pipeline, in order.
 *
 * The queue is bounded in bytes: while it is full no producer gets an empty batch, so a slow sink
 * slows the source. A producer may offer a part-filled batch. An idle pipeline takes it at once,
 * and otherwise the producer gets it back to fill further. So batches are large under load, and
 * latency is low without it.
 *
 * A large row is copied several times on its way, and so must not wait at every stage at once. All
 * large rows therefore share one *budget* of bytes, from before they are read until their batches
 * are recycled, which is when the sink has done with them. A row is admitted while any of the
 * budget is left, so one that exceeds it travels alone. */
#pragma once

#include "common/base/cancel.h"
#include "common/model/batch.h"
#include "common/model/gauges.h"

struct queue;

struct queue *queue_new(size_t limit_bytes);
void queue_free(struct queue *queue);
/* Makes the queue report its fill and its waiting times in those gauges. */
void queue_show(struct queue *queue, struct gauges *gauges);

/* Makes sure that a source transaction which is split over batches ends with one. Call it before
 * any producer starts. */
void queue_end_batches_at_transactions(struct queue *queue);

/* Lets the consumer keep batches of that many bytes before it recycles any. */
void queue_raise_budget(struct queue *queue, size_t bytes);

/* These are for producers. A batch that was taken must be given back by push, offer or recycle. */

/* Returns a batch to add to, perhaps one that was offered and is still waiting. Blocks while the
 * queue is full, or large batches have used up the budget. */
struct batch *queue_take(struct queue *queue);
/* Returns an empty batch, and blocks while the queue is full. It is for a producer that runs beside
 * the one that offers, and that makes a reservation for each large row. */
struct batch *queue_take_empty(struct queue *queue);

/* A producer's share of the budget, for a large row that it has yet to push. */
struct reservation {
    struct queue *queue;
    size_t bytes;
};

/* Waits until others leave some of the budget, or for a stop. It replaces the earlier share. */
void queue_reserve(struct reservation *reservation, size_t bytes, const struct cancel *cancel);
void queue_release(struct reservation *reservation);

/* Never blocks, so a caller may hold a lock to fix the order. */
void queue_push(struct queue *queue, struct batch *batch);

/* Like push, but the next take gets the batch back if it has room and has not left yet. Only one
 * producer may do this. */
void queue_offer(struct queue *queue, struct batch *batch);

/* Waits for the consumer's answer to a batch that asks for one. Only one may be open at a time. */
bool queue_await_answer(struct queue *queue, struct cancel *cancel, bool *answer,
                        struct error *err);

void queue_close(struct queue *queue);

/* These are for the consumer. */

/* Returns NULL at the deadline, or with *ended set once the queue is closed and empty. */
struct batch *queue_pop(struct queue *queue, int64_t deadline_us, bool *ended);

/* Returns an empty batch for the consumer's own use, without waiting for room. */
struct batch *queue_take_spare(struct queue *queue);

void queue_answer(struct queue *queue, bool answer);

/* Whether a batch is waiting, other than one that is only offered. */
bool queue_has_backlog(struct queue *queue);
/* Keeps later batches small, so that a slow job still commits often. */
void queue_limit_changes(struct queue *queue, size_t most);
/* Empties the batch for reuse. */
void queue_recycle(struct queue *queue, struct batch *batch);
