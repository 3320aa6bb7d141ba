#include "cdc/dirty/budget.h"

#include <assert.h>

#include "common/base/buffer.h"
#include "common/base/number.h"
#include "common/config/scalars.h"

void budget_add_ordinal(struct budget *budget, uint64_t ordinal, struct journal *journal)
{
    if (budget->limit->share == NO_LIMIT || ordinal > budget->tailed ||
        ordinal + (uint64_t)budget->settings->window <= budget->tailed)
        return;
    if (budget->end == budget->capacity) {
        budget->capacity = 2 * budget->capacity + 16;
        budget->ordinals = memory_resize(budget->ordinals, budget->capacity, sizeof ordinal);
    }
    budget->ordinals[budget->end] = ordinal;
    journal_add(journal, &budget->end, 1);
}

void budget_compact(struct budget *budget)
{
    assert(budget->first <= budget->end);
    if (budget->first <= budget->end / 2)
        return;
    budget->end -= budget->first;
    memmove(budget->ordinals, budget->ordinals + budget->first,
            budget->end * sizeof *budget->ordinals);
    budget->first = 0;
}

/* Appends the setting that is exceeded to the error's message. Returns false. */
static bool name_exceeded_limit(const struct budget *budget, bool is_share, struct error *err)
{
    const struct limit *limit = budget->limit;
    struct buffer text = {0};
    if (budget->db)
        buffer_printf(&text, "in %s.%s, %s, and errorLimit.tables[%td]", budget->db, budget->table,
                      err->message, limit - budget->settings->own.items);
    else
        buffer_printf(&text, "%s, and errorLimit", err->message);
    if (is_share)
        buffer_printf(&text, ".percentage is %.12g", (double)limit->share / (double)FRACTION_WHOLE);
    else
        buffer_printf(&text, ".record is %s", group_digits((uint64_t)limit->record).text);
    error_set(err, ERROR_LIMIT, "%s", buffer_text(&text));
    buffer_free(&text);
    return false;
}

bool budget_check_count(const struct budget *budget, struct error *err)
{
    if (budget->limit->record == NO_LIMIT || budget->outstanding <= (uint64_t)budget->limit->record)
        return true;
    error_set(err, ERROR_LIMIT, "%s record%s dirty", group_digits(budget->outstanding).text,
              budget->outstanding == 1 ? " is" : "s are");
    return name_exceeded_limit(budget, false, err);
}

bool budget_check_room(const struct budget *budget, struct error *err)
{
    uint64_t most = (uint64_t)budget->limit->record;
    if (!budget->replaying || budget->limit->record == NO_LIMIT)
        return budget_check_count(budget, err);
    if (budget->outstanding <= most && budget->outstanding + budget->replaying <= 2 * most)
        return true;
    error_set(err, ERROR_LIMIT,
              "%s are dirty beside the %s whose replay has to wait for the binlog",
              group_digits(budget->outstanding).text, group_digits(budget->replaying).text);
    return name_exceeded_limit(budget, false, err);
}

static bool check_share(const struct budget *budget, uint64_t dirty, uint64_t read,
                        const char *whose, struct error *err)
{
    __extension__ typedef unsigned __int128 wide;
    if (budget->limit->share == NO_LIMIT ||
        (wide)dirty * FRACTION_WHOLE <= (wide)read * (uint64_t)budget->limit->share)
        return true;
    error_set(err, ERROR_LIMIT, "%s of the %s %s records %s dirty", group_digits(dirty).text, whose,
              group_digits(read).text, dirty == 1 ? "is" : "are");
    return name_exceeded_limit(budget, true, err);
}

bool budget_check_window(struct budget *budget, uint64_t tailed, struct journal *journal,
                         struct error *err)
{
    uint64_t window = (uint64_t)budget->settings->window, first = budget->first;
    if (tailed < window)
        return true;
    while (first < budget->end && budget->ordinals[first] <= tailed - window)
        first++;
    journal_add(journal, &budget->first, (int64_t)(first - budget->first));
    return check_share(budget, budget->end - first, window, "last", err);
}

bool budget_check_snapshot(const struct budget *budget, struct error *err)
{
    return check_share(budget, budget->copied_outstanding, budget->copied, "snapshot's", err);
}

bool budget_check_job(const struct budget *budget, struct error *err)
{
    return check_share(budget, budget->outstanding, budget->read, "job's", err);
}
