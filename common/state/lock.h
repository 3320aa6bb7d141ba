/* lock.h: gives a state directory one owner at a time, and tells others when it was last at work.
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

/* Only to look at. */
struct lock lock_open(const char *directory);
/* Makes the directory if need be. Close the lock even after a failure. */
bool lock_take(struct lock *lock, const char *directory, struct error *err);
void lock_close(struct lock *lock);

/* Whether it has an owner other than this. */
bool lock_is_held(const struct lock *lock);

/* By the file's time, so that an idle job need not commit. Call it as often as you like. */
void lock_show_life(struct lock *lock);
int64_t lock_silence_ms(const struct lock *lock);
