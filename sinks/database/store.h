/* store.h: a job's state records, in a table of the target, so that they commit with the rows.
 *
 * Every transaction that writes one first locks the `owner` record and finds its own claim there.
 * So a claim waits for any commit that is under way, and no earlier claimant commits after it.
 * A job of queries has no such table, so checking and writing do nothing. */
#pragma once

#include "cdc/model/selection.h"
#include "sinks/database/driver.h"
#include "sinks/tenure.h"

#define STATE_TABLE OWN_TABLE_PREFIX "state"
/* Begins the key of a note: a record that the sink keeps for itself, and the job never sees. */
#define NOTE "note:"

struct store {
    const struct job *job;
    const char *home;
    char *id, *job_name; /* as SQL */
    char *claim;         /* the owner record; NULL until there is one */
};

void store_init(struct store *store, const struct job *job);
void store_free(struct store *store);

/* Replaces what the two maps hold, with text to free. A missing table has no records. */
bool store_read(const struct store *store, struct link *link, struct tenure *tenure,
                struct map *records, struct map *notes, struct error *err);
/* The table must exist. */
bool store_claim(struct store *store, struct link *link, struct tenure *tenure, struct error *err);
/* Fails if the job has been taken over. */
bool store_check_claim(const struct store *store, struct link *link, bool locks, struct error *err);

/* Within a transaction. A NULL value removes a record. The job's own record takes the notes along.
 */
bool store_write(const struct store *store, struct link *link, const struct map *records,
                 struct error *err);
bool store_write_one(const struct store *store, struct link *link, const char *key,
                     const char *value, struct error *err);
/* In a transaction of its own. */
bool store_commit_one(const struct store *store, struct link *link, const char *key,
                      const char *value, struct error *err);
