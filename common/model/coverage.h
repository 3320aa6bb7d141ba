/* coverage.h: which ranges of a table's key have been copied to the sink.
 *
 * This is how a copy resumes: the tail delivers changes only within these ranges, and the next scan
 * reads only the gaps. Bounds are keys in the text form of common/mysql/key.h. Ranges that touch
 * share a bound, so they merge without comparing keys, and a table is *whole* when one unbounded
 * range is left. */
#pragma once

#include "common/base/json.h"

/* An order of keys: a bit for each part that descends, from the first. With none, all ascend. */
struct key_order {
    uint64_t descending;
};

static inline bool key_order_descends(struct key_order order, size_t part)
{
    return part < 64 && order.descending >> part & 1;
}

/* The keys after `after`, up to and including `through`. NULL is no bound. */
struct range {
    char *after, *through;
};

/* All zeros is a table of which nothing has been copied. */
struct coverage {
    struct range *ranges; /* disjoint, in no particular order */
    size_t count;
    /* The order that the bounds are in. It is set before the first range is added, and then holds
     * whatever becomes of the table's index. */
    struct key_order order;
    bool unplaced; /* the sink may also hold rows that no range describes */
};

void range_free(struct range *range);

/* The new range must not overlap the others. The bounds are copied. */
void coverage_add(struct coverage *coverage, const char *after, const char *through);
void coverage_set_whole(struct coverage *coverage);
void coverage_clear(struct coverage *coverage);

bool coverage_is_whole(const struct coverage *coverage);
bool coverage_is_empty(const struct coverage *coverage);

void coverage_to_json(const struct coverage *coverage, cJSON *json);
void coverage_from_json(struct coverage *coverage, const cJSON *json);
