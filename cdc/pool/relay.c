#include "cdc/pool/relay.h"

#include <fcntl.h>
#include <unistd.h>

#include "cdc/base/log.h"

int relay_open(struct relay *relay, const char *name)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *relay = (struct relay){.name = name, .fd = ends[0]};
    return ends[1];
}

static void end_line(struct relay *relay)
{
    if (relay->length)
        log_info("%s: %.*s", relay->name, (int)relay->length, relay->line);
    relay->length = 0;
}

/* One pipeful at most, so that a command that never stops writing can still be timed out. */
void relay_pass_on(struct relay *relay)
{
    char bytes[65536];
    ssize_t count = relay->name ? read(relay->fd, bytes, sizeof bytes) : 0;
    for (ssize_t i = 0; i < count; i++) {
        if (bytes[i] != '\n')
            relay->line[relay->length++] = bytes[i];
        if (bytes[i] == '\n' || relay->length == sizeof relay->line)
            end_line(relay);
    }
}

void relay_close(struct relay *relay)
{
    if (!relay->name)
        return;
    end_line(relay);
    close(relay->fd);
    relay->name = NULL;
}
