/* ownership.h: decides which process owns a job whose sink keeps its state.
 *
 * A process takes the job over by committing an `owner` record, its claim. An earlier owner may be
 * claiming the job back at that moment, unaware. So each process has an epoch, above all that it
 * found at its start, and gives way once it reads of a higher one. A worker fixes its job's epoch
 * beforehand, so that a process that is slow to start cannot pass its successor.
 *
 * Kafka fences the last owner before the new one can commit its record. So a process that has been
 * fenced waits for that record, rather than claim the job back and fence its successor. */
#pragma once

#include "common/config/job.h"

#define OWNER_KEY "owner"

enum { OWNERSHIP_PATIENCE_S = 10 };

/* What a process knows of its own and its rivals' claims. It outlasts each opening of the sink. */
struct ownership {
    char id[33];
    unsigned claims;
    char claim[64];     /* the id of this process's latest claim */
    uint64_t epoch;     /* 0 until the first claim, unless a worker has given it */
    uint64_t top_epoch; /* the highest in any owner record that has been read */
    bool is_current;    /* the owner record last read is this process's latest claim */
    bool is_superseded, is_workers;
    char rival[64], rival_at_claim[64]; /* another's last claim: now, and at our own claim */
    int64_t wait_until_ms;              /* when the wait for a rival's record ends */
};

/* The epoch is a time in milliseconds, or 0 to have one picked at the first claim. */
struct ownership ownership_new(uint64_t epoch);
/* Begins a new claim, and returns its owner record for the caller to free. */
char *ownership_claim(struct ownership *ownership);
/* Takes note of an owner record from the sink. Fails if the state is of a newer format. */
bool ownership_read(struct ownership *ownership, const char *record, struct error *err);
/* Starts the wait for a rival's record. This process's next claim ends the wait. */
void ownership_suspect_fence(struct ownership *ownership);
/* Whether the record of whoever fenced this process may be still to come. None comes if that
 * process has died, or if the fault was the brokers' own. */
bool ownership_awaits_rival(const struct ownership *ownership);
/* Fails if a process with a higher epoch has claimed the job. */
bool ownership_check(const struct ownership *ownership, const struct job *job, struct error *err);
/* Sets the error that says that the job has been taken over. Returns false. */
bool ownership_lost(const struct job *job, struct error *err);
