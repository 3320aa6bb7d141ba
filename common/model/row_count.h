/* row_count.h: how many rows a captured table has at the source's resume offset.
 *
 * A table name's *net* is the rows that were copied or inserted under it, less those deleted. It
 * returns to zero when the table's state record is removed.
 * The pipeline saves that in the table's account as batches commit, and the source keeps its own
 * figure, which runs ahead. The table's state has the net at a moment when the table was empty, or
 * its copy began. The count is the difference, so no record is rewritten for it as rows pass. All
 * sums are modulo 2^64.
 *
 * Some rare events, such as a crash within a copy to standard output, leave the count wrong. So it
 * may only serve as a check whose failure costs a copy. */
#pragma once

#include "common/model/batch.h"

struct row_count {
    uint64_t *net;     /* belongs to the table registry; NULL unless the table is captured */
    uint64_t baseline; /* the net at which the table has no rows */
    bool is_known;
};

static inline uint64_t changes_net(const struct change *changes, size_t count)
{
    uint64_t net = 0;
    for (size_t i = 0; i < count; i++)
        net += (uint64_t)((changes[i].op == OP_READ || changes[i].op == OP_INSERT) -
                          (changes[i].op == OP_DELETE));
    return net;
}

static inline void row_count_add(const struct row_count *count, const struct change *changes,
                                 size_t change_count)
{
    if (count->net)
        *count->net += changes_net(changes, change_count);
}

/* The caller saves the table's state. */
static inline void row_count_set(struct row_count *count, uint64_t rows)
{
    if ((count->is_known = count->net != NULL))
        count->baseline = *count->net - rows;
}

/* For a count that is known. */
static inline uint64_t row_count_get(const struct row_count *count)
{
    return *count->net - count->baseline;
}
