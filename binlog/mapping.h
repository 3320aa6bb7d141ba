/* mapping.h: ties the table ids in rows events to captured tables.
 *
 * A table map precedes every statement, so what is worked out from one is kept and recognised by
 * its bytes. Only a map seen in the current transaction is trusted: servers reuse ids. */
#pragma once

#include "binlog/catalog_load.h"
#include "binlog/decode/layout.h"

struct mapping {
    struct table_state *table_state; /* NULL if its rows are not wanted */
    bool is_muted;  /* they are only counted, so that the count does not depend on what is copied */
    unsigned rules; /* a bit for each kind that its guards have */
    struct layout layout;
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
    uint64_t generation; /* a mapping lives for as long as this stays the same */
};

/* True if the map is one that is known, and so now in force. */
bool mappings_recognise(struct mappings *mappings, const struct event *table_map);

/* For any other. The survey is at the map's place, and its batch takes what the table registry
 * learns. */
bool mappings_learn(struct mappings *mappings, const struct catalog_load *load,
                    const struct framing *writer, const struct event *table_map, struct error *err);

/* NULL on failure. */
const struct mapping *mappings_find(struct mappings *mappings, const struct event *rows,
                                    struct error *err);

void mappings_end_transaction(struct mappings *mappings);

/* Needed whenever DDL changes the table registry. */
void mappings_clear(struct mappings *mappings);
