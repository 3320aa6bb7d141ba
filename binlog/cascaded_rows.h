/* cascaded_rows.h: reads the rows of a spooled item that cascades.h has made. No I/O. */
#pragma once

#include "binlog/mapping.h"
#include "binlog/spool.h"
#include "common/cascade/row_codec.h"

/* Copies the item's rows into the arena, since values point into them. */
static inline struct cursor cascaded_rows_open(const struct spooled *item, struct arena *arena)
{
    struct cursor body = item->event.body;
    return cursor_over(arena_copy(arena, body.next, body.left), body.left);
}

/* Sets the change's operation and images. */
static inline void cascaded_rows_next(struct cursor *in, const struct spooled *item,
                                      struct arena *arena, struct change *change)
{
    const struct table *table = item->mapping->layout.table;
    bool updates = item->event.type == EVENT_UPDATE_ROWS;
    struct value *rows = arena_alloc(arena, (1 + updates) * table->column_count * sizeof *rows);
    row_codec_take_row(in, table, rows);
    if (updates)
        row_codec_take_row(in, table, rows + table->column_count);
    change->op = updates ? OP_UPDATE : OP_DELETE;
    change->before = rows;
    change->after = updates ? rows + table->column_count : NULL;
}
