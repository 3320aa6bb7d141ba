/* table_map.h: reads a table map event, and checks it against the table's definition. No I/O. */
#pragma once

#include "binlog/event.h"
#include "cdc/model/table.h"

struct table_map {
    char db[256], name[256];
    struct cursor types, metadata;
};

/* How one column is laid out in a row event. */
struct cell_layout {
    enum storage storage;
    uint8_t width;      /* of a number, or of the length before a string */
    uint16_t max_bytes; /* of CHAR, BINARY and their VAR kinds */
};

/* The id that ties rows events to their table map; both begin with it. */
static inline uint64_t table_map_id(const struct event *event)
{
    struct cursor in = event->body;
    return cursor_uint(&in, 6);
}

/* The result points into the event. */
bool table_map_read(struct table_map *map, const struct event *event, struct error *err);

/* Fills a layout for each column of the table. Fails rather than mislabel one. */
bool table_map_lay_out(const struct table_map *map, const struct table *table,
                       struct cell_layout *cells, struct error *err);
