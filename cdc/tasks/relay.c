#include "cdc/tasks/relay.h"

#include <fcntl.h>
#include <unistd.h>

int relay_open(struct relay *relay, size_t longest, void (*take)(void *context, const char *line),
               void *context)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *relay = (struct relay){take, context, ends[0], .longest = longest};
    return ends[1];
}

static void end_line(struct relay *relay)
{
    if (relay->line.length)
        relay->take(relay->context, buffer_text(&relay->line));
    relay->line.length = 0;
}

/* Reads at most one pipe buffer, so that a child that never stops writing can still be timed
 * out. */
bool relay_pass_on(struct relay *relay)
{
    char bytes[65536];
    ssize_t count = relay->take ? read(relay->fd, bytes, sizeof bytes) : 0;
    for (ssize_t i = 0; i < count; i++) {
        if (bytes[i] != '\n')
            buffer_add_char(&relay->line, bytes[i]);
        if (bytes[i] == '\n' || relay->line.length == relay->longest)
            end_line(relay);
    }
    return count != 0;
}

void relay_close(struct relay *relay)
{
    if (!relay->take)
        return;
    end_line(relay);
    close(relay->fd);
    buffer_free(&relay->line);
    relay->take = NULL;
}
