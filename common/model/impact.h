/* impact.h: what one source transaction does to each guarded table, known before its first row. */
#pragma once

#include "common/model/batch.h"

struct impact {
    struct impact *next;
    struct table *table;
    uint64_t inserted, updated, deleted;
    uint64_t *nulls; /* for each column, the NULLs written; NULL if no guard counts them */
    bool is_partly_copied;
};

/* One transaction's impact on all guarded tables. It lives in the arena of the batch that has the
 * first guarded row. */
struct preview {
    struct impact *impacts;
};

/* Counts a change as the binlog has it, before an update of the key is split into a delete and an
 * insert. */
static inline void impact_add(struct impact *impact, const struct change *change)
{
    impact->inserted += change->op == OP_INSERT;
    impact->updated += change->op == OP_UPDATE;
    impact->deleted += change->op == OP_DELETE;
    if (!impact->nulls || !change->op || !change->after)
        return;
    for (size_t i = 0; i < impact->table->column_count; i++)
        impact->nulls[i] += change->after[i].state == VALUE_NULL;
}
