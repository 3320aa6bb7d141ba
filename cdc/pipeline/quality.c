#include "cdc/pipeline/quality.h"

#include <inttypes.h>

#include "common/base/log.h"
#include "common/base/number.h"

#define REMEDY                                                                                     \
    "To free the budget, see 'tailrace dirty list', and use 'dirty replay' or 'dirty discard'; "   \
    "or "                                                                                          \
    "raise the limit"

struct writing_off {
    struct accounting *accounting;
    bool discards;
    uint64_t count;
};

static bool write_off_one(void *context, const struct dirty *dirty, struct error *err)
{
    (void)err;
    struct writing_off *work = context;
    if (dirty->status <= DIRTY_REPLAYING)
        accounting_write_off(work->accounting, dirty, work->discards);
    work->count++;
    return true;
}

/* Gives the matching dirty records that status. A replayed one then counts as filtered, since its
 * row is read and counted again, and any other as discarded. */
static bool write_off(struct quality *quality, const struct dirty_filter *filter,
                      enum dirty_status status, uint64_t *count, struct error *err)
{
    struct writing_off work = {&quality->accounting, status != DIRTY_REPLAYED, 0};
    bool ok = dirty_store_each(quality->dirty_store, filter, false, write_off_one, &work, err) &&
              dirty_store_mark(quality->dirty_store, filter, status, err);
    *count = work.count;
    return ok;
}

static bool count_one(void *count, const struct dirty *dirty, struct error *err)
{
    (void)dirty, (void)err;
    ++*(uint64_t *)count;
    return true;
}

static bool count_records(struct quality *quality, const struct dirty_filter *filter,
                          uint64_t *count, struct error *err)
{
    *count = 0;
    return dirty_store_each(quality->dirty_store, filter, false, count_one, count, err);
}

/* A sink that holds the state has the counts, so they can outlive a directory with the dirty
 * records. */
static bool warn_of_missing(struct quality *quality, struct error *err)
{
    uint64_t stored, counted = counts_dirty(&quality->accounting.counts);
    if (!count_records(quality, &(struct dirty_filter){.statuses = DIRTY_OUTSTANDING_SET}, &stored,
                       err))
        return false;
    if (stored < counted)
        log_warning("%s dirty records are outstanding, and %s has only %s. Put the job's directory "
                    "back; or write them all off with 'tailrace dirty discard'",
                    group_digits(counted).text, quality->accounting.job->state,
                    group_digits(stored).text);
    return true;
}

bool quality_open(struct quality *quality, const struct map *records, uint64_t sequence,
                  bool afresh, struct error *err)
{
    const struct job *job = quality->accounting.job;
    describer_init(&quality->describer, job);
    guard_evaluator_init(&quality->evaluator, &job->guards, quality->accounting.fold_case,
                         &quality->accounting.journal, records);
    if (!afresh)
        accounts_load(&quality->accounting.accounts, records);
    return (quality->dirty_store = dirty_store_open(job->state, sequence, err)) &&
           dirty_store_recover(quality->dirty_store, quality->replication,
                               job->error_limit.store_bytes / 2, err) &&
           (!afresh ? warn_of_missing(quality, err)
                    : dirty_store_mark(quality->dirty_store,
                                       &(struct dirty_filter){.statuses = DIRTY_OUTSTANDING_SET},
                                       DIRTY_SUPERSEDED, err));
}

/* Writes off the counts of dirty records that were lost with their directory. */
static void write_off_rest(struct accounting *accounting, const struct account *account,
                           bool discards)
{
    for (int stage = 0; stage < ROW_ERROR_STAGES; stage++)
        while (account->counts.dirty[stage])
            accounting_write_off(
                accounting,
                &(struct dirty){
                    .db = account->db, .table = account->name, .stage = stage, .is_copied = true},
                discards);
}

static bool discard(struct quality *quality, struct dirty_filter *filter, bool is_for_all,
                    struct error *err)
{
    uint64_t count, left;
    filter->statuses = filter->statuses ? filter->statuses & DIRTY_LISTED_SET : DIRTY_LISTED_SET;
    if (!write_off(quality, filter, DIRTY_DISCARDED, &count, err) ||
        !count_records(quality, &(struct dirty_filter){.statuses = DIRTY_OUTSTANDING_SET}, &left,
                       err))
        return false;
    log_info("discarding %s dirty record%s", group_digits(count).text, count == 1 ? "" : "s");
    MAP_EACH(entry, &quality->accounting.accounts)
        if (is_for_all && !left)
            write_off_rest(&quality->accounting, entry->value, true);
    return true;
}

static bool apply_dirty_request(struct quality *quality, const struct dirty_request *request,
                                struct error *err)
{
    struct dirty_filter filter = {.statuses = request->discards ? 0 : DIRTY_OUTSTANDING_SET};
    bool ok = true;
    for (size_t i = 0; ok && i < request->terms.count; i++)
        ok = dirty_filter_add_term(&filter, request->terms.items[i], err);
    bool is_for_all = request->terms.count == (filter.last_id != 0);
    ok = ok && (request->discards
                    ? discard(quality, &filter, is_for_all, err)
                    : dirty_store_mark(quality->dirty_store, &filter, DIRTY_REPLAYING, err));
    dirty_filter_free(&filter);
    return ok;
}

bool quality_apply_requests(struct quality *quality, const struct requests *requests,
                            struct error *err)
{
    for (size_t i = 0; i < requests->dirty_request_count; i++)
        if (!apply_dirty_request(quality, &requests->dirty_requests[i], err))
            return false;
    /* The source reads the marks through a connection of its own. */
    return accounting_review(&quality->accounting, quality->dirty_store, err) &&
           dirty_store_save(quality->dirty_store, false, err);
}

void quality_close(struct quality *quality)
{
    dirty_store_close(quality->dirty_store);
    accounting_free(&quality->accounting);
    describer_free(&quality->describer);
    guard_evaluator_free(&quality->evaluator);
    cJSON_Delete(quality->freeze);
}

static bool supersede(struct quality *quality, const struct change *emptying, struct error *err)
{
    const struct account *account = map_get(&quality->accounting.accounts, emptying->table->id);
    if (!account || !counts_dirty(&account->counts))
        return true;
    bool is_read_again = emptying->origin->emptying != EMPTIED_AT_SOURCE;
    struct dirty_filter filter = {
        .statuses = DIRTY_OUTSTANDING_SET, .db = account->db, .table = account->name};
    log_info("%s.%s is emptied, so its %s dirty records are no longer outstanding", account->db,
             account->name, group_digits(counts_dirty(&account->counts)).text);
    if (!write_off(quality, &filter, is_read_again ? DIRTY_REPLAYED : DIRTY_SUPERSEDED,
                   &(uint64_t){0}, err))
        return false;
    write_off_rest(&quality->accounting, account, !is_read_again);
    return accounting_review(&quality->accounting, quality->dirty_store, err);
}

static bool end_replay(struct quality *quality, struct error *err)
{
    struct dirty_filter filter = {.statuses = 1U << DIRTY_REPLAYING,
                                  .but = quality->accounting.frozen};
    uint64_t left;
    if (!count_records(quality, &filter, &left, err))
        return false;
    if (left)
        log_warning("%s dirty record%s could not be read again, for want of a table, a key or an "
                    "outbox's row. Use "
                    "'tailrace resnapshot', or 'tailrace dirty discard'",
                    group_digits(left).text, left == 1 ? "" : "s");
    return dirty_store_mark(quality->dirty_store, &filter, DIRTY_OUTSTANDING, err) &&
           accounting_review(&quality->accounting, quality->dirty_store, err);
}

static struct dirty_filter dirty_filter_of(const struct replayed *replayed)
{
    return (struct dirty_filter){
        .statuses = 1U << DIRTY_REPLAYING, .first_id = replayed->id, .last_id = replayed->id};
}

static bool check_still_replaying(struct quality *quality, struct replayed *replayed,
                                  struct error *err)
{
    struct dirty_filter filter = dirty_filter_of(replayed);
    uint64_t count;
    bool ok = count_records(quality, &filter, &count, err);
    replayed->is_obsolete = !count;
    return ok;
}

bool quality_before_write(struct quality *quality, const struct routed_batch *routed,
                          struct error *err)
{
    const struct batch *batch = routed->batch;
    if (batch->count && change_is_row(batch->changes) && !batch->changes->origin->replayed)
        return true;
    /* If the source's truncate is skipped, the sink still lacks the dirty rows, so their records
     * stay. So do those of an outbox, whose rows a copy may no longer find. */
    bool skips = quality->accounting.job->sink.on_truncate == TRUNCATE_SKIP;
    for (size_t i = 0; i < batch->count; i++) {
        const struct change *change = &batch->changes[i];
        bool empties =
            change->op == OP_TRUNCATE && !routed_batch_holds(routed, i) &&
            change->origin->emptying != EMPTIED_IN_PART &&
            !(skips && change->origin->emptying == EMPTIED_AT_SOURCE) &&
            !job_reads_outbox(quality->accounting.job, change->table->db, change->table->name);
        if ((empties && !supersede(quality, change, err)) ||
            (change->origin->replayed &&
             !check_still_replaying(quality, change->origin->replayed, err)))
            return false;
    }
    return batch->barrier != BARRIER_REPLAY_END || end_replay(quality, err);
}

bool quality_stop_to_freeze(struct quality *quality, cJSON *report, struct error *err)
{
    cJSON_Delete(quality->freeze);
    quality->freeze = report;
    return error_set(err, ERROR_LIMIT, "%s", json_get_string(report, "message"));
}

static bool freeze_offending_tables(struct quality *quality, const struct row_error *row_error,
                                    struct error *err)
{
    const struct accounting *accounting = &quality->accounting;
    cJSON *report = alert_add_message(NULL, "breach", "freeze", err->message);
    if (row_error)
        alert_add_table(report, row_error->record->db, row_error->record->table);
    MAP_EACH(entry, &accounting->accounts) {
        const struct account *account = entry->value;
        if (!row_error && accounting_is_at_fault(accounting, account, accounting->breached))
            alert_add_table(report, account->db, account->name);
    }
    return quality_stop_to_freeze(quality, report, err);
}

/* Words the error for an exceeded limit, and returns false. `row_error` is that of the row which
 * would exceed it, or NULL. */
static bool breach(struct quality *quality, const struct row_error *row_error, struct error *err)
{
    bool freezes = quality->accounting.job->error_limit.action == BREACH_FREEZE;
    struct buffer summary = {0};
    if (row_error)
        dirty_add_summary(row_error->record, &summary);
    if (!row_error)
        error_set(err, ERROR_LIMIT, "the error limit is exceeded: %s. " REMEDY, err->message);
    else if (freezes)
        error_set(err, ERROR_LIMIT,
                  "the error limit is exceeded: with the next, %s. That one is held: %s",
                  err->message, buffer_text(&summary));
    else
        error_set(
            err, ERROR_LIMIT,
            "the error limit is exceeded: with the next, %s. The job has stopped just before it: "
            "%s. Mend that and run the job again, or raise the limit to set it aside",
            err->message, buffer_text(&summary));
    buffer_free(&summary);
    if (freezes)
        return freeze_offending_tables(quality, row_error, err);
    cJSON_Delete(
        quality->freeze); /* a guard may have tripped later in the batch, but the job stops first */
    quality->freeze = NULL;
    return false;
}

bool quality_account(struct quality *quality, struct routed_batch *routed, size_t *source,
                     struct error *err)
{
    const struct row_error *row_error;
    cJSON *report = guard_evaluator_judge(&quality->evaluator, routed, source);
    if (report)
        return quality_stop_to_freeze(quality, report, err);
    describe_row_errors(&quality->describer, routed);
    return accounting_enter(&quality->accounting, routed, source, &row_error, err) ||
           breach(quality, row_error, err);
}

bool quality_check(struct quality *quality, enum activity activity, struct error *err)
{
    struct error cause;
    if (accounting_check(&quality->accounting, activity, &cause))
        return true;
    *err = cause;
    return breach(quality, NULL, err);
}

static void log_record(struct quality *quality, const struct dirty *dirty)
{
    struct sampling *sampling = quality->sampling;
    if (sampling->logged >= (uint64_t)quality->accounting.job->error_limit.most_logged) {
        if (!sampling->unlogged++)
            log_warning(
                "further dirty records are only counted and stored, by errorLimit.maxLogged");
        return;
    }
    sampling->logged++;
    struct buffer summary = {0};
    dirty_add_summary(dirty, &summary);
    log_warning("dirty record %" PRId64 ": %s", dirty->id, buffer_text(&summary));
    buffer_free(&summary);
}

/* Sends a dirty record to errorLimit.topic, without its row if that makes it too large. */
static bool send_dead_letter(struct sink *sink, const struct dirty *dirty, struct error *err)
{
    struct buffer text = {0};
    dirty_add_json(dirty, true, &text);
    bool ok = sink->ops->dead_letter(sink, dirty->id, &text, err);
    if (!ok && err->kind == ERROR_DIRTY) {
        text.length = 0;
        dirty_add_json(dirty, false, &text);
        ok = sink->ops->dead_letter(sink, dirty->id, &text, err) ||
             error_wrap(err, "a dirty record cannot go to errorLimit.topic");
    }
    buffer_free(&text);
    return ok;
}

bool quality_stage(struct quality *quality, const struct routed_batch *routed, struct sink *sink,
                   struct error *err)
{
    const struct batch *batch = routed->batch;
    for (size_t i = 0; i < batch->count && batch->changes[i].origin->replayed; i++) {
        struct dirty_filter filter = dirty_filter_of(batch->changes[i].origin->replayed);
        if (!dirty_store_mark(quality->dirty_store, &filter, DIRTY_REPLAYED, err))
            return false;
    }
    for (size_t i = 0; routed->tags && i < routed->count; i++) {
        const struct row_error *row_error = routed->tags[i].row_error;
        if (!row_error)
            continue;
        if (!dirty_store_add(quality->dirty_store, row_error->record, err) ||
            (quality->accounting.job->error_limit.topic &&
             !send_dead_letter(sink, row_error->record, err)))
            return false;
        log_record(quality, row_error->record);
    }
    return true;
}

bool quality_save(struct quality *quality, const struct sink *sink, struct state *state,
                  struct error *err)
{
    accounting_save(&quality->accounting, state, sink->can_lose_last_commit);
    guard_evaluator_save(&quality->evaluator, state);
    return dirty_store_save(quality->dirty_store, true, err);
}
