/* start_plan.h: decides how an attempt starts, from the job, its saved state and its requests.
 *
 * The decision does no I/O and changes nothing; startup.c carries it out.
 *
 * Most of it concerns jobs in mode snapshot. Each run of such a job is a load: a copy of every
 * table. An unfinished load is resumed, and after a finished one the job starts afresh, unless it
 * has been run to serve a request. A load that would empty a frozen table in a target database is
 * postponed until that table is thawed. No part of it can go first, since nothing tells which
 * tables the user's SQL touches. */
#pragma once

#include "cdc/pools/pools.h"
#include "common/config/job.h"
#include "common/state/requests.h"

struct start_input {
    const struct job *job;
    const struct map *records;       /* the saved state; empty for a new job */
    const struct requests *requests; /* those that wait among the records */
    const struct pools *pools;       /* with the freeze requests already applied */
    bool thaw_wants_rows;            /* one of those thaws a table other than by discarding */
    bool has_finished;               /* this process has finished or postponed its load */
    bool load_was_refused;           /* the last attempt froze a table just before the load */
    bool sink_has_lost_load;
};

enum start_kind {
    START_NEW,    /* there is no saved position yet */
    START_AFRESH, /* the saved state is dropped, and the job begins like a new one */
    START_RESUME,
    START_RESUME_WITHOUT_BINLOG, /* of a copy that was begun without a binlog position */
    START_MOVE,                  /* resumes from a position that the user has asked for */
    START_RECOPY,                /* a finished load copies the requested tables again */
    START_REQUESTS_ONLY,         /* a finished load replays or thaws, and copies nothing */
};

struct start_plan {
    enum start_kind kind;
    const char *afresh_reason; /* for the log; NULL if there is nothing to say */
    bool begins_load;          /* every table is about to be copied */
    enum postponement {
        POSTPONEMENT_NONE,
        POSTPONEMENT_IN_FORCE, /* the load waits for `frozen_table` */
        POSTPONEMENT_LIFTED,   /* a thaw asks for the load that was waiting, which now begins */
        POSTPONEMENT_LAPSED,   /* no table holds the load up any more, and no thaw asks for it */
    } postponement;
    const struct table *frozen_table; /* borrowed from the pools */
};

struct start_plan start_plan_make(const struct start_input *input);

/* Returns whether a snapshot job's next load would remove rows of the table from its target. */
bool load_would_empty(const struct job *job, const struct map *records, const struct table *table);
