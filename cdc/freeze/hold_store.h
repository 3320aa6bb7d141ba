/* hold_store.h: the changes that are held for frozen tables, in the order of their arrival.
 *
 * They are in an SQLite file of the state directory. Each of its rows is a chunk: consecutive
 * changes of one hold, which numbers its changes from 0. Masked values are encrypted.
 *
 * Invariant: a chunk is durable before the checkpoint that counts it in its hold. So a chunk that
 * no hold counts is left over from a crash, and one that is counted but missing has been lost. */
#pragma once

#include "cdc/freeze/definition_store.h"
#include "cdc/pools/pools.h"
#include "common/config/job.h"
#include "common/state/side_replication.h"

/* Only chunks of one kind may share a batch, since a sink writes each kind in its own way. */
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
    struct buffer own_key; /* encrypts masked values if the job has no key file */
    struct buffer plain, secret, sealed;
    uint64_t bytes;
    bool hides_secrets; /* reading leaves masked values absent */
    bool has_hidden;    /* the chunk that was last read had such values */
};

/* Opens the file, and marks the holds whose changes are lost. `replication` is NULL except in the
 * running job. Close the store even after a failure. */
bool hold_store_open(struct hold_store *hold_store, const struct job *job,
                     struct side_replication *replication, struct pools *pools, struct error *err);
void hold_store_close(struct hold_store *hold_store);

/* Moves *chunk to the next chunk, or to the previous one. All zeros stands for either end. */
bool hold_store_step(struct hold_store *hold_store, struct chunk *chunk, bool goes_back,
                     struct error *err);
/* Adds at most `most` of the chunk's changes to the batch, starting at the hold's change number
 * `first`. An ERROR_SETUP concerns only this chunk. */
bool hold_store_read(struct hold_store *hold_store, const struct chunk *chunk, uint64_t first,
                     uint64_t most, struct batch *batch, struct error *err);

/* The rest is only for the running job, which owns the directory. */

/* Drops what was added after the last checkpoint. */
bool hold_store_recover(struct hold_store *hold_store, const struct pools *pools,
                        struct error *err);
/* Adds changes of the hold's table, and counts them there. */
bool hold_store_add(struct hold_store *hold_store, struct hold *hold, const struct change *changes,
                    size_t count, struct error *err);
/* Deletes the chunks that are released or belong to no hold. The pools must have been saved first.
 */
bool hold_store_purge(struct hold_store *hold_store, const struct pools *pools, struct error *err);
