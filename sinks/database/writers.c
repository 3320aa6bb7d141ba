#include "sinks/database/writers.h"

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "sinks/database/apply.h"
#include "sinks/database/dropped.h"
#include "sinks/database/spot_check.h"

struct writer {
    struct writers *writers;
    pthread_t thread;
    struct target_connection *conn;
    struct target_transaction transaction;
    uint64_t turn; /* how many must have committed before it */
    bool has_thread, is_busy, is_written;
    bool commits;            /* as it was approved */
    bool has_parts;          /* in its connection's open transaction */
    bool has_lost_parts;     /* that transaction has been rolled back since */
    struct map part_records; /* what the parts are to commit with; text to free, or NULL */
};

struct writers {
    struct connect_options connect_options;
    struct store *store;
    struct writer *items;
    size_t count;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct writer *continuing; /* the one whose last transaction was approved as a part; or NULL */
    uint64_t submitted, approved, committed;
    bool last_is_alone, has_failed, is_ending, is_retracting;
    struct error failure;
};

struct writers *writers_new(const struct job *job, struct store *store)
{
    struct writers *writers = memory_zeroed(1, sizeof *writers);
    *writers =
        (struct writers){.connect_options = connect_options_for(job, cancel_new(NULL), true),
                         .store = store,
                         .items = memory_zeroed((size_t)job->speed.channel, sizeof(struct writer)),
                         .count = (size_t)job->speed.channel,
                         .mutex = PTHREAD_MUTEX_INITIALIZER};
    condition_init(&writers->changed);
    return writers;
}

void writers_free(struct writers *writers)
{
    pthread_mutex_lock(&writers->mutex);
    writers->is_ending = true;
    bool is_running = writers->committed < writers->submitted;
    pthread_cond_broadcast(&writers->changed);
    pthread_mutex_unlock(&writers->mutex);
    if (is_running)
        cancel_request(writers->connect_options.cancel);
    for (size_t i = 0; i < writers->count; i++) {
        if (writers->items[i].has_thread)
            pthread_join(writers->items[i].thread, NULL);
        target_transaction_free(&writers->items[i].transaction);
        map_free(&writers->items[i].part_records, free);
    }
    cancel_free(writers->connect_options.cancel);
    pthread_cond_destroy(&writers->changed);
    free(writers->items);
    free(writers);
}

static bool is_abandoned(const struct writer *writer)
{
    const struct writers *writers = writer->writers;
    return writers->has_failed || writers->is_ending ||
           (writers->is_retracting && writer->turn >= writers->approved);
}

static bool await_approval(struct writer *writer, struct error *err)
{
    struct writers *writers = writer->writers;
    pthread_mutex_lock(&writers->mutex);
    writer->is_written = true;
    pthread_cond_broadcast(&writers->changed);
    while (writers->approved <= writer->turn && !is_abandoned(writer))
        pthread_cond_wait(&writers->changed, &writers->mutex);
    bool is_approved = writers->approved > writer->turn;
    pthread_mutex_unlock(&writers->mutex);
    return is_approved || error_set(err, ERROR_CANCELLED, "the batch has been taken back");
}

/* False at the deadline, or if the turn will never come. 0 is no deadline. */
static bool await_turn(struct writer *writer, int64_t deadline_us, struct error *err)
{
    struct writers *writers = writer->writers;
    pthread_mutex_lock(&writers->mutex);
    while (writers->committed < writer->turn && !is_abandoned(writer))
        if (!deadline_us)
            pthread_cond_wait(&writers->changed, &writers->mutex);
        else if (!condition_wait_until(&writers->changed, &writers->mutex, deadline_us))
            break;
    bool has_come = writers->committed == writer->turn;
    pthread_mutex_unlock(&writers->mutex);
    return has_come || error_set(err, ERROR_CANCELLED, "an earlier batch has not committed");
}

/* Foreign keys are checked again first, since going back to the savepoint could undo that. */
static bool open_transaction(struct writer *writer, struct error *err)
{
    if (writer->has_parts)
        return writer->conn->driver->relax(writer->conn, false, err) &&
               target_run(writer->conn, err, "SAVEPOINT tailrace_part");
    return target_ready(&writer->conn, &writer->writers->connect_options, PURPOSE_ROWS, err) &&
           target_run(writer->conn, err, "BEGIN");
}

/* A connection that has just met rejections expects more. */
static bool begin(struct writer *writer, enum apply_mode apply_mode, struct error *err)
{
    return open_transaction(writer, err) &&
           target_transaction_apply(&writer->transaction, writer->conn, writer->writers->store,
                                    writer->conn->usual_gap ? APPLY_FIND_REJECTED : apply_mode,
                                    err);
}

/* Rolls back what `begin` has done. If it fails, the earlier parts are gone too. */
static bool undo(struct writer *writer, struct error *err)
{
    if (!writer->has_parts) {
        target_roll_back(writer->conn);
        return true;
    }
    writer->has_lost_parts =
        !target_run(writer->conn, err, "ROLLBACK TO SAVEPOINT tailrace_part") ||
        !target_run(writer->conn, err, "RELEASE SAVEPOINT tailrace_part");
    return !writer->has_lost_parts;
}

/* Returns false. */
static bool roll_back_all(struct writer *writer, struct error *err)
{
    writer->has_lost_parts = writer->has_parts;
    return writer->conn && target_finish(writer->conn, false, err);
}

static bool commit_or_keep(struct writer *writer, struct error *err)
{
    bool had_parts = writer->has_parts;
    if (writer->commits && !had_parts)
        return store_commit(writer->writers->store, writer->conn, &writer->transaction.records,
                            err);
    MAP_EACH(record, &writer->transaction.records)
        free(map_put(&writer->part_records, record->key, string_copy(record->value)));
    if ((writer->has_parts = !writer->commits))
        return !had_parts || target_run(writer->conn, err, "RELEASE SAVEPOINT tailrace_part") ||
               roll_back_all(writer, err);
    bool ok = store_commit(writer->writers->store, writer->conn, &writer->part_records, err);
    map_free(&writer->part_records, free);
    return ok;
}

static bool finish(struct writer *writer, bool ok, struct error *err)
{
    struct map samples = {0};
    bool is_written = ok && spot_check_after(&writer->transaction, writer->writers->store,
                                             writer->conn, &samples, err);
    if ((ok = is_written && await_approval(writer, err)))
        ok = commit_or_keep(writer, err);
    else if (!is_written || !writer->has_parts || !undo(writer, err))
        roll_back_all(writer, err);
    spot_check_finish(&samples, ok);
    return ok;
}

/* A note that only the commit removes tells a later run that a repeat would do harm. */
static bool run_irrevocably(struct writer *writer, struct error *err)
{
    bool ok = target_ready(&writer->conn, &writer->writers->connect_options, PURPOSE_ROWS, err) &&
              store_check_claim(writer->writers->store, writer->conn, err);
    MAP_EACH(note, &writer->transaction.unsafe) {
        ok = ok && target_run(writer->conn, err, "BEGIN") &&
             store_commit_one(writer->writers->store, writer->conn, note->key, "{}", err);
        target_transaction_put_record(&writer->transaction, note->key, NULL);
    }
    /* Rows that cannot be rolled back get no second try, so rejected ones must be found one row at
     * a time. */
    bool is_tolerant = limits_tolerate(&writer->writers->connect_options.job->error_limit);
    return ok &&
           finish(writer, begin(writer, is_tolerant ? APPLY_FIND_REJECTED : APPLY_OVERWRITE, err),
                  err);
}

static bool is_rejected(const struct writer *writer)
{
    return writer->conn && fault_is_rejection(writer->conn->fault);
}

/* The server cannot see that a writer waits for its turn, and so cannot detect a deadlock with an
 * earlier writer that needs its locks. The later one has to roll back by itself. A transaction that
 * meets a lock while others run is tried again alone. */
static bool run_transaction(struct writer *writer, struct error *err)
{
    enum { PATIENCE_US = 5000000 };
    if (writer->transaction.is_irrevocable && writer->has_parts)
        return finish(writer,
                      error_set(err, ERROR_TRANSIENT,
                                "a target table has turned out to have no transactions"),
                      err);
    if (writer->transaction.is_irrevocable)
        return run_irrevocably(writer, err);
    bool is_written = begin(writer, APPLY_ASSUME_NEW, err);
    if (!is_written && is_rejected(writer))
        is_written = undo(writer, err) && begin(writer, APPLY_FIND_REJECTED, err);
    if (writer->has_parts) /* it runs alone, and a deadlock has rolled those back too */
        return finish(writer, is_written, err);
    if (is_written && await_turn(writer, clock_steady_us() + PATIENCE_US, err))
        return finish(writer, true, err);
    if (!is_written && (!writer->conn || writer->conn->fault != FAULT_CONTENTION))
        return finish(writer, false, err);
    target_roll_back(writer->conn);
    if (!await_turn(writer, 0, err))
        return false;
    return finish(writer, begin(writer, APPLY_FIND_REJECTED, err), err);
}

static void *run_writer(void *argument)
{
    struct writer *writer = argument;
    struct writers *writers = writer->writers;
    mysql_thread_init();
    pthread_mutex_lock(&writers->mutex);
    while (!writers->is_ending) {
        if (!writer->is_busy) {
            pthread_cond_wait(&writers->changed, &writers->mutex);
            continue;
        }
        pthread_mutex_unlock(&writers->mutex);
        struct error err;
        bool ok = run_transaction(writer, &err);
        /* A writer that fails waits, so that the failure that counts is the first. */
        bool is_open = writer->has_parts && !writer->has_lost_parts;
        if (!ok && !is_open && await_turn(writer, 0, &(struct error){0}) && writer->conn) {
            bool lacks_something = writer->conn->fault == FAULT_MISSING;
            store_explain(writers->store, writer->conn, &err);
            if (lacks_something && err.kind != ERROR_TRANSIENT)
                dropped_explain(&writer->transaction, writer->conn, &err);
        }
        /* The first writer applies the tail's changes, and is spared the reconnecting. */
        if (ok && !writer->has_parts && writer->conn->is_swollen && writer != writers->items)
            target_close(&writer->conn);
        pthread_mutex_lock(&writers->mutex);
        if (!ok && (!is_abandoned(writer) || (writer->has_lost_parts && !writers->has_failed))) {
            writers->failure = err;
            writers->has_failed = true;
        }
        writers->committed += ok;
        writer->is_busy = writer->is_written = false;
        pthread_cond_broadcast(&writers->changed);
    }
    pthread_mutex_unlock(&writers->mutex);
    target_close(&writer->conn);
    mysql_thread_end();
    return NULL;
}

/* Unlocks the mutex, and reports the first failure of any writer. */
static bool report(struct writers *writers, struct error *err)
{
    bool ok = !writers->has_failed;
    if (!ok)
        *err = writers->failure;
    pthread_mutex_unlock(&writers->mutex);
    return ok;
}

static struct writer *free_writer(struct writers *writers, bool is_alone)
{
    if ((is_alone || writers->last_is_alone) && writers->committed < writers->submitted)
        return NULL;
    if (writers->continuing)
        return writers->continuing->is_busy ? NULL : writers->continuing;
    for (size_t i = 0; i < writers->count; i++)
        if (!writers->items[i].is_busy)
            return &writers->items[i];
    return NULL;
}

/* Only the caller's thread changes what these three look at. */
bool writers_hold_parts(struct writers *writers)
{
    return writers->continuing != NULL;
}

bool writers_are_approved(struct writers *writers)
{
    return writers->approved == writers->submitted;
}

bool writers_have_room(struct writers *writers, const struct target_transaction *transaction)
{
    return writers->submitted - writers->approved <
           (target_transaction_runs_alone(transaction) || writers->last_is_alone ? 1
                                                                                 : writers->count);
}

bool writers_submit(struct writers *writers, struct target_transaction *transaction,
                    struct error *err)
{
    bool is_alone = target_transaction_runs_alone(transaction) || writers->continuing;
    struct writer *writer = NULL;
    pthread_mutex_lock(&writers->mutex);
    while (!writers->has_failed && !(writer = free_writer(writers, is_alone)))
        pthread_cond_wait(&writers->changed, &writers->mutex);
    if (!writer)
        return report(writers, err);
    struct target_transaction spent = writer->transaction;
    writer->transaction = *transaction;
    writer->writers = writers;
    writer->turn = writers->submitted++;
    writer->is_busy = true;
    writers->last_is_alone = is_alone;
    if (!writer->has_thread)
        thread_start(&writer->thread, run_writer, writer);
    writer->has_thread = true;
    uint64_t number = transaction->number;
    pthread_cond_broadcast(&writers->changed);
    pthread_mutex_unlock(&writers->mutex);
    *transaction = spent;
    target_transaction_reset(transaction, number + 1);
    return true;
}

static struct writer *next_to_approve(struct writers *writers)
{
    for (size_t i = 0; i < writers->count; i++)
        if (writers->items[i].is_written && writers->items[i].turn == writers->approved)
            return &writers->items[i];
    return NULL;
}

bool writers_written(struct writers *writers, bool waits, struct target_transaction **transaction,
                     struct error *err)
{
    struct writer *writer;
    pthread_mutex_lock(&writers->mutex);
    while (!(writer = next_to_approve(writers)) && waits && !writers->has_failed)
        pthread_cond_wait(&writers->changed, &writers->mutex);
    *transaction = writer ? &writer->transaction : NULL;
    return report(writers, err);
}

void writers_approve(struct writers *writers, bool commits)
{
    pthread_mutex_lock(&writers->mutex);
    struct writer *writer = next_to_approve(writers);
    if (writer) { /* or it has just failed */
        writer->commits = commits;
        target_transaction_drop_rows(&writer->transaction);
    }
    writers->continuing = commits ? NULL : writer;
    writers->approved++;
    pthread_cond_broadcast(&writers->changed);
    pthread_mutex_unlock(&writers->mutex);
}

bool writers_retract(struct writers *writers)
{
    bool is_undone = true;
    pthread_mutex_lock(&writers->mutex);
    writers->is_retracting = true;
    pthread_cond_broadcast(&writers->changed);
    for (struct writer *writer = writers->items; writer < writers->items + writers->count;
         writer++) {
        while (writer->is_busy)
            pthread_cond_wait(&writers->changed, &writers->mutex);
        is_undone &= writer->turn < writers->approved || !writer->transaction.unsafe.count;
    }
    writers->submitted = writers->approved;
    writers->is_retracting = false;
    pthread_mutex_unlock(&writers->mutex);
    return is_undone;
}

bool writers_await(struct writers *writers, struct error *err)
{
    pthread_mutex_lock(&writers->mutex);
    uint64_t wanted = writers->approved;
    while (writers->committed < wanted && !writers->has_failed)
        pthread_cond_wait(&writers->changed, &writers->mutex);
    bool have_committed = writers->committed >= wanted;
    return report(writers, err) || have_committed;
}

bool writers_check(struct writers *writers, struct error *err)
{
    pthread_mutex_lock(&writers->mutex);
    return report(writers, err);
}
