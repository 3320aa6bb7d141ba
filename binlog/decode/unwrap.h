/* unwrap.h: turns compressed events into the plain ones that they hold. No I/O.
 *
 * MySQL compresses a transaction's events into one. They come out one at a time, so that memory
 * does not grow with the transaction, and each has the offset of the compressed event. */
#pragma once

#include "binlog/decode/event.h"
#include "binlog/decode/inflate.h"

/* All zeros is ready for use. */
struct unwrapper {
    struct buffer plain; /* the event last given out */
    struct inflater inflater;

    struct ZSTD_DCtx_s *zstd;
    struct cursor payload;
    bool is_stored; /* rather than compressed */
    uint64_t bytes_left, offset;
};

/* Replaces a compressed event by the first that it holds, and leaves any other as it is. The
 * event's bytes must last until the rest have been taken. */
bool unwrap(struct unwrapper *unwrapper, struct event *event, struct error *err);

static inline bool unwrap_has_more(const struct unwrapper *unwrapper)
{
    return unwrapper->bytes_left > 0;
}

bool unwrap_next(struct unwrapper *unwrapper, struct event *event, struct error *err);

/* Leaves it ready for use. */
void unwrapper_free(struct unwrapper *unwrapper);
