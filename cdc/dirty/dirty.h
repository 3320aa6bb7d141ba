/* dirty.h: the record of a change that was not delivered. */
#pragma once

#include "common/base/buffer.h"
#include "common/model/row_error.h"

enum fate { FATE_OUTSTANDING, FATE_REPLAYING, FATE_SUPERSEDED, FATE_DISCARDED, FATE_REPLAYED };

/* In the order of the enum, and ending with NULL. */
extern const char *const fate_names[];

/* It borrows its strings. Of those, `key`, `row`, `identity` and `file` may be NULL. */
struct dirty {
    int64_t id;
    int64_t fate, stage; /* enum fate, enum flaw_stage */
    const char *job, *db, *table;
    const char *op, *kind, *message;
    const char *key, *row; /* JSON, as the job delivers them */
    const char *identity;  /* see identity.h; sealed if the job has masks and a key */
    const char *file;
    int64_t offset, row_number, channel;
    const char *version, *settings;
    int64_t time_ms;

    /* For the limits. */
    int64_t is_copied;
    int64_t ordinal; /* among the tail's records that share its limit; else 0 */
    int64_t bytes;
};

/* Appends an object. */
void dirty_add_json(const struct dirty *dirty, bool with_row, struct buffer *out);

/* Appends the message without the values in it, so that it is the same for each row. */
void message_add_cause(const char *message, struct buffer *out);
