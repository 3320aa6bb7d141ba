#include "sinks/database/script.h"

/* What a statement's answer has to show. */
enum role {
    ROLE_OTHER,
    ROLE_WRITE,    /* at least `least_rows` changed, unless a search follows that finds nothing */
    ROLE_SEARCH,   /* for rows that the write before it has skipped */
    ROLE_WARNINGS, /* none about a value */
};

struct statement {
    enum role role;
    size_t run, least_rows;
    uint64_t *searches_until; /* of the target; NULL if no search could excuse a short count */
};

struct draft {
    const struct write_script *script;
    const struct driver *driver;
    struct buffer *sql;
    struct statement *statements;
    size_t count, run;
};

bool script_suits(const struct run *run, const struct target_connection *conn)
{
    const struct entry *first = run->entries[0];
    return conn->takes_scripts && run->table_batch->is_transactional &&
           !run->table_batch->is_copy && first->binding && !first->is_lenient;
}

/* Returns the buffer to which the statement's text is to be added. */
static struct buffer *begin(struct draft *draft, struct statement statement)
{
    buffer_add_text(draft->sql, draft->count ? ";" : "");
    statement.run = draft->run;
    *APPEND(draft->statements, draft->count) = statement;
    return draft->sql;
}

static struct buffer *begin_other(struct draft *draft, enum role role)
{
    return begin(draft, (struct statement){.role = role});
}

/* A count is checked only where the server can skip a row without an error. */
static struct buffer *begin_write(struct draft *draft, size_t rows, uint64_t *searches_until)
{
    return begin(draft, (struct statement){.role = ROLE_WRITE,
                                           .least_rows = draft->driver->skips_rows ? rows : 0,
                                           .searches_until = searches_until});
}

/* A search can cost as much as its write, so only a table whose counts have lately fallen short
 * gets one beforehand. */
static bool needs_search(const struct draft *draft)
{
    const struct statement *write = &draft->statements[draft->count - 1];
    return write->least_rows && write->searches_until &&
           draft->script->transaction < *write->searches_until;
}

static void add_statement(struct draft *draft, const struct run *run)
{
    const struct entry *entry = run->entries[0];
    buffer_add(entry->binding->mismatch
                   ? begin(draft, (struct statement){.role = ROLE_WRITE, .least_rows = 1})
                   : begin_write(draft, 1, &run->table_batch->target->searches_old_until),
               entry->text.text, entry->text.length);
    if (needs_search(draft))
        run_add_search(run, entry->selector, begin_other(draft, ROLE_SEARCH));
    if (entry->sets_values && draft->driver->show_warnings)
        buffer_add_text(begin_other(draft, ROLE_WARNINGS), draft->driver->show_warnings);
}

static void add_removal(struct draft *draft, const struct run *run)
{
    size_t where = run_add_removal(run, begin_write(draft, run_expects_rows(run) ? run->count : 0,
                                                    &run->table_batch->target->searches_old_until));
    if (!needs_search(draft))
        return;
    char *condition = string_copy(buffer_text(draft->sql) + where);
    run_add_search(run, condition, begin_other(draft, ROLE_SEARCH));
    free(condition);
}

static void add_rows(struct draft *draft, const struct run *run)
{
    const struct driver *driver = draft->driver;
    const struct binding *binding = run->entries[0]->binding;
    bool overwrites = run->entries[0]->verb == VERB_OVERWRITE;
    struct cell cells[SCRIPT_RUN_ROWS];
    struct insertion insertion = run_insertion(run, overwrites, cells);
    if (overwrites && !binding->upsert)
        add_removal(draft, run);
    driver->add_insert(
        begin_write(draft, binding->absence ? run->count : 0, &binding->target->searches_new_until),
        &insertion);
    if (needs_search(draft))
        driver->add_lacking(begin_other(draft, ROLE_SEARCH), &insertion, binding->absence);
    if (driver->show_warnings)
        buffer_add_text(begin_other(draft, ROLE_WARNINGS), driver->show_warnings);
}

static void add_run(struct draft *draft, const struct run *run)
{
    enum verb verb = run->entries[0]->verb;
    (verb == VERB_STATEMENT ? add_statement
     : verb == VERB_DELETE  ? add_removal
                            : add_rows)(draft, run);
}

static void add_relaxing(struct draft *draft, const struct target_connection *conn,
                         bool was_relaxed, bool relaxes)
{
    if (draft->driver->add_relax && relaxes != was_relaxed)
        draft->driver->add_relax(conn, begin_other(draft, ROLE_OTHER), relaxes);
}

/* Leaves the number of runs that it has taken in the draft's `run`. */
static void write_draft(struct draft *draft, const struct target_connection *conn)
{
    const struct write_script *script = draft->script;
    bool is_relaxed = script->is_relaxed;
    draft->sql->length = 0;
    if (script->rolls_back)
        buffer_add_text(begin_other(draft, ROLE_OTHER), "ROLLBACK TO SAVEPOINT tailrace");
    for (; draft->run < script->count; draft->run++) {
        const struct run *run = &script->runs[draft->run];
        size_t length = draft->sql->length, count = draft->count;
        if (draft->driver->script_heartbeat)
            buffer_add_text(begin_other(draft, ROLE_OTHER), draft->driver->script_heartbeat);
        add_relaxing(draft, conn, is_relaxed, run->table_batch->has_foreign_keys);
        add_run(draft, run);
        if (draft->sql->length > script->most_bytes && !script->rolls_back) {
            draft->sql->length = length;
            draft->count = count;
            break;
        }
        is_relaxed = run->table_batch->has_foreign_keys;
    }
    add_relaxing(draft, conn, is_relaxed, script->is_relaxed);
}

/* Gives the first of the answered statements that leaves a doubt, or else their number. */
static size_t find_doubt(const struct draft *draft, const struct script_answer *answers,
                         size_t answered)
{
    enum { SEARCHING_TRANSACTIONS = 16 };
    for (size_t i = 0; i < answered; i++) {
        const struct statement *statement = &draft->statements[i];
        if (statement->role == ROLE_WARNINGS && answers[i].has_finding)
            return i;
        if (answers[i].affected_rows >= statement->least_rows)
            continue;
        if (statement->searches_until)
            *statement->searches_until = draft->script->transaction + SEARCHING_TRANSACTIONS;
        if (i + 1 == answered || statement[1].role != ROLE_SEARCH || answers[i + 1].has_finding)
            return i;
    }
    return answered;
}

static enum script_stop send_draft(struct draft *draft, struct target_connection *conn,
                                   size_t *passed, struct error *err)
{
    struct script_answer *answers = memory_zeroed(draft->count, sizeof *answers);
    size_t answered = 0;
    bool ok =
        target_send_script(conn, buffer_text(draft->sql), answers, draft->count, &answered, err);
    size_t stop = find_doubt(draft, answers, answered);
    free(answers);
    if (stop == draft->count)
        return ok ? SCRIPT_ENDED : SCRIPT_FAILED;
    *passed = draft->statements[stop].run;
    if (!ok && (!fault_is_rejection(conn->fault) || *passed == draft->run))
        return SCRIPT_FAILED;
    /* PostgreSQL reads all of a script first, and any fault in that shows at its heartbeat. */
    return stop == answered && draft->statements[stop].role == ROLE_WRITE ? SCRIPT_REJECTED
                                                                          : SCRIPT_IN_DOUBT;
}

enum script_stop script_send(const struct write_script *script, struct target_connection *conn,
                             size_t *passed, struct error *err)
{
    struct draft draft = {.script = script, .driver = conn->driver, .sql = &conn->sql};
    write_draft(&draft, conn);
    *passed = draft.run;
    enum script_stop stop = draft.count ? send_draft(&draft, conn, passed, err) : SCRIPT_ENDED;
    free(draft.statements);
    return stop;
}
