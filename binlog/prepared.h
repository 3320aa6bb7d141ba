/* prepared.h: the XA transactions that are prepared, and await their outcome.
 *
 * The set maps each XA id to the position of the transaction's rows, and keeps small transactions'
 * events in memory. It is only a cache, and is never saved: after a restart, a transaction is found
 * again by searching the binlog. xa.h has the whole mechanism. */
#pragma once

#include "binlog/spool.h"
#include "common/mysql/source.h"

struct prepared {
    struct position start;
    bool is_held; /* `events` holds all of the transaction's spooled events */
    struct buffer events;
    uint64_t generation; /* of the mappings that those events point to */
};

/* All zeros is empty. */
struct prepared_set {
    struct map by_id;
    size_t held_bytes;
};

/* Remembers a prepared transaction, with a copy of its spooled events if there is room. */
void prepared_add(struct prepared_set *set, const char *id, const struct position *start,
                  struct spool *spool, uint64_t generation);

/* Removes a transaction from the set; NULL if it is not there. The caller frees the result with
 * prepared_free, which takes NULL. */
struct prepared *prepared_take(struct prepared_set *set, const char *id);
void prepared_free(void *prepared);

/* Searches the binlog's files, newest first from the resume offset, until the set has the
 * transaction `id` or no file is left. */
bool prepared_search(struct prepared_set *set, struct source *source, const char *id,
                     struct error *err);

void prepared_set_free(struct prepared_set *set);
