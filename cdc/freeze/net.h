/* net.h: rewrites a hold so that each key has only its net change.
 *
 * The changes are grouped by key in a temporary SQLite file, which bounds the memory. A key's first
 * old row and last new row then make one insert, update or delete, or nothing. */
#pragma once

#include "cdc/freeze/hold_store.h"
#include "common/base/cancel.h"
#include "common/config/job.h"

/* Returns a new hold, whose changes are in the hold store, or NULL on failure. All its deletes come
 * first, so that no row collides with one that is about to go. */
struct hold *net_hold(const struct job *job, struct hold_store *hold_store, const struct hold *hold,
                      struct cancel *cancel, struct error *err);
