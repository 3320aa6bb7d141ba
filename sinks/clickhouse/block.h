/* block.h: the rows of one INSERT, in the format Native, compressed as they gather. */
#pragma once

#include <zstd.h>

#include "sinks/clickhouse/cell.h"

struct ch_block_column {
    char *name;
    struct ch_type type;
    struct buffer prefix; /* a flag for each NULL, or where each vector ends */
    struct buffer data;
    size_t row_start; /* the length of `data` before the row that is being added */
};

/* All zeros is a block without columns. */
struct ch_block {
    struct ch_block_column *columns;
    size_t column_count;
    size_t rows; /* in the columns; earlier ones are in the body */
    ZSTD_CCtx *stream;
    struct buffer body;
};

/* The order of the columns is that of the calls. */
void ch_block_add_column(struct ch_block *block, const char *name, const struct ch_type *type);
void ch_block_free(struct ch_block *block);

/* A row needs one of these two for each column, in order, and then ch_block_end_row. If the first
 * fails, the row is taken back, unless `may_default` has it write the type's default instead. */
bool ch_block_put(struct ch_block *block, size_t column, const struct ch_pairing *pairing,
                  const struct value *value, bool may_default, struct buffer *scratch,
                  struct error *err);
void ch_block_put_number(struct ch_block *block, size_t column, uint64_t number);
static inline void ch_block_end_row(struct ch_block *block)
{
    block->rows++;
}

/* The memory that the block takes, and how much of that is not compressed. */
size_t ch_block_bytes(const struct ch_block *block);
size_t ch_block_plain_bytes(const struct ch_block *block);
/* Compresses the rows so far, if there are enough of them. */
void ch_block_pack(struct ch_block *block);
/* Hands the whole body over, as one zstd frame. */
struct buffer ch_block_finish(struct ch_block *block);

/* These two make one zstd frame of any bytes. The second frees the stream. */
void ch_stream_add(ZSTD_CCtx **stream, const void *bytes, size_t length, struct buffer *out);
void ch_stream_end(ZSTD_CCtx **stream, struct buffer *out);
