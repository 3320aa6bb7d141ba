/* chunk.h: serialises changes that share a table definition, in the same way on every machine. */
#pragma once

#include "common/base/cursor.h"
#include "common/model/batch.h"

/* A table definition, with what the hold store needs to know about it. */
struct held_definition {
    struct table *table;
    bool *is_secret; /* says which columns are masked, and so are stored apart; or NULL */
    int64_t id;
};

/* Appends the values of masked columns to `secret`, and everything else to `plain`. */
void chunk_write(const struct held_definition *definition, const struct change *changes,
                 size_t count, struct buffer *plain, struct buffer *secret);

/* Adds the changes to the batch, where they borrow the bytes. They can be cut anywhere, and do not
 * move the job's position. Without `secret`, masked values are absent. Returns false if the bytes
 * are damaged. */
bool chunk_read(const struct held_definition *definition, struct table *old_table,
                struct cursor plain, struct cursor *secret, struct batch *batch);
