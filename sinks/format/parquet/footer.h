/* footer.h: the metadata at the end of a Parquet file, which says where everything else is. */
#pragma once

#include "sinks/format/parquet/chunk.h"

#define PARQUET_MAGIC "PAR1"

/* What a file's footer needs to know of its row groups. */
struct footer {
    struct buffer groups; /* the metadata of each, in order */
    uint64_t group_count, rows;
};

/* Notes a row group whose chunks, one for each field, lie in the file from that offset on. */
void footer_add_group(struct footer *footer, const struct row_group *group,
                      const struct chunk *chunks, uint64_t offset);
/* Appends all that follows a file's last row group. */
void footer_write(const struct footer *footer, const struct parquet_schema *schema,
                  struct buffer *out);
