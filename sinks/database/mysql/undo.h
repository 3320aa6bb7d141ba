/* undo.h: a script for the source that takes changes back, in one transaction. */
#pragma once

#include "common/model/batch.h"

/* All zeros is a new script. */
struct undo {
    struct table *inserting; /* whose INSERT is still open, or NULL */
    size_t inserted_bytes;
    struct buffer plain;
};

void undo_begin(struct buffer *sql);
/* Give it the latest change first. Fails if the change lacks a value that is needed. */
bool undo_add(struct undo *undo, const struct change *change, struct buffer *sql,
              struct error *err);
/* A script without its end commits nothing. */
void undo_end(struct undo *undo, struct buffer *sql);
void undo_free(struct undo *undo);
