/* requests.h: what commands such as resnapshot ask of a job, which it applies at once or at its
 * next start.
 *
 * A request is a record in the job's directory. The commit that applies it removes it, and also
 * lists it as applied: a sink that holds the state commits before the directory does, and a crash
 * between the two must not apply the request twice. */
#pragma once

#include "common/model/batch.h"
#include "common/state/state.h"

enum request_kind {
    REQUEST_RESNAPSHOT,
    REQUEST_MOVE,
    REQUEST_RESET,
    REQUEST_REPLAY,
    REQUEST_DISCARD,
    REQUEST_ACCEPT,
    REQUEST_FREEZE, /* an operation on the pools of frozen tables */
    REQUEST_RECOPY, /* one of those that has tables copied again */
};

/* Commits a request. By its kind, the arguments are table patterns, a start spec, the terms of a
 * dirty filter, or a freeze request. */
bool requests_add(struct state *state, enum request_kind kind, const struct strings *arguments,
                  struct error *err);

struct dirty_request {
    bool discards; /* otherwise it replays them */
    struct strings terms;
};

/* The requests that are waiting in a map of state records. All zeros is none. */
struct requests {
    struct strings keys;
    struct strings resnapshot;            /* patterns */
    struct strings accept;                /* patterns */
    size_t accept_before_move;            /* how many of those were asked for before the move */
    char *move;                           /* the latest start spec */
    struct dirty_request *dirty_requests; /* in order */
    size_t dirty_request_count;
    struct strings freeze_requests; /* in order */
    bool reset;                     /* if so, the other members hold only later requests */
};

void requests_read(struct requests *requests, const struct map *records);
/* Adds the records that mark all these requests as applied. */
void requests_settle(const struct requests *requests, struct batch *batch);
/* Removes every request of a kind at once, unapplied. */
bool requests_drop(enum request_kind kind, const struct map *records, struct state *state,
                   struct error *err);
/* Removes the requests made before that time, from the state and from the map. */
bool requests_drop_older(int64_t time_ms, struct map *records, struct state *state,
                         struct error *err);
void requests_free(struct requests *requests);
