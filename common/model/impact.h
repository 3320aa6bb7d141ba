/* impact.h: what one source transaction does to each guarded table, known before its first row. */
#pragma once

#include "common/model/batch.h"

struct impact {
    struct impact *next;
    struct table *table;
    uint64_t inserted, updated, deleted;
    uint64_t *nulls; /* for each column, among the rows that it writes; NULL if none count */
    bool is_partly_copied;
};

/* It lives in the arena of the batch that has the transaction's first guarded row. */
struct preview {
    struct impact *impacts;
};

/* The change is as the binlog has it, before a new key makes two of it. */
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
