#include "sinks/database/spot_check.h"

#include "common/base/long_step.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "common/state/lookup.h"

#define KIND "sample"

enum { LONGEST_SELECTOR = 4096 };

enum spot_stage {
    SPOT_UNREAD, /* the sample may name rows, but nothing is expected of them */
    SPOT_READ,
    SPOT_LOST, /* a loss has been reported */
};

struct spot_check {
    enum spot_stage stage;
    struct sample sample;
    bool is_compared, differs; /* according to the start that is under way */
};

void spot_check_free(struct spot_check *spot_check)
{
    if (spot_check)
        sample_free(&spot_check->sample);
    free(spot_check);
}

/* Atomic publishing replaces every table whole, and a job of queries promises no copy. */
static bool is_enabled(const struct job *job)
{
    return job_source_kind(job)->mirrors_tables && job->sink.publish != PUBLISH_ATOMIC;
}

static bool is_at(const struct target *target, enum spot_stage stage)
{
    return (target->spot_check ? target->spot_check->stage : SPOT_UNREAD) == stage;
}

static struct spot_check *state_of(struct target *target)
{
    if (!target->spot_check)
        target->spot_check = memory_zeroed(1, sizeof *target->spot_check);
    return target->spot_check;
}

/* For the caller to free. NULL if there is to be no note. */
static char *print(const struct spot_check *spot_check)
{
    if (spot_check->stage == SPOT_UNREAD)
        return NULL;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddBoolToObject(json, "lost", spot_check->stage == SPOT_LOST);
    sample_to_json(&spot_check->sample, json);
    return json_finish(json);
}

static void save_with(struct target_transaction *transaction, const struct target *target,
                      const struct spot_check *spot_check)
{
    char *key = note_key(KIND, target), *text = print(spot_check);
    target_transaction_put_record(transaction, key, text);
    free(text);
    free(key);
}

/* The writers do not keep the map of notes up to date, so a note is read only once. */
static struct spot_check *recall(struct target_database *target_db, struct target *target)
{
    if (target->spot_check)
        return target->spot_check;
    struct spot_check *spot_check = state_of(target);
    char *key = note_key(KIND, target);
    cJSON *json = records_parse(&target_db->notes, key);
    spot_check->stage = !json ? SPOT_UNREAD : json_get_bool(json, "lost") ? SPOT_LOST : SPOT_READ;
    spot_check->sample = sample_from_json(json, target_db->driver, target);
    cJSON_Delete(json);
    free(key);
    return spot_check;
}

static enum spot_result judge(const struct sample *sample, const struct sample_reading *now)
{
    if (sample->seen.has_rows && !now->has_rows)
        return SPOT_EMPTIED;
    bool lacks_old = sample->selectors[SAMPLE_OLD] && !now->has_old;
    bool is_behind = now->has_deleted ||
                     (sample->selectors[SAMPLE_WRITTEN] && now->written != sample->seen.written);
    /* The row that was last written may be an old one too. */
    if (lacks_old && !now->has_deleted && (!is_behind || !now->has_written))
        return SPOT_PURGED;
    return lacks_old || is_behind ? SPOT_DIFFERS : SPOT_INTACT;
}

/* Reads within a transaction, since a proxy may send any other SELECT to a replica. */
static bool read_now(struct target_database *target_db, const struct target *target,
                     const char *among, struct sample_reading *reading, struct error *err)
{
    struct target_connection *conn = target_db_control(target_db, err);
    return conn && target_run(conn, err, "BEGIN") &&
           target_finish(
               conn, sample_read(&target->spot_check->sample, conn, target, among, reading, err),
               err);
}

/* Makes the reading what is expected from now on. The old row is still expected if it `must_stay`,
 * since then it has vanished while the job wrote, and the next check is to find that. */
static void take_reading(struct spot_check *spot_check, const struct sample_reading *reading,
                         bool must_stay)
{
    spot_check->stage = SPOT_READ;
    spot_check->sample.seen = *reading;
    spot_check->sample.seen.has_rows |= must_stay;
    if (!reading->has_old && !must_stay)
        string_replace(&spot_check->sample.selectors[SAMPLE_OLD], NULL);
    if (reading->has_deleted)
        string_replace(&spot_check->sample.selectors[SAMPLE_DELETED], NULL);
}

/* A start finds out which it is, and whether any rows are lost. Returns false. */
static bool explain_failure(const struct target *target, struct target_connection *conn,
                            struct error *err)
{
    if (!conn || (conn->fault != FAULT_MISSING && conn->fault != FAULT_ROW) ||
        err->kind == ERROR_TRANSIENT || err->kind == ERROR_CANCELLED)
        return false;
    conn->fault = FAULT_MISSING; /* so that no row is taken to be rejected */
    return error_set(err, ERROR_TRANSIENT,
                     "%s, or one of its columns, has been dropped in the target, or altered",
                     target->label);
}

static bool report(const struct target *target, struct error *err)
{
    return error_set(err, ERROR_TRANSIENT,
                     "%s no longer has the rows that the job wrote: it has been emptied, restored "
                     "or changed in the target",
                     target->label);
}

bool spot_check_find(struct target_database *target_db, struct target *target,
                     enum spot_result *result, struct error *err)
{
    *result = SPOT_INTACT;
    if (!is_enabled(target_db->job) || !target->is.exists)
        return true;
    struct spot_check *spot_check = recall(target_db, target);
    struct sample_reading reading;
    if (spot_check->stage != SPOT_READ)
        return true;
    struct sample *sample = &spot_check->sample;
    sample_follow_layout(sample, target_db->driver, target);
    /* The rows that were seen may lie outside the job's present scopes, or have been another job's.
     * The old row alone is surely its own. */
    const char *own_rows = target->own_rows;
    bool is_shared = own_rows && !*own_rows,
         has_same_scopes = sample->seen.among == sample_hash_condition(own_rows);
    sample->seen.has_rows &= !is_shared || sample->selectors[SAMPLE_OLD];
    if (!read_now(target_db, target, has_same_scopes && !is_shared ? own_rows : NULL, &reading,
                  err))
        return false;
    *result = judge(sample, &reading);
    spot_check->is_compared = has_same_scopes;
    spot_check->differs = *result != SPOT_INTACT;
    return true;
}

static void forget(struct target_database *target_db, struct target_transaction *transaction,
                   struct target *target)
{
    struct spot_check *spot_check = recall(target_db, target);
    bool has_note = spot_check->stage != SPOT_UNREAD;
    sample_free(&spot_check->sample);
    spot_check->stage = SPOT_UNREAD;
    if (has_note)
        save_with(transaction, target, spot_check);
}

static bool settle(struct target_database *target_db, struct target_transaction *transaction,
                   struct target *target, bool is_delivered, struct error *err)
{
    struct spot_check *spot_check = recall(target_db, target);
    bool was_compared = spot_check->is_compared, differs = spot_check->differs;
    spot_check->is_compared = spot_check->differs = false;
    if (!is_delivered || !target->is.exists) {
        forget(target_db, transaction, target);
    } else if (differs) {
        spot_check->stage = SPOT_LOST;
        save_with(transaction, target, spot_check);
    } else if (!was_compared) {
        return spot_check_resume(target_db, transaction, target, false, err);
    }
    return true;
}

bool spot_check_settle(struct target_database *target_db, struct target_transaction *transaction,
                       const struct table_plan *table_plan, struct error *err)
{
    struct map targets = {0}, delivered = {0};
    for (size_t i = 0; is_enabled(target_db->job) && i < table_plan->count; i++) {
        const struct planned_table *planned = &table_plan->items[i];
        struct target *target =
            target_db_find(target_db, planned->routed->db, planned->routed->name);
        map_put(&targets, planned->routed->id, target);
        if (planned->is_delivered && !table_plan->begins_load && target->is_described)
            map_put(&delivered, planned->routed->id, target);
    }
    bool ok = true;
    struct long_step step = long_step_begin("noting rows of the target", targets.count);
    MAP_EACH(entry, &targets) {
        long_step_next(&step);
        ok = ok && settle(target_db, transaction, entry->value,
                          map_get(&delivered, entry->key) != NULL, err);
    }
    map_free(&targets, NULL);
    map_free(&delivered, NULL);
    return ok;
}

bool spot_check_now(struct target_database *target_db, const struct target *target,
                    struct error *err)
{
    struct sample_reading reading;
    if (!is_at(target, SPOT_READ))
        return true;
    if (!read_now(target_db, target, NULL, &reading, err))
        return explain_failure(target, target_db->control, err) ||
               (target_db->control && store_explain(&target_db->store, target_db->control, err));
    /* A takeover or a failover explains a difference better. */
    return judge(&target->spot_check->sample, &reading) == SPOT_INTACT ||
           (store_check_claim(&target_db->store, target_db->control, err) && report(target, err));
}

bool spot_check_suspend(struct target_database *target_db, struct target_transaction *transaction,
                        struct target *target, struct error *err)
{
    if (!is_at(target, SPOT_READ))
        return true;
    char *key = note_key(KIND, target);
    bool ok = spot_check_now(target_db, target, err) && target_db_note(target_db, key, NULL, err);
    free(key);
    if (ok) {
        target->spot_check->stage = SPOT_UNREAD;
        save_with(transaction, target, target->spot_check);
    }
    return ok;
}

bool spot_check_resume(struct target_database *target_db, struct target_transaction *transaction,
                       struct target *target, bool is_replaced, struct error *err)
{
    if (!is_enabled(target_db->job) || (is_at(target, SPOT_LOST) && !is_replaced))
        return true;
    struct spot_check *spot_check = state_of(target);
    struct sample_reading reading;
    spot_check->stage = SPOT_UNREAD;
    if (!target->is_described && !target_db_describe(target_db, target, err))
        return false;
    sample_follow_layout(&spot_check->sample, target_db->driver, target);
    /* If the transaction has statements for the table, its writer takes the sample. */
    if (target->is.exists && target->transaction != transaction->number) {
        if (!read_now(target_db, target, target->own_rows, &reading, err))
            return explain_failure(target, target_db->control, err);
        take_reading(spot_check, &reading, false);
    }
    save_with(transaction, target, spot_check);
    return true;
}

/* What one transaction does to a table. */
struct table_writes {
    struct target *target;
    const struct sample_columns *columns; /* of its last rows; NULL if it has only statements */
    const char *written, *deleted;        /* the selectors of the last such rows, or NULL */
    bool copies, removes, may_remove_old, changes_sample;
    struct spot_check *next; /* what the table's state is to be once that has committed */
};

static void table_writes_free(void *writes)
{
    spot_check_free(((struct table_writes *)writes)->next);
    free(writes);
}

static void take_entry(struct table_writes *writes, const struct sample *sample,
                       const struct entry *entry, bool removes)
{
    if (entry->binding && entry->binding->sample_columns.layout != sample->columns.layout)
        writes->changes_sample = true;
    if (entry->binding &&
        (!writes->columns || writes->columns->layout != entry->binding->sample_columns.layout)) {
        writes->columns = &entry->binding->sample_columns;
        writes->written = writes->deleted = NULL;
    }
    writes->removes |= removes;
    /* Of the statements, only a partial update has a key. */
    if (!entry->binding || entry->verb == VERB_STATEMENT) {
        writes->changes_sample = true;
        writes->may_remove_old |= !entry->binding || !entry->binding->key_count;
        return;
    }
    if (!entry->selector || !entry->binding->sample_columns.layout)
        return;
    bool removes_old = removes && text_equal(entry->selector, sample->selectors[SAMPLE_OLD]);
    writes->may_remove_old |= removes_old;
    writes->changes_sample |= removes_old ||
                              text_equal(entry->selector, sample->selectors[SAMPLE_WRITTEN]) ||
                              text_equal(entry->selector, sample->selectors[SAMPLE_DELETED]);
    if (strlen(entry->selector) <= LONGEST_SELECTOR)
        *(removes ? &writes->deleted : &writes->written) = entry->selector;
    if (removes && text_equal(entry->selector, writes->written))
        writes->written = NULL;
}

static void take_table_batch(struct table_writes *writes, const struct table_batch *table_batch)
{
    const struct sample *sample = &state_of(writes->target)->sample;
    for (const struct entry *entry = table_batch->removals.first; entry; entry = entry->next)
        take_entry(writes, sample, entry, true);
    /* Of copied rows, only the first is sure to have a selector. */
    for (const struct entry *entry = table_batch->rows.first; entry;
         entry = table_batch->is_copy ? NULL : entry->next)
        if (entry->verb != VERB_NONE)
            take_entry(writes, sample, entry, false);
    writes->copies |= table_batch->is_copy;
    /* Only the target can tell whether a key in another spelling is one of the sample's. */
    writes->changes_sample |= sample->columns.is_loose && !table_batch->is_copy;
    writes->changes_sample |= table_batch->is_copy && (sample->selectors[SAMPLE_WRITTEN] ||
                                                       sample->selectors[SAMPLE_DELETED]);
}

static void survey(const struct target_transaction *transaction, const struct job *job,
                   struct map *tables)
{
    for (const struct table_batch *table_batch = transaction->first; table_batch && is_enabled(job);
         table_batch = table_batch->next) {
        struct target *target = table_batch->target;
        if (table_batch->is_staged || (is_at(target, SPOT_LOST) && !table_batch->is_copy))
            continue;
        struct table_writes *writes = map_get(tables, target->id);
        if (!writes)
            map_put(tables, target->id, writes = memory_zeroed(1, sizeof *writes));
        writes->target = target;
        take_table_batch(writes, table_batch);
    }
}

/* Without an old row in the sample, any write would hide that the table had been emptied. */
static bool is_due(const struct target_transaction *transaction, const struct table_writes *writes)
{
    return transaction->is_inspected || writes->changes_sample ||
           !is_at(writes->target, SPOT_READ) ||
           !writes->target->spot_check->sample.selectors[SAMPLE_OLD];
}

static bool check(const struct target *target, const struct store *store,
                  struct target_connection *conn, struct error *err)
{
    const struct sample *sample = &target->spot_check->sample;
    struct sample_reading reading;
    if (!is_at(target, SPOT_READ))
        return true;
    if (!sample_read(sample, conn, target, NULL, &reading, err))
        return explain_failure(target, conn, err);
    conn->fault = FAULT_OTHER;
    /* A takeover or a failover explains a difference better. */
    return judge(sample, &reading) == SPOT_INTACT ||
           (store_lock_claim(store, conn, err) && report(target, err));
}

bool spot_check_before(const struct target_transaction *transaction, const struct store *store,
                       struct target_connection *conn, struct error *err)
{
    struct map tables = {0};
    bool ok = true;
    survey(transaction, store->job, &tables);
    MAP_EACH(entry, &tables) {
        const struct table_writes *writes = entry->value;
        ok = ok && (!is_due(transaction, writes) || check(writes->target, store, conn, err));
    }
    map_free(&tables, table_writes_free);
    return ok;
}

/* Chooses the rows of the next sample. Returns whether it keeps the old row of the last. */
static bool choose_rows(struct sample *sample, const struct table_writes *writes,
                        bool has_rejections)
{
    char **selectors = sample->selectors;
    if (writes->columns)
        sample_use_columns(sample, writes->columns);
    /* The server may have rejected a row for its key, which no query could then name. */
    const char *written = has_rejections ? NULL : writes->written,
               *deleted = has_rejections ? NULL : writes->deleted;
    bool keeps_old = selectors[SAMPLE_OLD] && !writes->may_remove_old;
    if (written || writes->copies)
        string_replace(&selectors[SAMPLE_WRITTEN], writes->copies ? NULL : written);
    if (deleted || writes->copies)
        string_replace(&selectors[SAMPLE_DELETED], writes->copies ? NULL : deleted);
    if (!keeps_old && written)
        string_replace(&selectors[SAMPLE_OLD], written);
    return keeps_old;
}

/* Whether the writes can have changed neither the choice of rows nor what a reading would give. */
static bool leaves_sample(const struct table_writes *writes)
{
    const struct sample *sample = &writes->target->spot_check->sample;
    return is_at(writes->target, SPOT_READ) && sample->seen.has_rows && !writes->changes_sample &&
           !writes->removes &&
           (!writes->written || (writes->copies && sample->selectors[SAMPLE_OLD]));
}

static bool take_next(struct target_transaction *transaction, struct table_writes *writes,
                      struct target_connection *conn, struct error *err)
{
    const struct target *target = writes->target;
    struct sample_reading reading;
    struct spot_check *next = writes->next = memory_zeroed(1, sizeof *next);
    next->sample = sample_copy(&target->spot_check->sample);
    if (!is_at(target, SPOT_READ) && writes->written) /* the old row may be gone by now */
        writes->may_remove_old = true;
    bool keeps_old = choose_rows(&next->sample, writes, transaction->rejections != NULL);
    if (!sample_read(&next->sample, conn, target, target->own_rows, &reading, err))
        return explain_failure(target, conn, err);
    bool may_name_old = next->sample.columns.is_loose && writes->removes;
    take_reading(next, &reading, keeps_old && !may_name_old && is_at(target, SPOT_READ));
    save_with(transaction, target, next);
    return true;
}

bool spot_check_after(struct target_transaction *transaction, const struct store *store,
                      struct target_connection *conn, struct map *pending, struct error *err)
{
    survey(transaction, store->job, pending);
    MAP_EACH(entry, pending) {
        struct table_writes *writes = entry->value;
        if (is_due(transaction, writes) && !leaves_sample(writes) &&
            !take_next(transaction, writes, conn, err))
            return false;
    }
    return true;
}

void spot_check_finish(struct map *pending, bool has_committed)
{
    MAP_EACH(entry, pending) {
        struct table_writes *writes = entry->value;
        if (!has_committed || !writes->next)
            continue;
        spot_check_free(writes->target->spot_check);
        writes->target->spot_check = writes->next;
        writes->next = NULL;
    }
    map_free(pending, table_writes_free);
}
