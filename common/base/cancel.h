/* cancel.h: one request to stop that reaches every thread, even one blocked on a socket. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

struct cancel;

/* Cancelling the parent also cancels the new one. The parent may be NULL, and must outlive it. */
struct cancel *cancel_new(struct cancel *parent);
void cancel_free(struct cancel *cancel);

/* Wakes every sleeper and shuts every watched socket down. Cannot be undone. */
void cancel_request(struct cancel *cancel);

bool cancel_is_requested(const struct cancel *cancel);
/* Both are false, with ERROR_CANCELLED, once a stop has been requested. */
bool cancel_check(struct cancel *cancel, struct error *err);
bool cancel_sleep(struct cancel *cancel, int64_t duration_ms, struct error *err);

/* Returns a handle for cancel_unwatch. The socket may be closed before that. */
int cancel_watch(struct cancel *cancel, int socket);
void cancel_unwatch(struct cancel *cancel, int handle);
