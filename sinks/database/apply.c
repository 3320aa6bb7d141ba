/* apply.c: gathers a transaction's entries into runs, and sends those in order.
 *
 * A long run is a statement of its own, and short ones wait to go together in a script. After a
 * rejection, the rows at fault are found by scripts of ever shorter runs; or for copied rows, and
 * wherever scripts cannot serve, by halving. */
#include "sinks/database/apply.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "sinks/database/inspect.h"
#include "sinks/database/script.h"
#include "sinks/database/spot_check.h"

enum {
    STATEMENT_BYTES = 1 << 20,
    MOST_SELECTORS = 500, /* longer lists make MySQL's optimiser give up on the index */
    SHORT_RUN_BYTES = 64 << 10,
    LEAST_RUNS = 4, /* in a script, which takes three round trips with its savepoint */
    MOST_RUNS = 1024,
};

struct apply_context {
    struct target_transaction *transaction;
    struct target_connection *conn;
    enum apply_mode apply_mode;
    bool needs_overwrite; /* the last statement should have overwritten */
    bool is_relaxed;      /* foreign keys are not checked */
    bool has_savepoint;   /* from the last script */
    size_t gap;           /* rows since the last that was rejected */
    size_t most_rows, most_bytes;
    size_t most_runs; /* in the next script */
    const struct entry **gathered;
    struct cell *cells;
    struct run *waiting; /* for a script */
    size_t waiting_count;
    struct arena arena; /* has their lists of entries */
    struct buffer sql;
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The statement has had its effect on other rows, so those must be rolled back too. */
static bool refuse_skipped(struct target_connection *conn, struct error *err)
{
    conn->fault = FAULT_ROW;
    conn->has_left_rows = true;
    return error_set(err, ERROR_FATAL,
                     "the target has skipped the change without an error. Remove the trigger or "
                     "the rule that does that");
}

/* Runs a query that gives a row if the target has skipped a change, and frees it. */
static bool check_search(struct target_connection *conn, struct buffer *query, struct error *err)
{
    bool is_found = false;
    bool ok = target_finds(conn, &is_found, err, "%s", buffer_text(query));
    buffer_free(query);
    return ok && (!is_found || refuse_skipped(conn, err));
}

/* Checks a statement that has changed fewer rows than it names. Usually the table never had the
 * others, as when they were dirty or filtered, but a trigger may also have kept them. */
static bool check_none_left(struct apply_context *work, const struct run *run,
                            const char *condition, struct error *err)
{
    struct buffer query = {0};
    if (!work->conn->driver->skips_rows)
        return true;
    run_add_search(run, condition, &query);
    return check_search(work->conn, &query, err);
}

static bool send_removal(struct apply_context *work, const struct run *run, struct error *err)
{
    for (size_t done = 0; done < run->count; done += MOST_SELECTORS) {
        struct run slice = run_slice(run, done, MOST_SELECTORS);
        work->sql.length = 0;
        size_t where = run_add_removal(&slice, &work->sql);
        if (!target_send(work->conn, buffer_text(&work->sql), NULL, err) ||
            (run_expects_rows(run) && work->conn->affected_rows < slice.count &&
             !check_none_left(work, run, work->sql.data + where, err)))
            return false;
    }
    return true;
}

/* A count that falls short is no proof of a loss: a trigger may skip an update that changes
 * nothing, or put the row in a child table. */
static bool check_inserted(struct target_connection *conn, const struct binding *binding,
                           const struct insertion *insertion, struct error *err)
{
    struct buffer query = {0};
    if (!binding->absence || conn->affected_rows >= insertion->count)
        return true;
    conn->driver->add_lacking(&query, insertion, binding->absence);
    return check_search(conn, &query, err);
}

static bool send_rows(struct apply_context *work, const struct run *run, struct error *err)
{
    const struct binding *binding = run->entries[0]->binding;
    enum verb verb = run->entries[0]->verb;
    bool overwrites = verb == VERB_OVERWRITE ||
                      (verb == VERB_LOAD &&
                       (work->apply_mode == APPLY_OVERWRITE || binding->target->is_occupied));
    if (overwrites && !binding->upsert && !send_removal(work, run, err))
        return false;
    struct insertion insertion = run_insertion(run, overwrites, work->cells);
    if (work->conn->driver->insert(work->conn, &insertion, err))
        return check_inserted(work->conn, binding, &insertion, err);
    if (verb == VERB_LOAD && !overwrites && work->conn->fault == FAULT_DUPLICATE)
        binding->target->is_occupied = work->needs_overwrite = true;
    return false;
}

static bool send_statement(struct apply_context *work, const struct run *run, struct error *err)
{
    const struct entry *entry = run->entries[0];
    const struct driver *driver = work->conn->driver;
    if (!target_send(work->conn, entry->text.text, NULL, err))
        return false;
    bool has_found_row = entry->binding && work->conn->affected_rows;
    if (entry->sets_values && driver->check_update && !driver->check_update(work->conn, err))
        return false;
    if (!entry->selector || has_found_row)
        return true;
    if (!entry->binding || !entry->binding->mismatch)
        return check_none_left(work, run, entry->selector, err);
    return error_set(err, ERROR_FATAL,
                     "an update or a delete finds no row with its old values: the table has no "
                     "key, and %s. Copy it again with 'tailrace resnapshot --tables'",
                     entry->binding->mismatch);
}

static bool send_run(struct apply_context *work, const struct run *run, struct error *err)
{
    enum verb verb = run->entries[0]->verb;
    return (verb == VERB_STATEMENT ? send_statement
            : verb == VERB_DELETE  ? send_removal
                                   : send_rows)(work, run, err);
}

static void reject(struct apply_context *work, const struct entry *entry, enum fault fault,
                   const struct error *err)
{
    struct target_transaction *transaction = work->transaction;
    struct target_connection *conn = work->conn;
    struct rejection rejection = {transaction->rejections, entry->change,
                                  fault == FAULT_DUPLICATE ? "duplicate" : "rejected",
                                  arena_string(&transaction->arena, err->message)};
    transaction->rejections = arena_copy(&transaction->arena, &rejection, sizeof rejection);
    size_t gap = work->gap + 1;
    conn->usual_gap = conn->usual_gap ? (3 * conn->usual_gap + gap) / 4 : gap;
    work->gap = 0;
}

/* Gives the number of rows for the next statement: about as many as are likely to pass. A table
 * without transactions gets one at a time, since it would keep the rows before a rejected one. */
static size_t choose_stride(const struct apply_context *work, const struct run *run)
{
    size_t usual = work->conn->usual_gap;
    return !run->table_batch->is_transactional ? 1
           : !usual                            ? run->count
           : work->gap > 2 * usual             ? work->gap / 2
                                               : usual / 2 + 1;
}

/* Finds the rejected rows by halving. Unless it `guards` each statement with a savepoint, it fails
 * if a rejected statement has left rows behind. */
static bool halve(struct apply_context *work, const struct run *run, bool guards, struct error *err)
{
    struct target_connection *conn = work->conn;
    bool ok = true;
    /* Unless `suspects` is 0, a row at fault is among the next so many. */
    for (size_t done = 0, suspects = 0; ok && done < run->count;) {
        struct run tried =
            run_slice(run, done, suspects ? (suspects + 1) / 2 : choose_stride(work, run));
        work->needs_overwrite = conn->has_left_rows = false;
        if (send_run(work, &tried, err)) {
            done += tried.count;
            work->gap += tried.count;
            suspects -= suspects ? tried.count : 0;
            ok = !guards || done == run->count ||
                 target_send(conn, conn->driver->move_savepoint, NULL, err);
            continue;
        }
        if (!fault_is_rejection(conn->fault) || !run->entries[done]->change ||
            (!guards && conn->has_left_rows))
            return false;
        suspects = tried.count > 1 && !work->needs_overwrite ? tried.count : 0;
        if (tried.count == 1 && !work->needs_overwrite)
            reject(work, run->entries[done++], conn->fault, err);
        ok = !guards || target_run(conn, err, "ROLLBACK TO SAVEPOINT tailrace");
    }
    return ok;
}

/* Where a statement that fails undoes itself, savepoints would only double the round trips. */
static bool send_halving(struct apply_context *work, const struct run *run, struct error *err)
{
    struct target_connection *conn = work->conn;
    const struct rejection *earlier = work->transaction->rejections;
    const struct entry *first = run->entries[0];
    bool is_one_statement =
        first->verb == VERB_INSERT ||
        (first->verb != VERB_DELETE && first->verb != VERB_STATEMENT && first->binding->upsert);
    bool guards = !conn->driver->undoes_statements || !is_one_statement ||
                  !run->table_batch->is_transactional;
    if (!target_run(conn, err, "SAVEPOINT tailrace"))
        return false;
    bool ok = halve(work, run, guards, err);
    if (!ok && !guards && conn->has_left_rows) {
        work->transaction->rejections = earlier;
        ok = target_run(conn, err, "ROLLBACK TO SAVEPOINT tailrace") && halve(work, run, true, err);
    }
    return ok && target_run(conn, err, "RELEASE SAVEPOINT tailrace");
}

/* Names the run's table in the error. Returns false. */
static bool blame(struct apply_context *work, const struct run *run, struct error *err)
{
    const struct target *target = run->table_batch->target;
    work->transaction->failed = run->table_batch;
    work->conn->driver->advise(work->conn, target->db, target->name, err);
    return err->kind != ERROR_CANCELLED && error_wrap(err, "writing %s", target->label);
}

static bool relax_for(struct apply_context *work, const struct run *run, struct error *err)
{
    if (work->is_relaxed == run->table_batch->has_foreign_keys)
        return true;
    work->is_relaxed = run->table_batch->has_foreign_keys;
    return work->conn->driver->relax(work->conn, work->is_relaxed, err) ||
           error_wrap(err, "%s", run->table_batch->target->label);
}

static bool release_savepoint(struct apply_context *work, struct error *err)
{
    bool had_savepoint = work->has_savepoint;
    work->has_savepoint = false;
    return !had_savepoint || target_run(work->conn, err, "RELEASE SAVEPOINT tailrace");
}

/* Sends a run without a script. */
static bool send_directly(struct apply_context *work, const struct run *run, struct error *err)
{
    return release_savepoint(work, err) && relax_for(work, run, err) &&
           ((work->apply_mode == APPLY_FIND_REJECTED ? send_halving : send_run)(work, run, err) ||
            blame(work, run, err));
}

/* Foreign keys are suspended beforehand, since only the driver can explain a refusal. */
static bool begin_script(struct apply_context *work, const struct run *runs, size_t count,
                         struct error *err)
{
    struct target_connection *conn = work->conn;
    for (size_t i = 0; i < count && !work->is_relaxed; i++)
        if (!relax_for(work, &runs[i], err))
            return false;
    const char *savepoint =
        work->has_savepoint ? conn->driver->move_savepoint : "SAVEPOINT tailrace";
    work->has_savepoint = true;
    return target_send(conn, savepoint, NULL, err) || blame(work, runs, err);
}

/* Sends some of the runs as a script, and counts those that are dealt with in *done. If the run
 * after them `is_doubtful`, it has had no effect, and no script is to take it as it is. */
static bool send_script(struct apply_context *work, const struct run *runs, size_t count,
                        size_t *done, bool *is_doubtful, struct error *err)
{
    enum { GROWTH = 8 };
    *done = 0;
    if ((*is_doubtful = count < LEAST_RUNS))
        return true;
    count = smaller(count, work->most_runs);
    if (!begin_script(work, runs, count, err))
        return false;
    struct write_script script = {.runs = runs,
                                  .count = count,
                                  .most_bytes =
                                      smaller(STATEMENT_BYTES, work->conn->most_bytes / 2),
                                  .transaction = work->transaction->number,
                                  .is_relaxed = work->is_relaxed};
    enum script_stop stop, last_stop = SCRIPT_ENDED;
    enum fault fault = FAULT_OTHER;
    struct error cause;
    while ((stop = script_send(&script, work->conn, done, err)) != SCRIPT_ENDED) {
        if (stop == SCRIPT_FAILED ||
            (stop == SCRIPT_REJECTED && work->apply_mode != APPLY_FIND_REJECTED))
            return blame(work, &runs[smaller(*done, count - 1)], err);
        last_stop = stop;
        fault = work->conn->fault;
        if (stop == SCRIPT_REJECTED)
            cause = *err;
        script.count = *done;
        script.rolls_back = true;
    }
    for (size_t i = 0; i < *done; i++)
        work->gap += runs[i].count;
    /* Whatever follows a script's stop has been sent in vain, so the next is shorter. */
    work->most_runs =
        smaller(GROWTH * (last_stop == SCRIPT_ENDED ? work->most_runs : *done + 1), MOST_RUNS);
    if (last_stop == SCRIPT_REJECTED && runs[*done].count == 1)
        reject(work, runs[(*done)++].entries[0], fault, &cause);
    else
        *is_doubtful = last_stop != SCRIPT_ENDED || !*done;
    return true;
}

/* Finds a run's rejected rows by scripts of its pieces. Those are single rows where rejections are
 * frequent, and within a piece that is known to have one. */
static bool send_in_pieces(struct apply_context *work, const struct run *run, struct error *err)
{
    enum { PIECE_ROWS = 32, FREQUENT_GAP = 256 };
    struct run *pieces = memory_resize(NULL, MOST_RUNS, sizeof *pieces);
    size_t suspects_end = 0;
    bool ok = true;
    for (size_t first = 0; ok && first < run->count;) {
        size_t usual = work->conn->usual_gap, count = 0, done;
        bool is_frequent = usual && usual < FREQUENT_GAP && work->gap < FREQUENT_GAP, is_doubtful;
        for (size_t next = first; next < run->count && count < MOST_RUNS;
             next += pieces[count++].count) {
            bool is_single = next < suspects_end || (is_frequent && next < first + FREQUENT_GAP);
            pieces[count] = run_slice(run, next, is_single ? 1 : PIECE_ROWS);
        }
        ok = send_script(work, pieces, count, &done, &is_doubtful, err);
        for (size_t i = 0; ok && i < done; i++)
            first += pieces[i].count;
        if (ok && is_doubtful && pieces[done].count > 1) {
            suspects_end = first + pieces[done].count;
        } else if (ok && is_doubtful) {
            ok = send_directly(work, &pieces[done], err);
            first++;
        }
    }
    free(pieces);
    return ok;
}

static bool send_alone(struct apply_context *work, const struct run *run, struct error *err)
{
    bool is_split = work->apply_mode == APPLY_FIND_REJECTED && run->count >= LEAST_RUNS &&
                    script_suits(run, work->conn);
    return (is_split ? send_in_pieces : send_directly)(work, run, err);
}

static bool send_waiting(struct apply_context *work, struct error *err)
{
    const struct run *next = work->waiting, *end = next + work->waiting_count;
    while (next < end) {
        size_t done;
        bool is_doubtful;
        if (!send_script(work, next, (size_t)(end - next), &done, &is_doubtful, err) ||
            (is_doubtful && !send_alone(work, next + done, err)))
            return false;
        next += done + is_doubtful;
    }
    work->waiting_count = 0;
    arena_reset(&work->arena);
    return true;
}

/* Merged tables have bindings of their own, but as a rule the same statements. */
static bool goes_with(const struct entry *first, const struct entry *entry)
{
    const struct binding *a = first->binding, *b = entry->binding;
    return first->verb == entry->verb && first->verb != VERB_STATEMENT &&
           first->is_lenient == entry->is_lenient &&
           (a == b || (text_equal(a->into, b->into) && text_equal(a->removal, b->removal) &&
                       text_equal(a->upsert, b->upsert)));
}

/* Gathers a run from *next on, and gives its length. */
static size_t gather(struct apply_context *work, const struct entry **next, size_t *bytes)
{
    size_t count = 0;
    for (*bytes = 0; *next; *next = (*next)->next) {
        const struct entry *entry = *next;
        if (entry->verb == VERB_NONE)
            continue;
        size_t size =
            entry->text.length + (entry->selector ? strlen(entry->selector) : 0) + strlen(",()");
        if (count && (count == work->most_rows || *bytes + size > work->most_bytes ||
                      !goes_with(work->gathered[0], entry)))
            break;
        work->gathered[count++] = entry;
        *bytes += size;
    }
    return count;
}

static bool send_entries(struct apply_context *work, const struct table_batch *table_batch,
                         const struct entries *entries, struct error *err)
{
    const struct entry *next = entries->first;
    struct run run = {table_batch, work->gathered, 0};
    for (size_t bytes; (run.count = gather(work, &next, &bytes));) {
        bool waits = run.count <= SCRIPT_RUN_ROWS && bytes <= SHORT_RUN_BYTES &&
                     script_suits(&run, work->conn);
        if (waits)
            work->waiting[work->waiting_count++] = (struct run){
                table_batch,
                arena_copy(&work->arena, run.entries, run.count * sizeof(struct entry *)),
                run.count};
        if (((!waits || work->waiting_count == MOST_RUNS) && !send_waiting(work, err)) ||
            (!waits && !send_alone(work, &run, err)))
            return false;
    }
    return true;
}

/* Asks the catalog about each table of a transaction, unless the connection has asked too often of
 * late: it earns ten questions a second, and can save up twenty. The tables that it leaves out are
 * inspected with a later transaction, or once the job is idle. */
static bool inspect_tables(struct target_transaction *transaction, struct target_connection *conn,
                           struct error *err)
{
    enum { COST_MS = 100, MOST_SAVED_MS = 2000 };
    int64_t now_ms = clock_steady_ms();
    if (conn->inspections_paid_ms < now_ms - MOST_SAVED_MS)
        conn->inspections_paid_ms = now_ms - MOST_SAVED_MS;
    bool may_ask = conn->inspections_paid_ms < now_ms, ok = true;
    struct map asked = {0};
    transaction->is_inspected = may_ask;
    for (const struct table_batch *table_batch = transaction->first; ok && table_batch;
         table_batch = table_batch->next) {
        table_batch->target->is_inspection_overdue = !may_ask;
        if (!may_ask || map_put(&asked, table_batch->target->id, table_batch->target))
            continue;
        conn->inspections_paid_ms += COST_MS;
        ok = inspect_again(conn, table_batch->target, table_batch->triggers_hash, err);
    }
    map_free(&asked, NULL);
    return ok;
}

bool target_transaction_apply(struct target_transaction *transaction,
                              struct target_connection *conn, const struct store *store,
                              enum apply_mode apply_mode, struct error *err)
{
    const struct job *job = store->job;
    size_t most_rows = smaller((size_t)job->sink.batch_rows, 2 * transaction->rows + 1);
    struct apply_context work = {
        .transaction = transaction,
        .conn = conn,
        .apply_mode = apply_mode,
        .most_rows = most_rows,
        .most_bytes =
            smaller(smaller((size_t)job->sink.batch_bytes, STATEMENT_BYTES), conn->most_bytes / 2),
        .most_runs = MOST_RUNS,
        .gathered = memory_resize(NULL, most_rows, sizeof(struct entry *)),
        .waiting = memory_resize(NULL, MOST_RUNS, sizeof *work.waiting),
        .cells = memory_resize(NULL, most_rows, sizeof *work.cells)};
    bool ok = !job_source_kind(job)->mirrors_tables || inspect_tables(transaction, conn, err);
    ok = ok && (!target_transaction_runs_alone(transaction) ||
                spot_check_before(transaction, store, conn, err));
    transaction->rejections = NULL;
    transaction->failed = NULL;
    for (const struct table_batch *table_batch = transaction->first; ok && table_batch;
         table_batch = table_batch->next)
        ok = send_entries(&work, table_batch, &table_batch->removals, err) &&
             send_entries(&work, table_batch, &table_batch->rows, err);
    ok = ok && send_waiting(&work, err) && release_savepoint(&work, err);
    if (!transaction->rejections)
        conn->usual_gap = 0;
    free(work.gathered);
    free(work.waiting);
    arena_free(&work.arena);
    free(work.cells);
    buffer_free(&work.sql);
    buffer_clear(&conn->sql);
    return ok;
}
