/* slot.h: what a column of a target table can hold.
 *
 * Servers round, pad and trim some values without an error. So whatever a slot is not sure to hold
 * is looked at before it is sent. */
#pragma once

#include "common/model/column.h"

enum slot_kind {
    SLOT_EXACT,
    SLOT_FLOAT,
    SLOT_DOUBLE,
    SLOT_DATE,
    SLOT_DATETIME,
    SLOT_TIME,
    SLOT_TEXT,
    SLOT_ENUM,
    SLOT_SET,
    SLOT_JSON,
    SLOT_BYTES,
    SLOT_GEOMETRY,
    SLOT_VECTOR,
    SLOT_OTHER, /* the server reads it from text */
};

enum { ANY_SCALE = 1000 };

struct slot {
    char *name, *type; /* as the target spells them */
    char *attributes;  /* what follows the type in MySQL */
    enum slot_kind kind;
    long double least, most; /* of a number, which may also be 0 */
    int scale;
    uint64_t length;    /* the most characters or bytes */
    unsigned bit_width; /* of PostgreSQL's bit(n) */
    bool is_padded;     /* to its length, so that the server's filling looks like data */
    bool counts_bytes;  /* though it is text */
    bool rewrites_json;
    bool clips; /* in ways that are not looked for, so it suits nothing */
    bool nullable, has_default, is_invisible, is_generated;
    bool updates_itself;         /* ON UPDATE CURRENT_TIMESTAMP, unless the statement assigns it */
    const struct column *column; /* in MySQL, for its labels and character set; borrowed */
};

/* Of a MySQL column; without names. */
struct slot slot_of(const struct column *column);
void slot_free(struct slot *slot);

/* Whether it can hold some of the column's values, and whether it is sure to hold them all. */
bool slot_suits(const struct slot *slot, const struct column *column);
bool slot_holds(const struct slot *slot, const struct column *column);

/* Whether labels have the same numbers in both, and whether text has the same bytes. */
bool slot_shares_labels(const struct slot *slot, const struct column *column);
bool slot_shares_charset(const struct slot *slot, const struct column *column);

/* Takes the value's plain text, and may respell a number. Gives why it does not fit, or NULL. */
const char *slot_fit(const struct slot *slot, const struct column *column,
                     const struct value *value, struct buffer *text);
