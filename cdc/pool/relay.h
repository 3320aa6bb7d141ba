/* relay.h: turns a command's output into lines of the log. */
#pragma once

#include <stddef.h>

/* All zeros is closed. */
struct relay {
    const char *name;
    int fd;
    size_t length;
    char line[1024]; /* a longer one is split */
};

/* Gives the descriptor for the command, for the caller to close; -1 with errno on failure. */
int relay_open(struct relay *relay, const char *name);
/* Logs the whole lines that have come, without waiting. */
void relay_pass_on(struct relay *relay);
void relay_close(struct relay *relay);
