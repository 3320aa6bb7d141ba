/* layout.h: checks a table map against a definition, and works out how to decode its rows. No I/O.
 *
 * A table map gives each column's storage type and size, but usually no names, signs or labels,
 * which come from the job's own definition. If the two disagree, the table has been altered without
 * the job seeing it, and decoding would put values under the wrong columns. */
#pragma once

#include "binlog/decode/table_map.h"

/* How a cell is decoded. The common types each have a fast path, which is chosen once for the
 * layout. */
enum reading {
    READ_SIGNED,
    READ_UNSIGNED,
    READ_DOUBLE,
    READ_DECIMAL,
    READ_DATE,
    READ_DATETIME,
    READ_TIMESTAMP,
    READ_ENUM,
    READ_STRING,
    READ_UTF8,
    READ_PADDED,
    READ_OTHER,
};

struct cell_layout {
    const struct column *column; /* NULL for a hidden one, which is passed over */
    enum storage storage;
    uint8_t width;
    uint16_t max_bytes;   /* of CHAR and BINARY */
    uint16_t json_number; /* how many JSON columns come before it */
    enum reading reading;
};

/* The table's columns come first, then any hidden ones. */
struct layout {
    struct table *table;
    struct cell_layout *cells;
    size_t cell_count, json_count;
    size_t row_end;          /* a system-versioned table's row end column; otherwise SIZE_MAX */
    bool may_omit_generated; /* the server may leave a generated column out though it has changed */
};

/* Holds a reference to the table, whose types must be supported. Fails rather than mislabel a
 * column. Call layout_free either way. `has_implicit_keys` is the server's. */
bool layout_make(struct layout *layout, const struct table_map *map, struct table *table,
                 bool has_implicit_keys, struct error *err);
void layout_free(struct layout *layout);

/* The definition that a map with FULL metadata gives, with its labels still as bytes. NULL if the
 * map does not tell enough. */
struct table *layout_describe(const struct table_map *map);
