/* lines.h: changes as the lines of a file or a stream, in the job's format. */
#pragma once

#include "sinks/format/csv.h"
#include "sinks/format/encoder.h"

/* One of the two is set. */
struct lines {
    struct encoder *encoder;
    struct csv *csv;
};

/* `mark` is the last checkpoint's, or NULL. */
bool lines_open(struct lines *lines, const struct job *job, const cJSON *mark, struct sink *sink,
                struct error *err);
void lines_save(struct lines *lines, cJSON *mark);
void lines_close(struct lines *lines);

/* Call before the changes of each batch. */
void lines_start_batch(struct lines *lines);

/* A CSV CSV layout must have been begun for the change's table, unless that is a `t`. */
static inline bool lines_add(struct lines *lines, const struct csv_layout *layout,
                             const struct change *change, struct buffer *out, struct error *err)
{
    if (lines->csv)
        return csv_add_change(lines->csv, layout, change, out, err);
    return encoder_emit(lines->encoder, change, &(struct record_writer){.value = out}, err);
}
