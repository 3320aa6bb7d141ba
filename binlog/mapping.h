/* mapping.h: ties the table ids in rows events to captured tables.
 *
 * A table map precedes every statement, so what is worked out from one is kept and recognised by
 * its bytes. Only a map seen in the current transaction is trusted: servers reuse ids. */
#pragma once

#include "binlog/table_map.h"
#include "cdc/mysql/source.h"

struct mapping {
    struct tracked *tracked; /* NULL if its rows are not wanted */
    struct cell_layout *cells;

    struct mapping *next;
    uint64_t id, transaction;
    size_t length;
    uint8_t bytes[];
};

/* All zeros is empty. */
struct mappings {
    struct mapping *buckets[1024];
    size_t count;
    uint64_t transaction;
};

bool mappings_learn(struct mappings *mappings, const struct source *source,
                    const struct event *table_map, struct error *err);

/* Valid until the transaction ends. NULL on failure. */
const struct mapping *mappings_find(struct mappings *mappings, const struct event *rows,
                                    struct error *err);

void mappings_end_transaction(struct mappings *mappings);

/* Needed whenever the roster changes. */
void mappings_clear(struct mappings *mappings);
