/* requests.h: what commands ask of a job, which it applies at once or at its next start.
 *
 * A request is a record in the job's directory. The commit that applies it removes it, and also
 * names it as applied, since a sink that holds the state commits before the directory does. */
#pragma once

#include "common/model/batch.h"
#include "common/state/state.h"

enum request_kind {
    REQUEST_RESNAPSHOT,
    REQUEST_MOVE,
    REQUEST_RESET,
    REQUEST_REPLAY,
    REQUEST_DISCARD,
    REQUEST_FREEZE, /* to the pools */
    REQUEST_RECOPY, /* such an order that has tables copied again */
};

/* The arguments are patterns, a start spec, the terms of a dirty filter for dirty records, or an
 * order. */
bool requests_add(struct state *state, enum request_kind kind, const struct strings *arguments,
                  struct error *err);

struct mending {
    bool discards; /* rather than replays */
    struct strings terms;
};

/* What waits in a map of state records. All zeros is nothing. */
struct requests {
    struct strings keys;
    struct strings resnapshot; /* patterns */
    char *move;                /* the latest start spec */
    struct mending *mendings;  /* in order */
    size_t mending_count;
    struct strings freeze_requests; /* in order */
    bool reset;                     /* if so, the rest are those that came after it */
};

void requests_read(struct requests *requests, const struct map *records);
/* Has the batch mark them all as applied. */
void requests_settle(const struct requests *requests, struct batch *batch);
/* Removes every request of a kind at once, unapplied. */
bool requests_drop(enum request_kind kind, const struct map *records, struct state *state,
                   struct error *err);
/* The same for all that were made before that time, which also leave the map. */
bool requests_drop_older(int64_t time_ms, struct map *records, struct state *state,
                         struct error *err);
void requests_free(struct requests *requests);
