/* rows.h: decodes the rows of a rows event into values. No I/O. */
#pragma once

#include "binlog/decode/inflate.h"
#include "binlog/decode/layout.h"
#include "common/model/batch.h"

struct rows_header {
    uint64_t column_count;
    const uint8_t *present[2]; /* for each image, a bit for each column */
    struct cursor rows;        /* has failed if the header is damaged */
};

/* What a rows event does; 0 for any other event. */
static inline enum op rows_operation(enum event_type type)
{
    switch (type) {
    case EVENT_WRITE_ROWS:
    case EVENT_WRITE_ROWS_V1:
        return OP_INSERT;
    case EVENT_UPDATE_ROWS:
    case EVENT_UPDATE_ROWS_V1:
    case EVENT_PARTIAL_UPDATE_ROWS:
        return OP_UPDATE;
    case EVENT_DELETE_ROWS:
    case EVENT_DELETE_ROWS_V1:
        return OP_DELETE;
    default:
        return 0;
    }
}

struct rows_header rows_read_header(const struct event *event);

/* The flags that follow the table's id. They are 0 in an event that is too short to have any. */
static inline unsigned rows_flags(const struct event *event)
{
    struct cursor in = event->body;
    return (unsigned)(cursor_uint(&in, 8) >> 48);
}

/* Memory that is reused from one event to the next. All zeros is ready, but for the server's JSON
 * style. */
struct rows_workspace {
    struct json_style json_style;
    struct buffer text;
    struct inflater inflater;
    struct arena scratch; /* for rows that are only counted */
};

void rows_workspace_free(struct rows_workspace *workspace);

struct rows {
    const struct layout *layout;
    struct arena *arena;
    struct rows_workspace *workspace;

    enum op op;
    bool has_json_diffs, has_unsound;
    bool has_whole_before; /* an update's partial after image can be completed; see rows.c */
    struct cursor in;      /* empty after the last row */
    struct image {
        const uint8_t *present; /* a bit for each column; NULL if all are */
        size_t count;
    } images[2];
    const uint8_t *is_diff;     /* in the image being read, a bit for each JSON column; or NULL */
    const struct value *before; /* the row that those JSON diffs apply to */
};

/* A decoder for one event of a table with this layout. It borrows all three arguments. */
static inline struct rows rows_new(const struct layout *layout, struct arena *arena,
                                   struct rows_workspace *workspace)
{
    return (struct rows){.layout = layout, .arena = arena, .workspace = workspace};
}

/* Reads the event's header. The event is copied into the arena, since values point into it. */
bool rows_open(struct rows *rows, const struct event *event, struct error *err);

/* Sets the change's operation and images, which live in the arena. The operation is 0 if only the
 * history of a versioned table has changed. */
bool rows_next(struct rows *rows, struct change *change, struct error *err);
