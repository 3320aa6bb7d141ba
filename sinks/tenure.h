/* tenure.h: which process has a job whose sink keeps its state.
 *
 * Whoever takes the job over commits an `owner` record that names it. An earlier owner may be
 * claiming the job back at that moment, unaware. So each process has a rank, above all that it
 * found at its start, and gives way once it reads of a higher one. A worker fixes its job's rank
 * beforehand, so that a process that is slow to start cannot pass its successor. */
#pragma once

#include "cdc/job/job.h"

#define OWNER_KEY "owner"

/* It outlasts each opening of the sink. */
struct tenure {
    char id[33];
    unsigned claims;
    char claim[64];    /* the latest */
    uint64_t rank;     /* 0 until the first, unless it is given */
    uint64_t top_rank; /* of all that it has read of */
    bool is_current;   /* the record last read is of its latest claim */
    bool is_outranked, is_workers;
};

/* The rank is a time in milliseconds, or 0 for it to pick one. */
struct tenure tenure_new(uint64_t rank);
/* The record of a new claim, for the caller to free. */
char *tenure_claim(struct tenure *tenure);
/* Takes note of a record. Fails if the state is of a newer format. */
bool tenure_read(struct tenure *tenure, const char *record, struct error *err);
/* Fails if it has to give way. */
bool tenure_check(const struct tenure *tenure, const struct job *job, struct error *err);
/* Says that it has to. Returns false. */
bool tenure_lost(const struct job *job, struct error *err);
