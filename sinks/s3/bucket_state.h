/* bucket_state.h: a job's state, as numbered objects in a folder of the bucket.
 *
 * A commit writes the next number, on condition that no object has it, so of two processes only one
 * can succeed. An object has the records that changed; now and then one is a *base*, which has them
 * all, and the earlier ones are then deleted. Each names its base and has a hash of its
 * predecessor, so a reader knows if any is missing or foreign. docs/state.md has the bytes.
 *
 * A process that was paused may find its next number free again, since its successor has deleted
 * that object. So a commit also lists the folder, and counts only if it is the last object there,
 * and follows the one that it was meant to.
 *
 * Invariant: once a commit has succeeded, every later claim reads it. */
#pragma once

#include "sinks/s3/bucket.h"

struct bucket_state {
    const struct job *job;
    struct s3_client *client;
    struct request_pool *pool;
    struct ownership *ownership;
    char *folder; /* ends with a slash */

    struct map records; /* as of the object `last` */
    bool is_incomplete; /* objects are missing or damaged, so there are no records */
    uint64_t last, last_hash, base;
    uint64_t base_bytes, delta_bytes;
    int64_t base_ms;         /* by the wall clock */
    struct strings obsolete; /* the keys that the next base makes needless */
};

void bucket_state_free(struct bucket_state *state);

/* Reads the latest state, and changes nothing. Fails if this process has been fenced. */
bool bucket_state_load(struct bucket_state *state, struct error *err);
/* Follows a load, and fences every other process. If another has committed since the load, it loads
 * again instead, and `has_claimed` is false. */
bool bucket_state_claim(struct bucket_state *state, bool *has_claimed, struct error *err);
/* A NULL value removes a record. After a failure, only a load tells whether it has committed. */
bool bucket_state_commit(struct bucket_state *state, const struct map *changes, struct error *err);

/* Makes one cheap request, and fails if that shows this process to be fenced. */
bool bucket_state_check_owner(struct bucket_state *state, struct error *err);
/* Whether the next commit will write a base, lest a rule that expires objects reach the last. */
bool bucket_state_is_old(const struct bucket_state *state);

/* Fails unless the service honours conditional writes, and lets the job read and delete. */
bool bucket_state_probe(struct bucket_state *state, struct error *err);
