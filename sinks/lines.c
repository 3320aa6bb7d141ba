#include "sinks/lines.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cdc/base/clock.h"
#include "cdc/base/file.h"

enum { WRITE_BYTES = 256 << 10 };

/* How much the pipe will take in one piece. Its pages can be half empty, and the first part read.
 */
static size_t room_in_pipe(const struct lines *lines)
{
    int unread = INT_MAX;
    ioctl(lines->fd, FIONREAD, &unread);
    size_t taken = unread ? 2 * ((size_t)unread + PIPE_BUF) : 0;
    return taken + PIPE_BUF < lines->pipe_bytes ? lines->pipe_bytes - taken : PIPE_BUF;
}

/* Never waits with half a line in the pipe, where a kill would leave it to join the next run's. */
static bool write_whole_lines(const struct lines *lines)
{
    const char *next = lines->text.data, *end = next + lines->text.length;
    while (next < end) {
        size_t room = room_in_pipe(lines), left = (size_t)(end - next);
        const char *last = memrchr(next, '\n', room < left ? room : left);
        size_t length = (size_t)((last ? last : (const char *)memchr(next, '\n', left)) - next) + 1;
        if (!file_write_all(lines->fd, next, length))
            return false;
        next += length;
    }
    return true;
}

bool lines_write(struct lines *lines, const struct batch *batch)
{
    encoder_start_batch(lines->encoder, clock_wall_ms());
    for (size_t i = 0; i < batch->count; i++) {
        encoder_add_event(lines->encoder, &batch->changes[i], &lines->text);
        buffer_add_char(&lines->text, '\n');
        if (lines->text.length < WRITE_BYTES && i + 1 < batch->count)
            continue;
        if (!(lines->pipe_bytes ? write_whole_lines(lines)
                                : file_write_all(lines->fd, lines->text.data, lines->text.length)))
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
