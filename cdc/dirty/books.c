#include "cdc/dirty/books.h"

#include "common/base/number.h"
#include "common/model/records.h"

static void drop_budgets(struct books *books)
{
    MAP_EACH(entry, &books->accounts) {
        struct account *account = entry->value;
        if (account->budget && account->budget != &books->common) {
            free(account->budget->ordinals);
            free(account->budget);
        }
        account->budget = NULL;
    }
    free(books->common.ordinals);
}

void books_free(struct books *books)
{
    drop_budgets(books);
    map_free(&books->accounts, account_free);
    map_free(&books->changed, NULL);
    free(books->journal.postings);
}

static struct account *with_budget(struct books *books, struct account *account)
{
    if (account->budget)
        return account;
    const struct error_limit *settings = &books->job->error_limit;
    const struct limit *limit = limit_of(settings, account->db, account->name, books->fold_case);
    struct budget *budget = account->budget = &books->common;
    if (limit != &settings->common) {
        budget = account->budget = memory_zeroed(1, sizeof *budget);
        *budget = (struct budget){
            .settings = settings, .limit = limit, .db = account->db, .table = account->name};
    }
    budget->read += counts_read(&account->counts) - account->counts.held;
    budget->copied += account->copied;
    budget->followed += account->followed;
    budget->charged += counts_dirty(&account->counts);
    budget->copied_charged += account->copied_dirty;
    return account;
}

static bool review_record(void *context, const struct dirty *dirty, struct error *err)
{
    (void)err;
    struct books *books = context;
    struct budget *budget =
        with_budget(books, account_of(&books->accounts, dirty->db, dirty->table))->budget;
    books->stored_bytes += (uint64_t)dirty->bytes;
    if (dirty->fate == FATE_REPLAYING) {
        books->replaying += !find_by_name(books->frozen, dirty->db, dirty->table);
        budget->replaying++;
        budget->charged -= budget->charged > 0;
        budget->copied_charged -= dirty->is_copied && budget->copied_charged;
    } else if (dirty->fate == FATE_OUTSTANDING && dirty->ordinal) {
        budget_add_ordinal(budget, (uint64_t)dirty->ordinal, &books->journal);
    }
    return true;
}

static int compare_ordinals(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

bool books_review(struct books *books, struct quarantine *quarantine, struct error *err)
{
    const struct error_limit *settings = &books->job->error_limit;
    drop_budgets(books);
    books->common = (struct budget){.settings = settings, .limit = &settings->common};
    books->stored_bytes = books->replaying = 0;
    MAP_EACH(entry, &books->accounts)
        with_budget(books, entry->value);
    bool ok = quarantine_each(quarantine, &(struct sieve){.fates = FATES_LISTED}, false,
                              review_record, books, err);
    books->journal.count = 0;
    /* One that has failed its replay keeps its place under a later id. */
    for (size_t i = 0; i <= books->accounts.count; i++) {
        struct budget *budget =
            i ? ((struct account *)books->accounts.entries[i - 1].value)->budget : &books->common;
        if (budget->end && (!i || budget != &books->common))
            qsort(budget->ordinals, budget->end, sizeof *budget->ordinals, compare_ordinals);
    }
    return ok;
}

static struct account *open_account(struct books *books, const struct table *table)
{
    struct account *account = map_get(&books->changed, table->id);
    if (!account)
        map_put(&books->changed, table->id,
                account = account_of(&books->accounts, table->db, table->name));
    return with_budget(books, account);
}

/* So many changes of the source, all with one table and one outcome. */
struct entry {
    struct account *account;
    const struct change *source;
    const struct change *routed; /* NULL if they are filtered */
    struct flaw *flaw;
    size_t count;
};

static void add(struct books *books, uint64_t *own, uint64_t *total, int64_t amount)
{
    journal_add(&books->journal, own, amount);
    journal_add(&books->journal, total, amount);
}

static bool enter_outcome(struct books *books, const struct entry *entry, struct error *err)
{
    struct account *account = entry->account;
    struct counts *counts = &books->counts;
    const struct flaw *flaw = entry->flaw;
    if (!entry->routed)
        add(books, &account->counts.filtered, &counts->filtered, (int64_t)entry->count);
    else if (!flaw)
        add(books, counts_of_op(&account->counts, entry->routed->op),
            counts_of_op(counts, entry->routed->op), (int64_t)entry->count);
    if (!flaw)
        return true;
    add(books, &account->counts.dirty[flaw->stage], &counts->dirty[flaw->stage], 1);
    journal_add(&books->journal, &account->copied_dirty, flaw->record->is_copied);
    journal_add(&books->journal, &books->stored_bytes, flaw->record->bytes);
    uint64_t most = (uint64_t)books->job->error_limit.store_bytes;
    return books->stored_bytes <= most || entry->source->origin->replayed ||
           error_set(err, ERROR_LIMIT,
                     "the dirty records would take %s bytes, and errorLimit.storeBytes is %s",
                     group_digits(books->stored_bytes).text, group_digits(most).text);
}

/* A replayed change takes the place of its record, and is judged once the replay has ended. */
static void take_back(struct books *books, struct account *account, const struct replayed *replayed)
{
    if (!replayed || replayed->is_moot)
        return;
    add(books, &account->counts.dirty[replayed->stage], &books->counts.dirty[replayed->stage], -1);
    journal_add(&books->journal, &account->copied_dirty, -(int64_t)replayed->is_copied);
}

bool books_blame(const struct books *books, const struct account *account,
                 const struct budget *budget)
{
    return account->budget == budget && counts_dirty(&account->counts) &&
           !map_get(books->frozen, account->id);
}

/* Where a breach freezes the tables at fault, it no longer counts once they all are. */
static bool excuse(struct books *books, const struct budget *budget)
{
    books->breached = budget;
    MAP_EACH(entry, &books->accounts)
        if (books_blame(books, entry->value, budget))
            return false;
    return books->job->error_limit.action == BREACH_FREEZE;
}

static bool enter_followed(struct books *books, struct entry *entry, struct error *err)
{
    struct budget *budget = entry->account->budget;
    uint64_t window = (uint64_t)books->job->error_limit.window, before = budget->followed;
    add(books, &entry->account->followed, &budget->followed, (int64_t)entry->count);
    if (entry->flaw) {
        entry->flaw->record->ordinal = (int64_t)budget->followed;
        budget_add_ordinal(budget, budget->followed, &books->journal);
        return budget_check_window(budget, budget->followed, &books->journal, err);
    }
    /* A clean record matters only if it is the one that fills the first window. */
    if (before >= window || budget->followed < window ||
        budget_check_window(budget, window, &books->journal, err) || excuse(books, budget))
        return true;
    entry->source += window - before - 1;
    return false;
}

static bool is_counted(const struct books *books, const struct change *change)
{
    return change->op != OP_SCHEMA || books->job->sink.schema_changes;
}

/* Gives how many changes from there on it has entered. */
static size_t enter_held(struct books *books, struct account *account, const struct lot *lot,
                         size_t at)
{
    const struct change *first = &lot->batch->changes[at];
    size_t count = 1;
    while (at + count < lot->batch->count && first[count].table == first->table &&
           change_is_row(first))
        count++;
    if (is_counted(books, first))
        add(books, &account->counts.held, &books->counts.held, (int64_t)count);
    return count;
}

/* Netting can make two changes of one, and the second counts as newly read. */
static void release(struct books *books, struct account *account, uint64_t count)
{
    add(books, &account->counts.held, &books->counts.held,
        -(int64_t)(count < account->counts.held ? count : account->counts.held));
}

/* After a failure, the entry's source is the change at fault. */
static bool enter(struct books *books, struct entry *entry, struct error *err)
{
    const struct change *source = entry->source;
    struct account *account = entry->account;
    struct budget *budget = account->budget;
    if (!is_counted(books, source))
        return true;
    if (!enter_outcome(books, entry, err))
        return false;
    if (source->origin->replayed)
        return true;
    journal_add(&books->journal, &budget->read, (int64_t)entry->count);
    if (source->op == OP_READ)
        add(books, &account->copied, &budget->copied, (int64_t)entry->count);
    if (entry->flaw) {
        journal_add(&books->journal, &budget->charged, 1);
        journal_add(&books->journal, &budget->copied_charged, source->op == OP_READ);
        if (!budget_check_room(budget, err))
            return false;
    }
    return source->op == OP_READ || !change_is_row(source) || enter_followed(books, entry, err);
}

/* How many changes from there on each gave one sound change, alike in table and operation. */
static size_t count_alike(const struct lot *lot, size_t source, size_t item)
{
    const struct change *sources = lot->batch->changes + source, *routed = lot->changes + item;
    size_t count = 1, most = lot->count - item;
    if (lot_flaw(lot, item) || sources->origin->replayed)
        return 1;
    while (count < most &&
           (!lot->tags ||
            (lot->tags[item + count].source == source + count && !lot->tags[item + count].flaw)) &&
           sources[count].table == sources->table && routed[count].op == routed->op &&
           (sources[count].op == OP_READ) == (sources->op == OP_READ))
        count++;
    return count;
}

static bool comes_from(const struct lot *lot, size_t item, size_t source)
{
    return item < lot->count && (!lot->tags || lot->tags[item].source == source);
}

bool books_enter(struct books *books, const struct lot *lot, size_t *source,
                 const struct flaw **flaw, struct error *err)
{
    const struct change *sources = lot->batch->changes;
    const struct table *table = NULL;
    struct account *account = NULL;
    for (size_t at = 0, item = 0; at < lot->batch->count;) {
        if (!account || sources[at].table != table)
            account = open_account(books, table = sources[at].table);
        if (lot_holds(lot, at)) {
            at += enter_held(books, account, lot, at);
            continue;
        }
        struct entry entry = {account, &sources[at], .count = 1};
        if (comes_from(lot, item, at)) {
            entry = (struct entry){account, &sources[at], &lot->changes[item], lot_flaw(lot, item),
                                   count_alike(lot, at, item)};
            item += entry.count;
        }
        if (!enter(books, &entry, err)) {
            *source = (size_t)(entry.source - sources);
            *flaw = entry.flaw;
            return false;
        }
        at += entry.count - 1;
        bool is_split = lot->tags && comes_from(lot, item, at); /* so its other half is to come */
        if (lot->batch->is_released && is_counted(books, &sources[at]))
            release(books, account, entry.count - is_split);
        if (!is_split)
            take_back(books, account, sources[at++].origin->replayed);
    }
    return true;
}

void books_undo(struct books *books)
{
    journal_undo(&books->journal);
}

void books_confirm(struct books *books)
{
    books->journal.count = 0;
}

void books_write_off(struct books *books, const struct dirty *dirty, bool discards)
{
    struct account *account = account_of(&books->accounts, dirty->db, dirty->table);
    struct counts *counts = &books->counts;
    if (!account->counts.dirty[dirty->stage])
        return;
    map_put(&books->changed, account->id, account);
    add(books, &account->counts.dirty[dirty->stage], &counts->dirty[dirty->stage], -1);
    add(books, discards ? &account->counts.discarded : &account->counts.filtered,
        discards ? &counts->discarded : &counts->filtered, 1);
    account->copied_dirty -= dirty->is_copied && account->copied_dirty;
    books_confirm(books);
}

void books_write_off_held(struct books *books, const struct table *table, bool discards)
{
    struct account *account = open_account(books, table);
    struct counts *counts = &books->counts;
    add(books, discards ? &account->counts.discarded : &account->counts.filtered,
        discards ? &counts->discarded : &counts->filtered, (int64_t)account->counts.held);
    account->budget->read += account->counts.held;
    release(books, account, account->counts.held);
    books_confirm(books);
}

static bool check_budget(struct books *books, const struct budget *budget, enum activity activity,
                         struct error *err)
{
    return (budget_check_count(budget, err) &&
            (activity < ACTIVITY_STREAMING || budget_check_snapshot(budget, err)) &&
            (activity < ACTIVITY_FINISHED || budget_check_job(budget, err))) ||
           excuse(books, budget);
}

bool books_check(struct books *books, enum activity activity, struct error *err)
{
    MAP_EACH(entry, &books->accounts) {
        const struct budget *budget = ((const struct account *)entry->value)->budget;
        if (budget && budget != &books->common && !check_budget(books, budget, activity, err))
            return false;
    }
    return check_budget(books, &books->common, activity, err);
}

void books_save(struct books *books, struct state *state)
{
    struct buffer key = {0};
    MAP_EACH(entry, &books->changed) {
        struct account *account = with_budget(books, entry->value);
        budget_compact(account->budget);
        key.length = 0;
        buffer_printf(&key, RECORD_ACCOUNT "%s", entry->key);
        state_put_json(state, buffer_text(&key), account_to_json(account));
    }
    map_free(&books->changed, NULL);
    buffer_free(&key);
}
