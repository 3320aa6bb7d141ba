#include "sinks/clickhouse/sender.h"

#include "common/base/thread.h"

void ch_commit_free(struct ch_commit *commit)
{
    map_free(&commit->records, free);
    ch_steps_free(&commit->steps);
    ch_expectations_free(&commit->expectations);
    *commit = (struct ch_commit){0};
}

void ch_sender_init(struct ch_sender *sender, const struct ch_client *client,
                    struct ch_store *store, atomic_bool *is_waiting)
{
    *sender = (struct ch_sender){
        .store = store, .is_waiting = is_waiting, .mutex = PTHREAD_MUTEX_INITIALIZER};
    ch_client_clone(&sender->client, client);
}

static bool forget_steps(struct ch_store *store, struct ch_client *client, struct error *err)
{
    struct map records = {0};
    map_put(&records, CH_APPLIED_NOTE, NULL);
    bool ok = ch_store_commit(store, client, &records, &(struct ch_steps){0}, err);
    map_free(&records, NULL);
    return ok;
}

static bool carry_out(struct ch_sender *sender, struct error *err)
{
    struct ch_client *client = &sender->client;
    struct ch_store *store = sender->store;
    const struct ch_commit *commit = &sender->commit;
    if (!store)
        return ch_steps_run(&commit->steps, client, false, sender->is_waiting, err);
    return ch_store_check(store, client, err) &&
           ch_expectations_check(&commit->expectations, client, err) &&
           ch_store_commit(store, client, &commit->records, &commit->steps, err) &&
           ch_steps_run(&commit->steps, client, false, sender->is_waiting, err) &&
           (!commit->is_last || !store->has_steps || forget_steps(store, client, err));
}

static void *send_commit(void *argument)
{
    struct ch_sender *sender = argument;
    sender->has_failed = !carry_out(sender, &sender->failure);
    ch_commit_free(&sender->commit);
    return NULL;
}

/* The caller holds the mutex. */
static bool join(struct ch_sender *sender, struct error *err)
{
    if (sender->is_running)
        pthread_join(sender->thread, NULL);
    sender->is_running = false;
    if (sender->has_failed)
        *err = sender->failure;
    return !sender->has_failed;
}

bool ch_sender_await(struct ch_sender *sender, struct error *err)
{
    pthread_mutex_lock(&sender->mutex);
    bool ok = join(sender, err);
    pthread_mutex_unlock(&sender->mutex);
    return ok;
}

bool ch_sender_send(struct ch_sender *sender, struct ch_commit *commit, struct error *err)
{
    pthread_mutex_lock(&sender->mutex);
    bool ok = join(sender, err);
    if (ok) {
        sender->commit = *commit;
        *commit = (struct ch_commit){0};
        sender->is_running = true;
        thread_start(&sender->thread, send_commit, sender);
    }
    pthread_mutex_unlock(&sender->mutex);
    ch_commit_free(commit);
    return ok;
}

void ch_sender_free(struct ch_sender *sender)
{
    ch_sender_await(sender, &(struct error){0});
    ch_client_free(&sender->client);
}
