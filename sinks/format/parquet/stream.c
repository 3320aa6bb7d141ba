#include "sinks/format/parquet/stream.h"

#include "common/base/file.h"

bool parquet_stream_begin(struct parquet_stream *stream, struct table *table, struct error *err)
{
    parquet_assign_ids(&stream->field_ids, table, false);
    stream->rows = row_group_new(parquet_heading(table, false), stream->field_ids, err);
    stream->compressor = compressor_new();
    stream->length = strlen(PARQUET_MAGIC);
    return stream->rows != NULL;
}

bool parquet_stream_drain(struct parquet_stream *stream, int fd)
{
    struct row_group *full = stream->rows, *written = NULL;
    bool ok = !stream->is_compressing ||
              compressor_write(stream->compressor, fd, &stream->length, &stream->footer, &written);
    stream->is_compressing = ok && full->rows;
    if (stream->is_compressing) {
        stream->rows = row_group_new(full->schema.heading, stream->field_ids, &(struct error){0});
        if (written)
            row_group_reuse(stream->rows, written);
        compressor_begin(stream->compressor, full);
    }
    row_group_free(written);
    return ok;
}

bool parquet_stream_end(struct parquet_stream *stream, int fd)
{
    while (stream->rows->rows || stream->is_compressing)
        if (!parquet_stream_drain(stream, fd))
            return false;
    struct buffer footer = {0};
    footer_write(&stream->footer, &stream->rows->schema, &footer);
    bool ok = file_write_all(fd, footer.data, footer.length);
    buffer_free(&footer);
    return ok;
}

void parquet_stream_free(struct parquet_stream *stream)
{
    compressor_free(stream->compressor);
    row_group_free(stream->rows);
    buffer_free(&stream->footer.groups);
    free(stream->field_ids);
}
