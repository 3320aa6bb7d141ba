/* database.c: a table in another database for each captured one, exactly once.
 *
 * A checkpoint is a transaction that holds the rows and the job's state. The pipeline's thread
 * renders it, and goes on to the next while a writer runs it. */
#include "sinks/database/database.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/long_step.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "common/model/records.h"
#include "common/state/lookup.h"
#include "common/state/status.h"
#include "sinks/database/align.h"
#include "sinks/database/cutover_mark.h"
#include "sinks/database/database_sink.h"
#include "sinks/database/dropped.h"
#include "sinks/database/emptying.h"
#include "sinks/database/inspect.h"
#include "sinks/database/own_rows.h"
#include "sinks/database/prepared.h"
#include "sinks/database/provenance.h"
#include "sinks/database/provenance_reset.h"
#include "sinks/database/spot_check.h"
#include "sinks/database/staging.h"
#include "sinks/database/staging_start.h"
#include "sinks/database/validate.h"

static bool database_recall(struct sink *sink, struct map *records, struct error *err)
{
    struct database_sink *db = (struct database_sink *)sink;
    if (!job_source_kind(db->target_db.job)->can_resume)
        return true;
    struct target_connection *conn = target_db_control(&db->target_db, err);
    if (!conn ||
        !store_read(&db->target_db.store, conn, db->ownership, records, &db->target_db.notes, err))
        return false;
    db->sequence = records_sequence(records);
    return true;
}

static bool make_state_table(struct target_database *target_db, struct target_connection *conn,
                             struct error *err)
{
    struct description description = {0};
    const struct store *store = &target_db->store;
    bool ok = target_db->driver->describe(conn, store->id, &description, err) &&
              (description.exists || (target_db_make_home(conn, store->home, err) &&
                                      target_run(conn, err, "CREATE TABLE IF NOT EXISTS %s %s",
                                                 store->id, target_db->driver->state_columns)));
    description_free(&description);
    if (!ok && conn->fault == FAULT_DUPLICATE) /* another job has made it at the same moment */
        err->kind = ERROR_TRANSIENT;
    return ok || target_db->driver->advise(conn, store->home, NULL, err);
}

static bool database_claim(struct sink *sink, struct map *records, struct error *err)
{
    struct database_sink *db = (struct database_sink *)sink;
    struct target_connection *conn = target_db_control(&db->target_db, err);
    if (!conn || !make_state_table(&db->target_db, conn, err) ||
        !store_claim(&db->target_db.store, conn, db->ownership, err) ||
        !database_recall(sink, records, err) || !prepared_recover(&db->target_db, err))
        return false;
    if (db->sequence && db->sequence < db->mirrored)
        log_warning("the target is at checkpoint %" PRIu64 ", but had committed %" PRIu64
                    ". Writing again what it has lost; repeat any command, such as resnapshot, "
                    "that was applied in between",
                    db->sequence, db->mirrored);
    load_recall(&db->load);
    sink->is_loading = db->load.stage;
    sink->exactly_once = !map_get(&db->target_db.notes, NO_TRANSACTIONS_NOTE);
    return true;
}

static void database_validate(struct sink *sink, const struct table_plan *table_plan,
                              struct source *source, bool is_thorough, struct findings *findings)
{
    struct target_database *target_db = &((struct database_sink *)sink)->target_db;
    bool is_staging = target_db->is_staging;
    if (is_staging)
        target_db_forget(target_db, false);
    sink->echoes = validate_database(target_db, table_plan, source, is_thorough, findings);
    if (is_staging)
        target_db_forget(target_db, true);
}

static bool database_find_lost(struct sink *sink, struct table_plan *table_plan, struct error *err)
{
    struct database_sink *db = (struct database_sink *)sink;
    /* Past its rows, a load runs the user's statements and renames tables. */
    return table_plan->begins_load || db->load.stage > STAGE_ROWS ||
           dropped_find(&db->target_db, table_plan, err);
}

static bool database_prepare(struct sink *sink, const struct table_plan *table_plan,
                             struct error *err)
{
    struct database_sink *db = (struct database_sink *)sink;
    struct target_database *target_db = &db->target_db;
    for (size_t i = 0; table_plan->begins_load && i < table_plan->count; i++)
        if (!prepared_undo(target_db, table_plan->items[i].table, "it is copied again", err))
            return false;
    if (!indexer_prepare(&db->indexer, table_plan, err) ||
        !staging_settle(target_db, &db->transaction, table_plan, err) ||
        (table_plan->begins_load && !load_begin(&db->load, table_plan, db->sequence, err)) ||
        !provenance_settle(target_db, table_plan, err) ||
        !own_rows_plan(target_db, table_plan, err) ||
        !spot_check_settle(target_db, &db->transaction, table_plan, err) ||
        (table_plan->begins_load && !load_meet_rows(&db->load, &db->transaction, table_plan, err)))
        return false;
    sink->is_loading = db->load.stage;
    struct long_step step = long_step_begin("preparing the target", table_plan->count);
    for (size_t i = 0; i < table_plan->count; i++) {
        long_step_next(&step);
        const struct table *table = table_plan->items[i].table;
        if (!table->column_count) {
            if (!db->load.stage && !dropped_restore_empty(target_db, &table_plan->items[i], err))
                return false;
            continue;
        }
        struct target *target = target_db_target(target_db, table, err);
        if (!target || !load_include(&db->load, target, err) ||
            (!table_plan->begins_load && !align_table(target_db, target, table, err)) ||
            !changes_note_if_nontransactional(db, target, err))
            return false;
        if (table_plan->begins_load)
            emptying_forget_rows(target_db, &db->transaction, target, table);
    }
    MAP_EACH(entry, &target_db->targets)
        ((struct target *)entry->value)->is_new = false;
    return true;
}

static bool database_write(struct sink *sink, const struct batch *batch,
                           struct write_result *result, struct error *err)
{
    struct database_sink *db = (struct database_sink *)sink;
    const struct sink_settings *settings = &db->target_db.job->sink;
    size_t bytes_before = target_transaction_bytes(&db->transaction);
    bool ok = true;
    db->is_unused = false;
    for (size_t i = 0; ok && i < batch->count; i++)
        ok = changes_write(db, &batch->changes[i], result, err);
    result->bytes = target_transaction_bytes(&db->transaction) - bytes_before;
    if (db->transaction.rows >= (size_t)settings->batch_rows ||
        target_transaction_bytes(&db->transaction) >= (size_t)settings->batch_bytes ||
        !change_is_row(batch->changes))
        result->commit_hint = HINT_COMMIT;
    /* DDL that fails may be missing a table or a column that the target has lost. */
    return ok ? writers_check(db->writers, err)
              : db->target_db.control &&
                    store_explain(&db->target_db.store, db->target_db.control, err);
}

static bool database_can_offer(struct sink *sink)
{
    struct database_sink *db = (struct database_sink *)sink;
    return writers_have_room(db->writers, &db->transaction);
}

static bool database_offer(struct sink *sink, struct error *err)
{
    struct database_sink *db = (struct database_sink *)sink;
    db->is_unused = false;
    return writers_submit(db->writers, &db->transaction, err);
}

static bool database_answer(struct sink *sink, bool waits, bool *has_answer,
                            const struct rejection **rejections, struct error *err)
{
    struct target_transaction *transaction;
    if (!writers_written(((struct database_sink *)sink)->writers, waits, &transaction, err))
        return false;
    *has_answer = transaction != NULL;
    *rejections = transaction ? transaction->rejections : NULL;
    return true;
}

static void database_keep_part(struct sink *sink)
{
    writers_approve(((struct database_sink *)sink)->writers, false);
}

static bool database_retract(struct sink *sink)
{
    struct database_sink *db = (struct database_sink *)sink;
    target_transaction_reset(&db->transaction, db->transaction.number + 1);
    return writers_retract(db->writers);
}

static bool database_flush(struct sink *sink, struct flush *flush, struct error *err)
{
    struct database_sink *db = (struct database_sink *)sink;
    db->sequence = json_get_u64(flush->checkpoint, CHECKPOINT_SEQUENCE);
    /* The state itself tells one database from another, wherever it has moved to. */
    sink_save_identity(flush->checkpoint, db->target_db.driver->product);
    return writers_check(db->writers, err);
}

static bool is_reset(const struct map *records)
{
    MAP_EACH(record, records)
        if (!record->value && text_equal(record->key, RECORD_JOB))
            return true;
    return false;
}

/* Follows the removal of the job's record, which takes the notes along. */
static bool keep_notes(struct database_sink *db, struct target_transaction *transaction,
                       struct error *err)
{
    struct target_database *target_db = &db->target_db;
    struct target_connection *conn = target_db_control(target_db, err);
    struct map records = {0};
    bool ok = conn &&
              store_read(&target_db->store, conn, db->ownership, &records, &target_db->notes, err);
    struct strings created = indexer_note_keys(target_db);
    struct map prepared = {0};
    prepared_copy_notes(target_db, &prepared);
    if (ok)
        provenance_outlast_reset(target_db, transaction, &records);
    for (size_t i = 0; ok && i < created.count; i++)
        target_transaction_note(transaction, target_db, created.items[i], "{}");
    MAP_EACH(note, &prepared)
        if (ok)
            target_transaction_note(transaction, target_db, note->key, note->value);
    map_free(&prepared, free);
    strings_free(&created);
    map_free(&records, free);
    return ok;
}

static bool database_commit(struct sink *sink, const struct map *records, struct error *err)
{
    struct database_sink *db = (struct database_sink *)sink;
    struct target_transaction *transaction;
    /* Outside a run, nothing has been offered. */
    if ((writers_are_approved(db->writers) && !database_offer(sink, err)) ||
        !writers_written(db->writers, true, &transaction, err))
        return false;
    MAP_EACH(record, records)
        target_transaction_put_record(transaction, record->key, record->value);
    if (is_reset(records) && !keep_notes(db, transaction, err))
        return false;
    db->last_committed = transaction->number;
    writers_approve(db->writers, true);
    return true;
}

static bool database_sync(struct sink *sink, struct error *err)
{
    return writers_await(((struct database_sink *)sink)->writers, err);
}

/* The statements of sink.postSql may change any rows. */
static bool database_end_load(struct sink *sink, struct error *err)
{
    struct database_sink *db = (struct database_sink *)sink;
    struct target_database *target_db = &db->target_db;
    struct map changeable = {0};
    sink->is_loading = false;
    bool ok = staging_end_load(target_db, &db->transaction, err);
    MAP_EACH(entry, &db->load.targets)
        if (target_db->job->sink.post_sql.count)
            map_put(&changeable, entry->key, entry->value);
        else
            ok = ok && spot_check_now(target_db, entry->value, err);
    MAP_EACH(entry, &changeable)
        ok = ok && spot_check_suspend(target_db, &db->transaction, entry->value, err);
    ok = ok && load_end(&db->load, &db->indexer, err);
    MAP_EACH(entry, &changeable)
        ok = ok && spot_check_resume(target_db, &db->transaction, entry->value, false, err);
    map_free(&changeable, NULL);
    return ok;
}

static bool database_end_copy(struct sink *sink, const struct table *table, struct error *err)
{
    struct database_sink *db = (struct database_sink *)sink;
    if (!table)
        return staging_end_load(&db->target_db, &db->transaction, err);
    return emptying_end_copy(&db->target_db, &db->transaction, table, err) &&
           (db->load.stage || indexer_end_copy(&db->indexer, table, err));
}

/* Builds the indexes that have waited for a copy, or that a start has found missing. */
static bool build_indexes(struct database_sink *db, struct error *err)
{
    return !db->indexer.has_pending || db->is_copying || db->load.stage ||
           !writers_are_approved(db->writers) || writers_hold_parts(db->writers) ||
           (writers_await(db->writers, err) && indexer_catch_up(&db->indexer, err));
}

static bool database_begin_activity(struct sink *sink, enum activity activity, struct error *err)
{
    struct database_sink *db = (struct database_sink *)sink;
    db->is_copying = activity == ACTIVITY_SNAPSHOT;
    return build_indexes(db, err);
}

/* Notices a takeover, or a target that has gone or has lost commits, without having to write. */
static bool database_idle(struct sink *sink, enum commit_hint *commit_hint, struct error *err)
{
    (void)commit_hint;
    enum { LOOK_INTERVAL_MS = 2000 };
    struct database_sink *db = (struct database_sink *)sink;
    if (clock_steady_ms() - db->looked_ms < LOOK_INTERVAL_MS)
        return writers_check(db->writers, err);
    if (!build_indexes(db, err))
        return false;
    db->looked_ms = clock_steady_ms();
    target_close(&db->target_db.long_running);
    struct target_connection *conn = target_db_control(&db->target_db, err);
    return conn && store_check_claim(&db->target_db.store, conn, err) &&
           inspect_overdue(&db->target_db, conn, err) &&
           (!writers_are_approved(db->writers) || writers_hold_parts(db->writers) ||
            (writers_await(db->writers, err) &&
             dropped_check_some(&db->target_db, &db->next_to_check, err)));
}

static void database_close(struct sink *sink)
{
    struct database_sink *db = (struct database_sink *)sink;
    struct cancel *cancel = db->target_db.connect_options.cancel;
    writers_free(db->writers);
    target_transaction_free(&db->transaction);
    renderer_free(&db->renderer);
    load_free(&db->load);
    indexer_free(&db->indexer);
    target_db_free(&db->target_db);
    cancel_free(cancel);
    free(db);
}

/* A reset is allowed after a cutover, since it leaves the mark. A process that was following the
 * binlog when the cutover came has done its work, and ends as it would on a signal. */
static bool heed_cutover(struct database_sink *db, const struct sink_request *request,
                         struct error *err)
{
    struct target_database *target_db = &db->target_db;
    struct cutover_mark mark;
    if (!job_source_kind(request->job)->can_resume)
        return true;
    if (!(request->is_trial ? cutover_mark_read(target_db, &mark, err)
                            : cutover_mark_await(target_db, request->cancel, &mark, err)))
        return request->is_trial; /* a dry run meets that fault again, and lists it with others */
    if (mark.stage <= CUTOVER_PAUSED || request->is_reset)
        return true;
    if (!request->ownership->claims || job_has_end(request->job))
        return cutover_mark_refuse(target_db, &mark, err);
    log_info("stopping, since the target has been cut over. The job will not write there again");
    return error_set(err, ERROR_CANCELLED, "the target has been cut over");
}

struct sink *database_sink_open(const struct sink_request *request, struct error *err)
{
    static const struct sink_state_store state_store = {
        .recall = database_recall, .claim = database_claim, .commit = database_commit};
    static const struct sink_deferred deferred = {.can_offer = database_can_offer,
                                                  .offer = database_offer,
                                                  .answer = database_answer,
                                                  .keep_part = database_keep_part,
                                                  .retract = database_retract};
    static const struct sink_ops ops = {.write = database_write,
                                        .flush = database_flush,
                                        .close = database_close,
                                        .state_store = &state_store,
                                        .deferred = &deferred,
                                        .validate = database_validate,
                                        .find_lost = database_find_lost,
                                        .prepare = database_prepare,
                                        .before_write = changes_before_write,
                                        .idle = database_idle,
                                        .sync = database_sync,
                                        .begin_activity = database_begin_activity,
                                        .end_load = database_end_load,
                                        .end_copy = database_end_copy};
    struct database_sink *db = memory_zeroed(1, sizeof *db);
    *db =
        (struct database_sink){.sink = {.ops = &ops,
                                        .has_state_store = true,
                                        .defers_answers = true,
                                        .exactly_once = true,
                                        .most_kept_bytes = (size_t)request->job->sink.batch_bytes},
                               .ownership = request->ownership,
                               .mirrored = json_get_u64(request->checkpoint, CHECKPOINT_SEQUENCE),
                               .transaction.number = 1,
                               .is_unused = true,
                               .renderer = renderer_of(request->job)};
    load_init(&db->load, &db->target_db);
    db->indexer = (struct indexer){.target_db = &db->target_db, .stop = request->cancel};
    /* Not under the job's own cancel: after a stop there is still a commit to make. */
    target_db_init(&db->target_db, request->job, cancel_new(NULL));
    db->target_db.connect_options.has_worked = request->ownership->claims > 0;
    db->writers = writers_new(request->job, &db->target_db.store);
    if (sink_check_identity(request, db->target_db.driver->product, err) &&
        target_db_control(&db->target_db, err) && heed_cutover(db, request, err)) {
        db->target_db.connect_options.has_worked = true;
        return &db->sink;
    }
    database_close(&db->sink);
    return NULL;
}
