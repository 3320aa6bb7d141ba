/* net.h: rewrites a hold as each key's net change, in bounded memory. */
#pragma once

#include "cdc/freeze/hold_store.h"
#include "common/base/cancel.h"
#include "common/config/job.h"

/* Gives the new hold, whose changes are in the hold store. All its deletes come first, so that no
 * row meets one that is about to go. NULL on failure. */
struct hold *net_hold(const struct job *job, struct hold_store *hold_store, const struct hold *hold,
                      struct cancel *cancel, struct error *err);
