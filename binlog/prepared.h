/* prepared.h: the XA transactions that are prepared, and await their outcome.
 *
 * Their rows are logged at XA PREPARE and count at XA COMMIT. The binlog itself is their store:
 * nothing is saved, and what is not at hand is found and read again. */
#pragma once

#include "binlog/spool.h"
#include "common/mysql/source.h"

struct prepared {
    struct position start;
    bool is_held; /* `events` is all of its spool */
    struct buffer events;
    uint64_t generation; /* of the mappings that those refer to */
};

/* All zeros is empty. */
struct prepared_set {
    struct map by_id;
    size_t held_bytes;
};

/* Takes what is in the spool, if it is small and there is room. */
void prepared_add(struct prepared_set *set, const char *id, const struct position *start,
                  struct spool *spool, uint64_t generation);

/* NULL if it is not known. The caller frees the result with prepared_free, which takes NULL. */
struct prepared *prepared_take(struct prepared_set *set, const char *id);
void prepared_free(void *prepared);

/* Reads the binlog's files backwards from the resume offset, until this one is known or none is
 * left. */
bool prepared_search(struct prepared_set *set, struct source *source, const char *id,
                     struct error *err);

void prepared_set_free(struct prepared_set *set);
