/* relay.h: takes a child process's output line by line. */
#pragma once

#include <stdbool.h>

#include "common/base/buffer.h"

/* All zeros is closed. */
struct relay {
    void (*take)(void *context, const char *line);
    void *context;
    int fd;
    struct buffer line;
    size_t longest; /* a longer line is split */
};

/* Opens a pipe and gives its writing end, which the caller hands to the child and closes. Gives -1
 * and sets errno on failure. */
int relay_open(struct relay *relay, size_t longest, void (*take)(void *context, const char *line),
               void *context);
/* Passes on the whole lines that have come, without waiting. False once no more can come. */
bool relay_pass_on(struct relay *relay);
void relay_close(struct relay *relay);
