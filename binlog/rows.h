/* rows.h: decodes the rows of a rows event into values. No I/O. */
#pragma once

#include "binlog/table_map.h"
#include "cdc/model/batch.h"

struct rows {
    enum op op;
    const struct table *table;
    const struct cell_layout *cells;
    struct arena *arena;
    struct buffer *scratch;
    struct cursor in; /* empty after the last row */
    struct image {
        const uint8_t *present; /* a bit for each column; NULL if all are */
        size_t count;
    } images[2];
};

/* What a rows event does; 0 for any other event. */
enum op rows_operation(enum event_type type);

/* `table`, `cells`, `arena` and `scratch` must be set. The event is copied into the arena. */
bool rows_open(struct rows *rows, const struct event *event, struct error *err);

/* Sets the change's before and after images, which live in the arena. */
bool rows_next(struct rows *rows, struct change *change, struct error *err);
