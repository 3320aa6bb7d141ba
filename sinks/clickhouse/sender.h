/* sender.h: stores each commit and runs its steps on a thread of its own, while the pipeline's
 * thread gathers the next one. */
#pragma once

#include <pthread.h>

#include "sinks/clickhouse/catalog.h"
#include "sinks/clickhouse/store.h"

/* All zeros is an empty one. */
struct ch_commit {
    struct map records; /* as text to free; NULL removes a record */
    struct ch_steps steps;
    struct ch_expectations expectations; /* of the tables that the steps are for */
    bool is_last; /* it ends a run, so the state is not to keep its steps once they have run */
};

void ch_commit_free(struct ch_commit *commit);

struct ch_sender {
    struct ch_client client;
    struct ch_store *store; /* NULL for a job that keeps no state */
    atomic_bool *is_waiting;
    pthread_mutex_t mutex;
    pthread_t thread;
    bool is_running, has_failed;
    struct ch_commit commit;
    struct error failure;
};

void ch_sender_init(struct ch_sender *sender, const struct ch_client *client,
                    struct ch_store *store, atomic_bool *is_waiting);
/* Waits for the last commit, and then begins this one, which it leaves empty. */
bool ch_sender_send(struct ch_sender *sender, struct ch_commit *commit, struct error *err);
/* Waits for the last commit. Any thread may call it. Once a commit has failed, so does this. The
 * store is the sender's from each commit until this returns. */
bool ch_sender_await(struct ch_sender *sender, struct error *err);
void ch_sender_free(struct ch_sender *sender);
