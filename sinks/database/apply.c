#include "sinks/database/apply.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "sinks/database/inspect.h"

/* Longer lists make MySQL's optimiser give up on the index. */
enum { STATEMENT_BYTES = 1 << 20, MOST_SELECTORS = 500 };

struct application {
    struct segment *segment;
    struct link *link;
    enum care care;
    bool was_too_hasty; /* the last statement should have overwritten */
    size_t gap;         /* rows since the last that was rejected */
    size_t most_rows, most_bytes;
    const struct wave *wave;
    const struct entry **run; /* that one statement can take */
    struct cell *cells;
    struct buffer sql;
};

/* The statement has had its effect on other rows, so those must be rolled back too. */
static bool refuse_skipped(struct link *link, struct error *err)
{
    link->fault = FAULT_ROW;
    link->has_left_rows = true;
    return error_set(err, ERROR_FATAL,
                     "the target has skipped the change without an error. Remove the trigger or "
                     "the rule that does that");
}

/* It is for a statement that has changed fewer rows than it names. As a rule the table never had
 * the others, as when they were dirty or filtered; but a trigger may also have kept them. */
static bool check_none_left(struct application *work, const char *condition, struct error *err)
{
    bool is_left = false;
    return !work->link->driver->lacks_rows ||
           (link_finds(work->link, &is_left, err, "SELECT 1 FROM %s WHERE %s LIMIT 1",
                       work->wave->target->id, condition) &&
            (!is_left || refuse_skipped(work->link, err)));
}

static bool send_removal(struct application *work, const struct entry *const *run, size_t count,
                         struct error *err)
{
    const struct binding *binding = run[0]->binding;
    /* Most rows that are to be overwritten are new, so there a second look is rarely worth it. */
    bool expects_rows = run[0]->verb == VERB_DELETE || work->wave->triggers_hash;
    size_t where = strlen("DELETE FROM  WHERE ") + strlen(binding->target->id);
    for (size_t i = 0; i < count; i++) {
        bool begins = i % MOST_SELECTORS == 0;
        if (begins) {
            work->sql.length = 0;
            buffer_add_text(&work->sql, binding->removal);
        }
        buffer_add_text(&work->sql, begins ? "(" : binding->lists_keys ? "," : " OR ");
        buffer_add_text(&work->sql, run[i]->selector);
        if (i + 1 < count && (i + 1) % MOST_SELECTORS)
            continue;
        buffer_add_char(&work->sql, ')');
        if (!link_send(work->link, buffer_text(&work->sql), NULL, err) ||
            (expects_rows && work->link->affected_rows <= i % MOST_SELECTORS &&
             !check_none_left(work, work->sql.data + where, err)))
            return false;
    }
    return true;
}

/* A count that falls short is no proof of a loss: a trigger may skip an update that changes
 * nothing, or put the row in a child table. */
static bool check_inserted(struct link *link, const struct binding *binding,
                           const struct insertion *insertion, struct error *err)
{
    bool lacks_some = false;
    return !binding->absence || link->affected_rows >= insertion->count ||
           (link->driver->lacks_rows(link, insertion, binding->absence, &lacks_some, err) &&
            (!lacks_some || refuse_skipped(link, err)));
}

static bool send_rows(struct application *work, const struct entry *const *run, size_t count,
                      struct error *err)
{
    const struct binding *binding = run[0]->binding;
    enum verb verb = run[0]->verb;
    bool overwrites =
        verb == VERB_OVERWRITE ||
        (verb == VERB_LOAD && (work->care == CARE_STEADY || binding->target->is_occupied));
    if (overwrites && !binding->upsert && !send_removal(work, run, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        work->cells[i] = run[i]->text;
    struct insertion insertion = {
        binding->into,      overwrites || binding->verb ? binding->upsert : NULL,
        work->cells,        count,
        run[0]->is_lenient, binding->verb};
    if (work->link->driver->insert(work->link, &insertion, err))
        return check_inserted(work->link, binding, &insertion, err);
    if (verb == VERB_LOAD && !overwrites && work->link->fault == FAULT_DUPLICATE)
        binding->target->is_occupied = work->was_too_hasty = true;
    return false;
}

static bool send_statement(struct application *work, const struct entry *entry, struct error *err)
{
    if (!link_send(work->link, entry->text.text, NULL, err))
        return false;
    if (!entry->selector || (entry->binding && work->link->affected_rows))
        return true;
    if (!entry->binding || !entry->binding->mismatch)
        return check_none_left(work, entry->selector, err);
    return error_set(err, ERROR_FATAL,
                     "an update or a delete finds no row with its old values: the table has no "
                     "key, and %s. Copy it again with 'tailrace resnapshot --tables'",
                     entry->binding->mismatch);
}

static bool send_run(struct application *work, const struct entry *const *run, size_t count,
                     struct error *err)
{
    if (run[0]->verb == VERB_STATEMENT)
        return send_statement(work, run[0], err);
    return (run[0]->verb == VERB_DELETE ? send_removal : send_rows)(work, run, count, err);
}

static void reject(struct application *work, const struct entry *entry, enum fault fault,
                   const struct error *err)
{
    struct segment *segment = work->segment;
    struct link *link = work->link;
    struct rejection rejection = {segment->rejections, entry->change,
                                  fault == FAULT_DUPLICATE ? "duplicate" : "rejected",
                                  arena_string(&segment->arena, err->message)};
    segment->rejections = arena_copy(&segment->arena, &rejection, sizeof rejection);
    size_t gap = work->gap + 1;
    link->usual_gap = link->usual_gap ? (3 * link->usual_gap + gap) / 4 : gap;
    work->gap = 0;
}

/* About as many as are likely to pass, which takes the fewest statements. A table without
 * transactions would keep the rows before the one at fault. */
static size_t choose_stride(const struct application *work, size_t left)
{
    size_t usual = work->link->usual_gap;
    size_t stride = !work->wave->is_transactional ? 1
                    : !usual                      ? left
                    : work->gap > 2 * usual       ? work->gap / 2
                                                  : usual / 2 + 1;
    return stride < left ? stride : left;
}

/* Finds the rows at fault. Unless it `guards` each statement with a savepoint, it fails if one that
 * is rejected has left its rows. */
static bool sift(struct application *work, const struct entry *const *run, size_t count,
                 bool guards, struct error *err)
{
    struct link *link = work->link;
    bool ok = true;
    /* Unless `suspects` is 0, a row at fault is among the next so many. */
    for (size_t done = 0, suspects = 0; ok && done < count;) {
        size_t tried = suspects ? (suspects + 1) / 2 : choose_stride(work, count - done);
        work->was_too_hasty = link->has_left_rows = false;
        if (send_run(work, run + done, tried, err)) {
            done += tried;
            work->gap += tried;
            suspects -= suspects ? tried : 0;
            ok = !guards || done == count ||
                 link_send(link, link->driver->move_savepoint, NULL, err);
            continue;
        }
        if (!fault_is_rejection(link->fault) || !run[done]->change ||
            (!guards && link->has_left_rows))
            return false;
        suspects = tried > 1 && !work->was_too_hasty ? tried : 0;
        if (tried == 1 && !work->was_too_hasty)
            reject(work, run[done++], link->fault, err);
        ok = !guards || link_run(link, err, "ROLLBACK TO SAVEPOINT tailrace");
    }
    return ok;
}

/* Where a statement that fails undoes itself, savepoints would only double the round trips. */
static bool send_exactly(struct application *work, const struct entry *const *run, size_t count,
                         struct error *err)
{
    struct link *link = work->link;
    const struct rejection *earlier = work->segment->rejections;
    bool is_one_statement =
        run[0]->verb == VERB_INSERT ||
        (run[0]->verb != VERB_DELETE && run[0]->verb != VERB_STATEMENT && run[0]->binding->upsert);
    bool guards =
        !link->driver->undoes_statements || !is_one_statement || !work->wave->is_transactional;
    if (!link_run(link, err, "SAVEPOINT tailrace"))
        return false;
    bool ok = sift(work, run, count, guards, err);
    if (!ok && !guards && link->has_left_rows) {
        work->segment->rejections = earlier;
        ok = link_run(link, err, "ROLLBACK TO SAVEPOINT tailrace") &&
             sift(work, run, count, true, err);
    }
    return ok && link_run(link, err, "RELEASE SAVEPOINT tailrace");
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

/* Fills the run from *next on, and gives its length. */
static size_t gather(struct application *work, const struct entry **next)
{
    size_t count = 0, bytes = 0;
    for (; *next; *next = (*next)->next) {
        const struct entry *entry = *next;
        if (entry->verb == VERB_NONE)
            continue;
        bytes +=
            entry->text.length + (entry->selector ? strlen(entry->selector) : 0) + strlen(",()");
        if (count && (count == work->most_rows || bytes > work->most_bytes ||
                      !goes_with(work->run[0], entry)))
            break;
        work->run[count++] = entry;
    }
    return count;
}

static bool send_entries(struct application *work, const struct entries *entries, struct error *err)
{
    const struct entry *next = entries->first;
    for (size_t count; (count = gather(work, &next));)
        if (!(work->care == CARE_EXACTLY ? send_exactly : send_run)(work, work->run, count, err))
            return false;
    return true;
}

static bool send_wave(struct application *work, struct error *err)
{
    const struct wave *wave = work->wave;
    const struct driver *driver = work->link->driver;
    if (!driver->relax(work->link, wave->has_foreign_keys, err))
        return error_wrap(err, "%s", wave->target->label);
    if (send_entries(work, &wave->removals, err) && send_entries(work, &wave->rows, err))
        return true;
    driver->advise(work->link, wave->target->db, wave->target->name, err);
    return err->kind != ERROR_CANCELLED && error_wrap(err, "writing %s", wave->target->label);
}

/* Asks the catalog about each table of a transaction, unless the link has asked too often of late:
 * it earns ten questions a second, and can save up twenty. The tables that it leaves out are
 * inspected with a later transaction, or once the job is idle. */
static bool inspect_tables(struct segment *segment, struct link *link, struct error *err)
{
    enum { COST_MS = 100, MOST_SAVED_MS = 2000 };
    int64_t now_ms = clock_steady_ms();
    if (link->inspections_paid_ms < now_ms - MOST_SAVED_MS)
        link->inspections_paid_ms = now_ms - MOST_SAVED_MS;
    bool may_ask = link->inspections_paid_ms < now_ms, ok = true;
    struct map asked = {0};
    for (const struct wave *wave = segment->first; ok && wave; wave = wave->next) {
        wave->target->is_inspection_overdue = !may_ask;
        if (!may_ask || map_put(&asked, wave->target->id, wave->target))
            continue;
        link->inspections_paid_ms += COST_MS;
        ok = inspect_again(link, wave->target, wave->triggers_hash, err);
    }
    map_free(&asked, NULL);
    return ok;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

bool segment_apply(struct segment *segment, struct link *link, const struct job *job,
                   enum care care, struct error *err)
{
    size_t most_rows = smaller((size_t)job->sink.batch_rows, 2 * segment->rows + 1);
    struct application work = {
        .segment = segment,
        .link = link,
        .care = care,
        .most_rows = most_rows,
        .most_bytes =
            smaller(smaller((size_t)job->sink.batch_bytes, STATEMENT_BYTES), link->most_bytes / 2),
        .run = memory_resize(NULL, most_rows, sizeof(struct entry *)),
        .cells = memory_resize(NULL, most_rows, sizeof *work.cells)};
    bool ok = job_has_queries(job) || inspect_tables(segment, link, err);
    segment->rejections = NULL;
    for (work.wave = segment->first; ok && work.wave; work.wave = work.wave->next)
        ok = send_wave(&work, err);
    if (!segment->rejections)
        link->usual_gap = 0;
    free(work.run);
    free(work.cells);
    buffer_free(&work.sql);
    buffer_clear(&link->sql);
    return ok;
}
