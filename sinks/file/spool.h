/* spool.h: a hidden file beside a part, for what the part cannot take yet.
 *
 * A spool saves some growing buffers, as pieces that each have a buffer's number, a length and a
 * checksum. It is only ever appended to, so a restart cuts it back to its checkpoint like a part.
 */
#pragma once

#include <stdint.h>

#include "common/base/buffer.h"
#include "common/base/error.h"

/* All zeros is a spool that has no file. */
struct spool {
    uint64_t length;
    uint64_t checksum; /* of its end */
};

struct spool_piece {
    const char *bytes;
    size_t length;
};

/* Appends a piece for each buffer, by their numbers. An empty one takes no room. */
bool spool_append(struct spool *spool, const char *path, const struct spool_piece *pieces,
                  size_t count, struct error *err);
/* Appends the pieces from that offset on to `buffers`, which are those from the number `first` on.
 */
bool spool_read(const struct spool *spool, const char *path, uint64_t offset, size_t first,
                struct buffer *buffers, size_t count, struct error *err);
/* Cuts the file back to the spool's length, unless it is another. */
bool spool_cut(const struct spool *spool, const char *path, struct error *err);
