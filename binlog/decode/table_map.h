/* table_map.h: reads a table map event: what the binlog itself says of a table. No I/O. */
#pragma once

#include "binlog/decode/event.h"
#include "common/model/table.h"

enum signedness { SIGN_UNTOLD, SIGN_SIGNED, SIGN_UNSIGNED };

struct logged_column {
    enum storage storage;
    uint8_t width; /* bytes in a value of fixed size, or in the length that precedes any other */
    uint8_t scale;
    uint16_t length; /* digits, bits, or the most bytes in a CHAR or VARCHAR */
    bool nullable;

    /* These are set only as far as the server's binlog_row_metadata provides them. */
    enum signedness sign;
    unsigned collation_id;
    const struct collation *collation; /* for the caller to look up by that id */
    struct cursor name;
    struct cursor labels; /* a count, then each with its length */
};

struct table_map {
    char db[256], name[256];
    struct cursor rest;

    bool mariadb; /* the server that wrote it, and its version */
    uint32_t version;
    struct logged_column *columns;
    size_t column_count;
    bool has_names;
    struct cursor key; /* column numbers, each followed by a prefix length if key_has_prefixes */
    bool key_has_prefixes;
};

/* The id that ties rows events to their table map; both begin with it. */
static inline uint64_t table_map_id(const struct event *event)
{
    struct cursor in = event->body;
    return cursor_uint(&in, 6);
}

/* table_map_read reads only the names; call table_map_read_columns if the table is wanted. The map
 * points into the event. */
bool table_map_read(struct table_map *map, const struct event *event, struct error *err);
bool table_map_read_columns(struct table_map *map, const struct framing *writer, struct error *err);
void table_map_free(struct table_map *map);

/* Whether a length comes before each value. */
bool storage_is_counted(enum storage storage);

/* The usual storage for the types that can also be stored in an old or a compressed form. */
enum storage storage_usual(enum storage storage);
