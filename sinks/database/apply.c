#include "sinks/database/apply.h"

#include "cdc/base/text.h"

/* Longer lists make MySQL's optimiser give up on the index. */
enum { STATEMENT_BYTES = 1 << 20, MOST_SELECTORS = 500 };

struct application {
    struct link *link;
    enum care care;
    size_t most_rows, most_bytes;
    const struct wave *wave;
    const struct entry **run; /* that one statement can take */
    struct cell *cells;
    struct buffer sql;
};

static bool send_removal(struct application *work, const struct entry *const *run, size_t count,
                         struct error *err)
{
    const struct binding *binding = run[0]->binding;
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
        if (!link_send(work->link, buffer_text(&work->sql), NULL, err))
            return false;
    }
    return true;
}

static bool send_rows(struct application *work, const struct entry *const *run, size_t count,
                      struct error *err)
{
    const struct binding *binding = run[0]->binding;
    enum verb verb = run[0]->verb;
    bool overwrites =
        verb == VERB_OVERWRITE ||
        (verb == VERB_LOAD && (work->care != CARE_HASTY || binding->target->is_occupied));
    if (overwrites && !binding->upsert && !send_removal(work, run, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        work->cells[i] = run[i]->text;
    struct insertion insertion = {binding->into, overwrites ? binding->upsert : NULL, work->cells,
                                  count, run[0]->is_lenient};
    if (work->link->driver->insert(work->link, &insertion, err))
        return true;
    if (verb == VERB_LOAD && work->link->fault == FAULT_DUPLICATE)
        binding->target->is_occupied = true;
    return false;
}

static bool send_run(struct application *work, const struct entry *const *run, size_t count,
                     struct error *err)
{
    if (run[0]->verb == VERB_STATEMENT)
        return link_send(work->link, run[0]->text.text, NULL, err);
    return (run[0]->verb == VERB_DELETE ? send_removal : send_rows)(work, run, count, err);
}

static bool is_rejection(const struct link *link)
{
    return link->fault == FAULT_ROW || link->fault == FAULT_DUPLICATE;
}

// NOLINTNEXTLINE(misc-no-recursion): each level halves the run
static bool send_exactly(struct application *work, const struct entry *const *run, size_t count,
                         struct error *err)
{
    struct link *link = work->link;
    if (!link_run(link, err, "SAVEPOINT tailrace"))
        return false;
    if (send_run(work, run, count, err))
        return link_run(link, err, "RELEASE SAVEPOINT tailrace");
    if (!is_rejection(link) || count == 1) {
        if (is_rejection(link) && run[0]->name)
            refuse_row(work->wave->target->label, run[0]->name, err);
        err->is_placed = is_rejection(link) && run[0]->name;
        return false;
    }
    return link_run(link, err, "ROLLBACK TO SAVEPOINT tailrace") &&
           link_run(link, err, "RELEASE SAVEPOINT tailrace") &&
           send_exactly(work, run, count / 2, err) &&
           send_exactly(work, run + count / 2, count - count / 2, err);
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
    return !err->is_placed && err->kind != ERROR_CANCELLED &&
           error_wrap(err, "writing %s", wave->target->label);
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

bool segment_apply(const struct segment *segment, struct link *link, const struct job *job,
                   enum care care, struct error *err)
{
    size_t most_rows = smaller((size_t)job->sink.batch_rows, 2 * segment->rows + 1);
    struct application work = {
        .link = link,
        .care = care,
        .most_rows = most_rows,
        .most_bytes =
            smaller(smaller((size_t)job->sink.batch_bytes, STATEMENT_BYTES), link->most_bytes / 2),
        .run = memory_resize(NULL, most_rows, sizeof(struct entry *)),
        .cells = memory_resize(NULL, most_rows, sizeof *work.cells)};
    bool ok = true;
    for (work.wave = segment->first; ok && work.wave; work.wave = work.wave->next)
        ok = send_wave(&work, err);
    free(work.run);
    free(work.cells);
    buffer_free(&work.sql);
    buffer_clear(&link->sql);
    return ok;
}
