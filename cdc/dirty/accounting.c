#include "cdc/dirty/accounting.h"

#include "common/base/number.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/model/row_count.h"

void accounting_init(struct accounting *accounting, const struct job *job, bool fold_case,
                     const struct map *frozen, struct counts counts)
{
    *accounting = (struct accounting){job, fold_case, frozen, .counts = counts};
}

/* The accounts of so many of the latest dropped tables are kept, so that one which is made again
 * soon keeps its counts. */
enum { MOST_KEPT_DROPS = 20 };

static void drop_budget(struct accounting *accounting, struct account *account)
{
    if (account->budget && account->budget != &accounting->common) {
        free(account->budget->ordinals);
        free(account->budget);
    }
    account->budget = NULL;
}

static void drop_budgets(struct accounting *accounting)
{
    MAP_EACH(entry, &accounting->accounts)
        drop_budget(accounting, entry->value);
    free(accounting->common.ordinals);
}

void accounting_free(struct accounting *accounting)
{
    drop_budgets(accounting);
    map_free(&accounting->accounts, account_free);
    map_free(&accounting->changed, NULL);
    map_free(&accounting->gone, free);
    free(accounting->journal.postings);
}

static struct account *with_budget(struct accounting *accounting, struct account *account)
{
    if (account->budget)
        return account;
    const struct error_limit *settings = &accounting->job->error_limit;
    const struct limit *limit =
        account->dropped_tables
            ? &settings->common
            : limit_of(settings, account->db, account->name, accounting->fold_case);
    struct budget *budget = account->budget = &accounting->common;
    if (limit != &settings->common) {
        budget = account->budget = memory_zeroed(1, sizeof *budget);
        *budget = (struct budget){
            .settings = settings, .limit = limit, .db = account->db, .table = account->name};
    }
    budget->read += counts_read(&account->counts) - account->counts.held - account->read_apart;
    budget->copied += account->copied;
    budget->tailed += account->tailed;
    budget->outstanding += counts_dirty(&account->counts);
    budget->copied_outstanding += account->copied_dirty;
    return account;
}

static bool review_record(void *context, const struct dirty *dirty, struct error *err)
{
    (void)err;
    struct accounting *accounting = context;
    struct budget *budget =
        with_budget(accounting, account_of(&accounting->accounts, dirty->db, dirty->table))->budget;
    accounting->stored_bytes += (uint64_t)dirty->bytes;
    if (dirty->status == DIRTY_REPLAYING) {
        accounting->replaying += !find_by_name(accounting->frozen, dirty->db, dirty->table);
        budget->replaying++;
        budget->outstanding -= budget->outstanding > 0;
        budget->copied_outstanding -= dirty->is_copied && budget->copied_outstanding;
    } else if (dirty->status == DIRTY_OUTSTANDING && dirty->ordinal) {
        budget_add_ordinal(budget, (uint64_t)dirty->ordinal, &accounting->journal);
    }
    return true;
}

static int compare_ordinals(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

bool accounting_review(struct accounting *accounting, struct dirty_store *dirty_store,
                       struct error *err)
{
    const struct error_limit *settings = &accounting->job->error_limit;
    drop_budgets(accounting);
    accounting->common = (struct budget){.settings = settings, .limit = &settings->common};
    accounting->stored_bytes = accounting->replaying = 0;
    MAP_EACH(entry, &accounting->accounts)
        with_budget(accounting, entry->value);
    bool ok = dirty_store_each(dirty_store, &(struct dirty_filter){.statuses = DIRTY_LISTED_SET},
                               false, review_record, accounting, err);
    accounting->journal.count = 0;
    /* A record that has failed its replay keeps its ordinal under a later id, so the store's order
     * is not the window's. */
    for (size_t i = 0; i <= accounting->accounts.count; i++) {
        struct budget *budget =
            i ? ((struct account *)accounting->accounts.entries[i - 1].value)->budget
              : &accounting->common;
        if (budget->end && (!i || budget != &accounting->common))
            qsort(budget->ordinals, budget->end, sizeof *budget->ordinals, compare_ordinals);
    }
    return ok;
}

static struct account *open_account(struct accounting *accounting, const struct table *table)
{
    struct account *account = map_get(&accounting->changed, table->id);
    if (!account)
        map_put(&accounting->changed, table->id,
                account = account_of(&accounting->accounts, table->db, table->name));
    return with_budget(accounting, account);
}

/* A run of the source's changes that have the same table and the same outcome. */
struct entry {
    struct account *account;
    const struct change *source;
    const struct change *output; /* NULL if they are filtered */
    struct row_error *row_error;
    size_t count;
};

static void add(struct accounting *accounting, uint64_t *own, uint64_t *total, int64_t amount)
{
    journal_add(&accounting->journal, own, amount);
    journal_add(&accounting->journal, total, amount);
}

static bool enter_outcome(struct accounting *accounting, const struct entry *entry,
                          struct error *err)
{
    struct account *account = entry->account;
    struct counts *counts = &accounting->counts;
    const struct row_error *row_error = entry->row_error;
    if (!entry->output)
        add(accounting, &account->counts.filtered, &counts->filtered, (int64_t)entry->count);
    else if (!row_error)
        add(accounting, counts_of_op(&account->counts, entry->output->op),
            counts_of_op(counts, entry->output->op), (int64_t)entry->count);
    if (!row_error)
        return true;
    add(accounting, &account->counts.dirty[row_error->stage], &counts->dirty[row_error->stage], 1);
    journal_add(&accounting->journal, &account->copied_dirty, row_error->record->is_copied);
    journal_add(&accounting->journal, &accounting->stored_bytes, row_error->record->bytes);
    uint64_t most = (uint64_t)accounting->job->error_limit.store_bytes;
    return accounting->stored_bytes <= most || entry->source->origin->replayed ||
           error_set(err, ERROR_LIMIT,
                     "the dirty records would take %s bytes, and errorLimit.storeBytes is %s",
                     group_digits(accounting->stored_bytes).text, group_digits(most).text);
}

/* A replayed change replaces its dirty record in the counts. The limits are checked only once the
 * replay has ended. */
static void uncount_replayed(struct accounting *accounting, struct account *account,
                             const struct replayed *replayed)
{
    if (!replayed || replayed->is_obsolete)
        return;
    add(accounting, &account->counts.dirty[replayed->stage],
        &accounting->counts.dirty[replayed->stage], -1);
    journal_add(&accounting->journal, &account->copied_dirty, -(int64_t)replayed->is_copied);
}

bool accounting_is_at_fault(const struct accounting *accounting, const struct account *account,
                            const struct budget *budget)
{
    return account->budget == budget && counts_dirty(&account->counts) &&
           !map_get(accounting->frozen, account->id);
}

/* With errorLimit.action "freeze", an exceeded limit is ignored once all tables at fault are
 * frozen. */
static bool is_settled_by_freeze(struct accounting *accounting, const struct budget *budget)
{
    accounting->breached = budget;
    MAP_EACH(entry, &accounting->accounts)
        if (accounting_is_at_fault(accounting, entry->value, budget))
            return false;
    return accounting->job->error_limit.action == BREACH_FREEZE;
}

static bool enter_tailed(struct accounting *accounting, struct entry *entry, struct error *err)
{
    struct budget *budget = entry->account->budget;
    uint64_t window = (uint64_t)accounting->job->error_limit.window, before = budget->tailed;
    add(accounting, &entry->account->tailed, &budget->tailed, (int64_t)entry->count);
    if (entry->row_error) {
        entry->row_error->record->ordinal = (int64_t)budget->tailed;
        budget_add_ordinal(budget, budget->tailed, &accounting->journal);
        return budget_check_window(budget, budget->tailed, &accounting->journal, err);
    }
    /* A clean record matters only if it is the one that fills the first window. */
    if (before >= window || budget->tailed < window ||
        budget_check_window(budget, window, &accounting->journal, err) ||
        is_settled_by_freeze(accounting, budget))
        return true;
    entry->source += window - before - 1;
    return false;
}

static bool is_counted(const struct accounting *accounting, const struct change *change)
{
    return change->op != OP_SCHEMA || accounting->job->sink.schema_changes;
}

/* Counts the run of one table's held changes that starts at `at`, and gives its length. */
static size_t enter_held(struct accounting *accounting, struct account *account,
                         const struct routed_batch *routed, size_t at)
{
    const struct change *first = &routed->batch->changes[at];
    size_t count = 1;
    while (at + count < routed->batch->count && first[count].table == first->table &&
           change_is_row(first))
        count++;
    if (is_counted(accounting, first))
        add(accounting, &account->counts.held, &accounting->counts.held, (int64_t)count);
    return count;
}

/* A thaw with --net can release more changes than were held. The surplus counts as newly read. */
static void release(struct accounting *accounting, struct account *account, uint64_t count)
{
    add(accounting, &account->counts.held, &accounting->counts.held,
        -(int64_t)(count < account->counts.held ? count : account->counts.held));
}

/* After a failure, the entry's source is the change at fault. */
static bool enter(struct accounting *accounting, struct entry *entry, struct error *err)
{
    const struct change *source = entry->source;
    struct account *account = entry->account;
    struct budget *budget = account->budget;
    if (!is_counted(accounting, source))
        return true;
    if (!enter_outcome(accounting, entry, err))
        return false;
    if (source->origin->replayed)
        return true;
    journal_add(&accounting->journal, &budget->read, (int64_t)entry->count);
    if (source->op == OP_READ)
        add(accounting, &account->copied, &budget->copied, (int64_t)entry->count);
    if (entry->row_error) {
        journal_add(&accounting->journal, &budget->outstanding, 1);
        journal_add(&accounting->journal, &budget->copied_outstanding, source->op == OP_READ);
        if (!budget_check_room(budget, err))
            return false;
    }
    return source->op == OP_READ || !change_is_row(source) || enter_tailed(accounting, entry, err);
}

/* Gives the length of the run of source changes that each gave one clean output, with the same
 * table and operation. Such a run is counted at once. */
static size_t count_alike(const struct routed_batch *routed, size_t source, size_t item)
{
    const struct change *sources = routed->batch->changes + source,
                        *output = routed->changes + item;
    size_t count = 1, most = routed->count - item;
    if (routed_batch_row_error(routed, item) || sources->origin->replayed)
        return 1;
    while (count < most &&
           (!routed->tags || (routed->tags[item + count].source == source + count &&
                              !routed->tags[item + count].row_error)) &&
           sources[count].table == sources->table && output[count].op == output->op &&
           (sources[count].op == OP_READ) == (sources->op == OP_READ))
        count++;
    return count;
}

static bool comes_from(const struct routed_batch *routed, size_t item, size_t source)
{
    return item < routed->count && (!routed->tags || routed->tags[item].source == source);
}

bool accounting_enter(struct accounting *accounting, const struct routed_batch *routed,
                      size_t *source, const struct row_error **row_error, struct error *err)
{
    const struct change *sources = routed->batch->changes;
    const struct table *table = NULL;
    struct account *account = NULL;
    for (size_t at = 0, item = 0; at < routed->batch->count;) {
        if (!account || sources[at].table != table)
            account = open_account(accounting, table = sources[at].table);
        if (routed_batch_holds(routed, at)) {
            at += enter_held(accounting, account, routed, at);
            continue;
        }
        struct entry entry = {account, &sources[at], .count = 1};
        if (comes_from(routed, item, at)) {
            entry =
                (struct entry){account, &sources[at], &routed->changes[item],
                               routed_batch_row_error(routed, item), count_alike(routed, at, item)};
            item += entry.count;
        }
        if (!enter(accounting, &entry, err)) {
            *source = (size_t)(entry.source - sources);
            *row_error = entry.row_error;
            return false;
        }
        at += entry.count - 1;
        bool is_split =
            routed->tags && comes_from(routed, item, at); /* an insert follows this delete */
        if (routed->batch->is_released && is_counted(accounting, &sources[at]))
            release(accounting, account, entry.count - is_split);
        if (!is_split)
            uncount_replayed(accounting, account, sources[at++].origin->replayed);
    }
    return true;
}

void accounting_undo(struct accounting *accounting)
{
    journal_undo(&accounting->journal);
}

void accounting_confirm(struct accounting *accounting)
{
    accounting->journal.count = 0;
}

void accounting_add_nets(struct accounting *accounting, const struct batch *batch)
{
    const struct change *changes = batch->changes;
    /* Held and replayed changes were counted when the source first sent them. */
    for (size_t at = 0, end = 0; !batch->is_released && at < batch->count; at = end) {
        while (end < batch->count && changes[end].origin == changes[at].origin &&
               changes[end].table == changes[at].table)
            end++;
        uint64_t net = changes[at].origin->replayed ? 0 : changes_net(changes + at, end - at);
        if (net)
            open_account(accounting, changes[at].table)->net += net;
    }
}

void accounting_note_table(struct accounting *accounting, const char *id, bool is_gone)
{
    free(map_remove(&accounting->gone, id));
    struct account *account = is_gone ? map_get(&accounting->accounts, id) : NULL;
    if (!account)
        return;
    if (account->net)
        map_put(&accounting->changed, id, account);
    account->net = 0;
    /* A snapshot job's accounts last for one load, which begins by removing every table's record.
     */
    if (accounting->job->mode == MODE_SNAPSHOT)
        return;
    uint64_t *number = memory_zeroed(1, sizeof *number);
    *number = ++accounting->drops;
    map_put(&accounting->gone, id, number);
}

void accounting_write_off(struct accounting *accounting, const struct dirty *dirty, bool discards)
{
    struct account *account = account_of(&accounting->accounts, dirty->db, dirty->table);
    struct counts *counts = &accounting->counts;
    if (!account->counts.dirty[dirty->stage])
        return;
    map_put(&accounting->changed, account->id, account);
    add(accounting, &account->counts.dirty[dirty->stage], &counts->dirty[dirty->stage], -1);
    add(accounting, discards ? &account->counts.discarded : &account->counts.filtered,
        discards ? &counts->discarded : &counts->filtered, 1);
    account->copied_dirty -= dirty->is_copied && account->copied_dirty;
    accounting_confirm(accounting);
}

void accounting_write_off_held(struct accounting *accounting, const struct table *table,
                               bool discards)
{
    struct account *account = open_account(accounting, table);
    struct counts *counts = &accounting->counts;
    add(accounting, discards ? &account->counts.discarded : &account->counts.filtered,
        discards ? &counts->discarded : &counts->filtered, (int64_t)account->counts.held);
    account->budget->read += account->counts.held;
    release(accounting, account, account->counts.held);
    accounting_confirm(accounting);
}

static bool check_budget(struct accounting *accounting, const struct budget *budget,
                         enum activity activity, struct error *err)
{
    return (budget_check_count(budget, err) &&
            (activity < ACTIVITY_STREAMING || budget_check_snapshot(budget, err)) &&
            (activity < ACTIVITY_FINISHED || budget_check_job(budget, err))) ||
           is_settled_by_freeze(accounting, budget);
}

bool accounting_check(struct accounting *accounting, enum activity activity, struct error *err)
{
    MAP_EACH(entry, &accounting->accounts) {
        const struct budget *budget = ((const struct account *)entry->value)->budget;
        if (budget && budget != &accounting->common &&
            !check_budget(accounting, budget, activity, err))
            return false;
    }
    return check_budget(accounting, &accounting->common, activity, err);
}

static void put_account(struct state *state, const char *id, const struct account *account)
{
    char *key = string_printf(RECORD_ACCOUNT "%s", id);
    state_put_json(state, key, account ? account_to_json(account) : NULL);
    free(key);
}

/* The job's error limit goes on counting the table's rows if it did before, so its budget is as it
 * was. The total therefore joins that budget before it takes the counts. */
static void fold(struct accounting *accounting, struct account *account, struct state *state)
{
    struct account *total = account_of_dropped(&accounting->accounts);
    total->dropped_tables++;
    with_budget(accounting, total);
    if (with_budget(accounting, account)->budget == &accounting->common) {
        total->copied += account->copied;
        total->tailed += account->tailed;
    } else {
        total->read_apart += counts_read(&account->counts);
    }
    counts_add(&total->counts, &account->counts);
    map_put(&accounting->changed, total->id, total);
    put_account(state, account->id, NULL);
    drop_budget(accounting, account);
    free(map_remove(&accounting->gone, account->id));
    map_remove(&accounting->changed, account->id);
    account_free(map_remove(&accounting->accounts, account->id));
}

/* The journal points into the accounts, so none is freed while it has postings. */
static void fold_dropped(struct accounting *accounting, struct state *state, bool can_lose)
{
    for (size_t i = accounting->gone.count; !accounting->journal.count && i--;) {
        const struct map_entry *entry = &accounting->gone.entries[i];
        struct account *account = map_get(&accounting->accounts, entry->key);
        uint64_t number = *(const uint64_t *)entry->value;
        if (number + MOST_KEPT_DROPS <= accounting->drops &&
            (!can_lose || number <= accounting->saved_drops) && !account->counts.held &&
            !counts_dirty(&account->counts) && !map_get(accounting->frozen, account->id))
            fold(accounting, account, state);
    }
}

void accounting_save(struct accounting *accounting, struct state *state, bool can_lose)
{
    fold_dropped(accounting, state, can_lose);
    accounting->saved_drops = accounting->drops;
    MAP_EACH(entry, &accounting->changed) {
        struct account *account = with_budget(accounting, entry->value);
        budget_compact(account->budget);
        put_account(state, entry->key, account);
    }
    map_free(&accounting->changed, NULL);
}
