#include "sinks/format/lines.h"

#include "cdc/base/clock.h"

bool lines_open(struct lines *lines, const struct job *job, struct error *err)
{
    if (job->sink.format == FORMAT_CSV)
        return (lines->csv = csv_new(job, err)) != NULL;
    lines->encoder = encoder_new(job);
    return true;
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
