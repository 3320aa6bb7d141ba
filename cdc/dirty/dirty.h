/* dirty.h: the record of a change that was not delivered. */
#pragma once

#include "common/base/buffer.h"
#include "common/model/row_error.h"

enum dirty_status {
    DIRTY_OUTSTANDING,
    DIRTY_REPLAYING,
    DIRTY_SUPERSEDED,
    DIRTY_DISCARDED,
    DIRTY_REPLAYED
};

/* The names of the statuses in their order, ending with NULL. */
extern const char *const dirty_status_names[];

/* A record borrows its strings. Only `key`, `row`, `identity` and `file` may be NULL. */
struct dirty {
    int64_t id;
    int64_t status, stage; /* enum dirty_status, enum row_error_stage */
    const char *job, *db, *table;
    const char *op, *kind, *message;
    const char *key, *row; /* JSON, as the job delivers them */
    const char *identity;  /* see identity.h; sealed if the job has masks and a key */
    const char *file;
    int64_t offset, row_number, channel;
    const char *version, *settings;
    int64_t time_ms;

    /* These are used only by the error limits. */
    int64_t is_copied;
    int64_t ordinal; /* its place among the tailed rows under its limit; else 0 */
    int64_t bytes;
};

/* Appends the record as a JSON object. */
void dirty_add_json(const struct dirty *dirty, bool with_row, struct buffer *out);

/* Appends the message without the values in it, so that it is the same for each row. */
void message_add_cause(const char *message, struct buffer *out);
