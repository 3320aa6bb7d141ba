/* hold.h: the record of one frozen table. Its changes are in the hold store. */
#pragma once

#include "common/model/batch.h"

enum thaw { THAW_NONE, THAW_DELIVER, THAW_NET, THAW_RESNAPSHOT, THAW_DISCARD };

/* In that order, and ending with NULL. */
extern const char *const thaw_names[];

#define HOLD_OPS "rcudts"

struct hold {
    struct table *table; /* only its names */
    uint64_t token;      /* by which the hold store knows its changes */
    uint64_t count, released, bytes;
    uint64_t ops[sizeof HOLD_OPS - 1];
    uint64_t layout;   /* a hash of the columns and the key that its rows have */
    char *inexact;     /* why they cannot be netted; or NULL */
    char *note;        /* why a thaw was given up; or NULL */
    enum thaw thaw;    /* one of the first three */
    uint64_t asked_ms; /* for that thaw */

    /* Not on record. */
    bool is_lost;
    uint64_t taken; /* from the hold store in this attempt, which runs ahead of `released` */
    int64_t taken_definition; /* of the last of those; or 0 */
};

struct hold *hold_new(const char *db, const char *name);
void hold_free(void *hold); /* takes NULL */
/* Leaves it with no changes, and a new token. */
void hold_empty(struct hold *hold);

/* The changes have one definition. */
void hold_count(struct hold *hold, const struct change *changes, size_t count, uint64_t bytes);
/* Unless there is such a reason already. Takes NULL. */
void hold_note_inexact(struct hold *hold, const char *why);
/* Fails, saying why, if it cannot be thawed in that way. */
bool hold_check(const struct hold *hold, enum thaw how, struct error *err);

cJSON *hold_to_json(const struct hold *hold);
struct hold *hold_from_json(const cJSON *json); /* NULL if that is damaged */
