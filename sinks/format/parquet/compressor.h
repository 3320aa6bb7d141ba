/* compressor.h: turns one row group at a time into column chunks, while its caller fills the next.
 *
 * Up to three threads share the group's fields out, and the caller joins in once it needs the
 * result. A small group gets no thread. One thread makes all the calls. */
#pragma once

#include "sinks/format/parquet/footer.h"

struct compressor;

struct compressor *compressor_new(void);
void compressor_free(struct compressor *compressor); /* takes NULL */

/* Takes a group with rows over. The last one must have been written or dropped. */
void compressor_begin(struct compressor *compressor, struct row_group *group);
/* Appends that group to a file of *length bytes, and notes it in the footer. The cause of a failure
 * is in errno. Then gives the group back in *written, for the caller to free. */
bool compressor_write(struct compressor *compressor, int fd, uint64_t *length,
                      struct footer *footer, struct row_group **written);
/* Frees the group instead, if there is one. */
void compressor_drop(struct compressor *compressor);
