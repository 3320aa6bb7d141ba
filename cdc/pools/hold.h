/* hold.h: a hold is the state record of one frozen table. It counts the table's changes in the hold
 * store, and says how they are to be thawed. */
#pragma once

#include "common/model/batch.h"

enum thaw { THAW_NONE, THAW_DELIVER, THAW_NET, THAW_RESNAPSHOT, THAW_DISCARD };

/* The names of enum thaw, ending with NULL. */
extern const char *const thaw_names[];

#define HOLD_OPS "rcudts"

struct hold {
    struct table *table; /* only its names */
    uint64_t token;      /* identifies its changes in the hold store */
    uint64_t count, released, bytes;
    uint64_t ops[sizeof HOLD_OPS - 1];
    uint64_t layout;   /* a hash of the columns and the key that its rows have */
    char *inexact;     /* why its changes cannot be netted; or NULL */
    char *note;        /* why a thaw was given up; or NULL */
    enum thaw thaw;    /* THAW_NONE, THAW_DELIVER or THAW_NET; the others drop the hold */
    uint64_t asked_ms; /* when that thaw was asked for */

    /* These are not saved. */
    bool is_lost;
    uint64_t taken;           /* changes read for release, which runs ahead of `released` */
    int64_t taken_definition; /* the definition of the last of them; or 0 */
};

struct hold *hold_new(const char *db, const char *name);
void hold_free(void *hold); /* takes NULL */
/* Leaves the hold with no changes, and a new token. */
void hold_empty(struct hold *hold);

/* Counts changes that have been stored. They must share a table definition. */
void hold_count(struct hold *hold, const struct change *changes, size_t count, uint64_t bytes);
/* Records why the hold cannot be netted, unless it has a reason already or `why` is NULL. */
void hold_note_inexact(struct hold *hold, const char *why);
/* Fails, saying why, if the hold cannot be thawed in that way. */
bool hold_check(const struct hold *hold, enum thaw how, struct error *err);

cJSON *hold_to_json(const struct hold *hold);
struct hold *hold_from_json(const cJSON *json); /* NULL if the record is damaged */
