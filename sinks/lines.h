/* lines.h: writes batches to a file descriptor, an event to a line. */
#pragma once

#include "sinks/format/encoder.h"

struct lines {
    int fd;
    size_t pipe_bytes; /* what the pipe can hold; 0 if it is no pipe */
    struct encoder *encoder;
    struct buffer text;
    uint64_t length; /* grows by what is written */
};

/* Nothing stays buffered. A failure leaves its cause in errno. */
bool lines_write(struct lines *lines, const struct batch *batch);

/* Also closes the descriptor, unless it is negative. */
void lines_close(struct lines *lines);
