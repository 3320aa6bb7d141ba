/* chunk.h: a run of changes with one definition, as bytes that are the same on every machine. */
#pragma once

#include "common/base/cursor.h"
#include "common/model/batch.h"

/* A definition, as chunks use it. */
struct held_definition {
    struct table *table;
    bool *is_secret; /* for each column, whose values then go apart; or NULL */
    int64_t id;
};

/* Appends to both. */
void chunk_write(const struct held_definition *definition, const struct change *changes,
                 size_t count, struct buffer *plain, struct buffer *secret);

/* Adds the changes to the batch, where they borrow the bytes. They can be cut, and have no progress
 * of their own. Without `secret`, those values are absent. False if the bytes are damaged. */
bool chunk_read(const struct held_definition *definition, struct table *old_table,
                struct cursor plain, struct cursor *secret, struct batch *batch);
