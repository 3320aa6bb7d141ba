/* row_group.h: rows that are on their way into a Parquet file, held column by column.
 *
 * Each field has two buffers, which only ever grow. One has its values in Parquet's plain encoding,
 * but with a byte for a boolean, and with a list as a string of its floats. The other has the
 * numbers of the rows in which it is NULL, as four little-endian bytes each. So the buffers can be
 * saved and emptied at any row, and be put together again later. */
#pragma once

#include "common/model/batch.h"
#include "sinks/format/parquet/schema.h"

enum { ROW_GROUP_BYTES = 20 << 20, ROW_GROUP_ROWS = 1 << 20 };

struct row_group {
    struct parquet_schema schema;
    struct buffer *buffers;
    uint64_t rows, bytes; /* these include what has been saved and taken out of the buffers */

    /* The rest is for row_group_add. */
    struct table *table; /* of the last row */
    struct row_group_column *columns;
};

static inline size_t row_group_buffer_count(const struct row_group *group)
{
    return 2 * group->schema.count;
}

static inline struct buffer *row_group_values(const struct row_group *group, size_t field)
{
    return &group->buffers[2 * field];
}

static inline struct buffer *row_group_nulls(const struct row_group *group, size_t field)
{
    return &group->buffers[2 * field + 1];
}

static inline bool row_group_is_full(const struct row_group *group)
{
    return group->bytes >= ROW_GROUP_BYTES || group->rows >= ROW_GROUP_ROWS;
}

/* NULL on failure. */
struct row_group *row_group_new(const char *heading, const char *field_ids, struct error *err);
void row_group_free(struct row_group *group); /* takes NULL */
/* Moves the memory of a written group to an empty one of the same schema, to spare page faults. */
void row_group_reuse(struct row_group *group, struct row_group *written);

/* A row of a change log, or with only the first three members, of a plain table. */
struct parquet_row {
    struct table *table;
    const struct value *values; /* or NULL for none */
    bool zero_dates_as_null;
    enum op op;
    uint64_t sequence;
};

/* The fields that the table lacks are NULL. A value that its field cannot hold is a dirty error,
 * and nothing is added then. But in a delete with a key, only the key has to fit. */
bool row_group_add(struct row_group *group, const struct parquet_row *row, struct error *err);
