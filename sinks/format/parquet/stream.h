/* stream.h: writes one plain table as one Parquet file to a descriptor that cannot be cut back. */
#pragma once

#include "sinks/format/parquet/compressor.h"

/* All zeros is a stream that has not begun. */
struct parquet_stream {
    struct row_group *rows; /* for the encoder to fill */
    struct compressor *compressor;
    bool is_compressing;
    char *field_ids;
    struct footer footer;
    uint64_t length;
};

/* Call it once the magic number is written. */
bool parquet_stream_begin(struct parquet_stream *stream, struct table *table, struct error *err);
/* Call the first when the rows are a full group. The cause of a failure is in errno. */
bool parquet_stream_drain(struct parquet_stream *stream, int fd);
bool parquet_stream_end(struct parquet_stream *stream, int fd);
void parquet_stream_free(struct parquet_stream *stream);
