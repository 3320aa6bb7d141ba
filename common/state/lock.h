/* lock.h: gives a state directory one owner at a time, and tells others when the owner was last at
 * work.
 *
 * The kernel drops the lock with its owner, so no crash leaves one behind. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

#define LOCK_FILE "lock"

struct lock {
    int fd; /* or -1 */
    int64_t next_sign_ms;
};

/* Opens the lock only to inspect it, without taking it. */
struct lock lock_open(const char *directory);
/* Makes the directory if need be. Close the lock even after a failure. */
bool lock_take(struct lock *lock, const char *directory, struct error *err);
void lock_close(struct lock *lock);

/* Whether the lock is held through any other open file than this one. */
bool lock_is_held(const struct lock *lock);

/* Touches the lock file, at most once a second, so that an idle job shows life without a commit.
 * lock_silence_ms gives the time since then. */
void lock_show_life(struct lock *lock);
int64_t lock_silence_ms(const struct lock *lock);
