#include "sinks/lines.h"

#include <unistd.h>

#include "cdc/base/clock.h"
#include "cdc/base/file.h"

enum { WRITE_BYTES = 256 << 10 };

bool lines_write(struct lines *lines, const struct batch *batch)
{
    encoder_start_batch(lines->encoder, clock_wall_ms());
    for (size_t i = 0; i < batch->count; i++) {
        encoder_add_event(lines->encoder, &batch->changes[i], &lines->text);
        buffer_add_char(&lines->text, '\n');
        if (lines->text.length < WRITE_BYTES && i + 1 < batch->count)
            continue;
        if (!file_write_all(lines->fd, lines->text.data, lines->text.length))
            return false;
        lines->length += lines->text.length;
        buffer_clear(&lines->text);
    }
    return true;
}

void lines_close(struct lines *lines)
{
    if (lines->fd >= 0)
        close(lines->fd);
    encoder_free(lines->encoder);
    buffer_free(&lines->text);
}
