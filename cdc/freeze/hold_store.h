/* hold_store.h: the changes that are held for frozen tables, in the order of their arrival.
 *
 * Invariant: a chunk is durable before the checkpoint that counts it in its hold. What no hold
 * counts is left over from a crash, and what a hold counts and the hold store lacks is lost. */
#pragma once

#include "cdc/freeze/definition_store.h"
#include "cdc/freeze/pools.h"
#include "common/config/job.h"
#include "common/state/side_replication.h"

/* What may share a batch. A sink writes copied rows otherwise than changed ones. */
enum chunk_kind { CHUNK_CHANGED, CHUNK_COPIED, CHUNK_STATEMENT };

struct chunk {
    int64_t id; /* rises in the order of arrival; 0 for no chunk */
    uint64_t token, first, count;
    enum chunk_kind kind;
    int64_t definition;
};

struct hold_store {
    struct side_file file;
    struct definition_store definitions;
    struct buffer own_key; /* for masked values, if the job has none */
    struct buffer plain, secret, sealed;
    uint64_t bytes;
    bool hides_secrets; /* reading leaves them absent */
    bool has_hidden;    /* some, in the chunk that was last read */
};

/* Marks the holds that are lost. Only the owner gives luggage. Close it even after a failure. */
bool hold_store_open(struct hold_store *hold_store, const struct job *job,
                     struct side_replication *replication, struct pools *pools, struct error *err);
void hold_store_close(struct hold_store *hold_store);

/* Moves *chunk to the next one, or the one before. All zeros is before the first. */
bool hold_store_step(struct hold_store *hold_store, struct chunk *chunk, bool goes_back,
                     struct error *err);
/* Adds so many of its changes at most, from the one with that number in its hold on. A failure of
 * the kind ERROR_SETUP is of this chunk alone. */
bool hold_store_read(struct hold_store *hold_store, const struct chunk *chunk, uint64_t first,
                     uint64_t most, struct batch *batch, struct error *err);

/* The rest is for the directory's owner. */

/* Drops what was added after the last checkpoint. */
bool hold_store_recover(struct hold_store *hold_store, const struct pools *pools,
                        struct error *err);
/* Adds changes of the hold's table, and counts them there. */
bool hold_store_add(struct hold_store *hold_store, struct hold *hold, const struct change *changes,
                    size_t count, struct error *err);
/* Drops what is released, and what belongs to no hold. That must be durable. */
bool hold_store_purge(struct hold_store *hold_store, const struct pools *pools, struct error *err);
