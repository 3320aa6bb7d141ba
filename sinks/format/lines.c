#include "sinks/format/lines.h"

#include "common/base/clock.h"

bool lines_open(struct lines *lines, const struct job *job, const cJSON *mark, struct sink *sink,
                struct error *err)
{
    if (job->sink.format->is_tabular)
        return (lines->csv = csv_new(job, err)) != NULL;
    lines->encoder = encoder_new(job);
    encoder_serve(lines->encoder, sink);
    encoder_restore(lines->encoder, mark);
    return true;
}

void lines_save(struct lines *lines, cJSON *mark)
{
    if (lines->encoder)
        encoder_save(lines->encoder, mark);
}

void lines_close(struct lines *lines)
{
    if (lines->encoder)
        encoder_free(lines->encoder);
    csv_free(lines->csv);
}

void lines_start_batch(struct lines *lines)
{
    if (lines->encoder)
        encoder_start_batch(lines->encoder, clock_wall_ms());
}
