/* inflate.h: MariaDB's compressed form of events and of column values. No I/O. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* All zeros is ready for use. */
struct inflater {
    struct libdeflate_decompressor *decompressor;
};

/* Appends the decompressed bytes. False if they are damaged. */
bool inflate_mariadb(struct inflater *inflater, struct cursor in, struct buffer *out);
void inflater_free(struct inflater *inflater);
