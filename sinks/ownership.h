/* ownership.h: which process has a job whose sink keeps its state.
 *
 * Whoever takes the job over commits an `owner` record that names it. An earlier owner may be
 * claiming the job back at that moment, unaware. So each process has a rank, above all that it
 * found at its start, and gives way once it reads of a higher one. A worker fixes its job's rank
 * beforehand, so that a process that is slow to start cannot pass its successor.
 *
 * Kafka fences the last owner before the new one can commit its record. So a process that has been
 * fenced waits for that record, rather than claim the job back and fence its successor. */
#pragma once

#include "common/config/job.h"

#define OWNER_KEY "owner"

enum { OWNERSHIP_PATIENCE_S = 10 };

/* It outlasts each opening of the sink. */
struct ownership {
    char id[33];
    unsigned claims;
    char claim[64];     /* the latest */
    uint64_t epoch;     /* 0 until the first, unless it is given */
    uint64_t top_epoch; /* of all that it has read of */
    bool is_current;    /* the record last read is of its latest claim */
    bool is_superseded, is_workers;
    char rival[64], rival_at_claim[64]; /* the last claim of another's that it has read, and had */
    int64_t patient_until_ms;           /* after a fence */
};

/* The rank is a time in milliseconds, or 0 for it to pick one. */
struct ownership ownership_new(uint64_t epoch);
/* The record of a new claim, for the caller to free. */
char *ownership_claim(struct ownership *ownership);
/* Takes note of a record. Fails if the state is of a newer format. */
bool ownership_read(struct ownership *ownership, const char *record, struct error *err);
/* Starts the wait for a rival's record, which its own next claim ends. */
void ownership_suspect_fence(struct ownership *ownership);
/* Whether the record of whoever fenced it may be still to come. None does, if that one has died or
 * the fault was the brokers' own. */
bool ownership_awaits_rival(const struct ownership *ownership);
/* Fails if it has to give way. */
bool ownership_check(const struct ownership *ownership, const struct job *job, struct error *err);
/* Says that it has to. Returns false. */
bool ownership_lost(const struct job *job, struct error *err);
