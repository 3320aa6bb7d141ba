/* sentry.h: holds each transaction to the job's guards, before any of its guarded rows. */
#pragma once

#include "cdc/guard/trip.h"
#include "cdc/route/lot.h"
#include "common/state/state.h"

/* Set the first three members, and zero the rest. */
struct sentry {
    const struct guards *guards;
    bool fold_case;
    struct journal *journal;
    struct map watches; /* by the table's id, guarded or not */
    struct map changed; /* those whose records are out of date */
};

/* From a map of state records. */
void sentry_load(struct sentry *sentry, const struct map *records);
/* It is added if need be, for an empty table, and will be saved. */
struct watch *sentry_watch(struct sentry *sentry, const char *db, const char *name);
void sentry_save(struct sentry *sentry, struct state *state);
void sentry_free(struct sentry *sentry);

/* Notes the lot's changes in the journal, and lists on it what is only to be reported. If a guard
 * is to freeze, it gives that alert, and the place in the batch before which to stop. */
cJSON *sentry_judge(struct sentry *sentry, struct lot *lot, size_t *source);
