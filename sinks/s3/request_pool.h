/* request_pool.h: threads that make requests side by side, since each mostly waits.
 *
 * One thread adds tasks and waits for them. After a task has failed, those that have not begun are
 * dropped, and every wait fails. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

typedef bool request_task(void *context, void *item, struct error *err);

struct request_pool;

struct request_pool *request_pool_new(void);
/* Drops the tasks that have not begun, and waits for the others. Takes NULL. */
void request_pool_free(struct request_pool *pool);

/* `bytes` is what the task keeps on disk until it ends. */
void request_pool_add(struct request_pool *pool, request_task *task, void *context, void *item,
                      uint64_t bytes);
/* Waits until the unfinished tasks keep no more than that. */
bool request_pool_await_room(struct request_pool *pool, uint64_t most_bytes, struct error *err);
/* Waits for every task, even if one has failed. */
bool request_pool_await(struct request_pool *pool, struct error *err);
