/* store.h: a job's state, in a table of the ClickHouse server.
 *
 * The server has no transactions, but one small INSERT is atomic. So a commit is one INSERT into
 * the state table, with the state's changed records and with its steps (step.h), which hold the
 * rows. The steps run only after that, and a process that claims the job runs the last commit's
 * again. No table ever has a row that the state does not cover.
 *
 * Each claim has a number above all earlier ones, and a partition of its own, which it begins with
 * a copy of the whole state. A process looks for a higher claim after each commit, and before it
 * runs the steps. A new process stores its claim before it reads the state. So either the old one
 * sees the claim and runs nothing, or the new one sees the commit. */
#pragma once

#include "common/model/selection.h"
#include "sinks/clickhouse/step.h"
#include "sinks/ownership.h"

#define CH_STATE_TABLE OWN_TABLE_PREFIX "state"
/* Begins the key of a note: a record that the sink keeps for itself, and the job never sees. */
#define CH_NOTE "note:"
/* This one has the position of the checkpoint before the last, while the last one's steps may have
 * yet to run. */
#define CH_APPLIED_NOTE CH_NOTE "applied"

struct ch_store {
    const struct job *job;
    const char *db;
    char *id;
    uint64_t claim, sequence; /* the second counts the claim's commits */
    bool has_steps;           /* the last commit has some */
};

void ch_store_init(struct ch_store *store, const struct job *job);
void ch_store_free(struct ch_store *store);

/* Replaces what the map holds with the committed records and notes, as text to free. A missing
 * table has none. Fails if a later process has claimed the job. */
bool ch_store_read(const struct ch_store *store, struct ch_client *client,
                   struct ownership *ownership, struct map *records, struct error *err);
/* Makes the table if need be, claims the job, finishes its last commit and reads the state again.
 * For a reset, that commit is given up if the server refuses it. */
bool ch_store_claim(struct ch_store *store, struct ch_client *client, struct ownership *ownership,
                    bool is_reset, struct map *records, struct error *err);

/* Fails with a transient error if the job has been claimed again, or the server lacks a commit. */
bool ch_store_check(const struct ch_store *store, struct ch_client *client, struct error *err);
/* Stores the records, of which a NULL value removes one, and the steps. If it succeeds, the steps
 * are this process's to run. */
bool ch_store_commit(struct ch_store *store, struct ch_client *client, const struct map *records,
                     const struct ch_steps *steps, struct error *err);

/* Appends the values of other jobs' notes whose keys begin so, from every state table that the user
 * may read. */
bool ch_store_read_others(const struct ch_store *store, struct ch_client *client,
                          const char *prefix, struct strings *values, struct error *err);
