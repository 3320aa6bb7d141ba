#include "cdc/monitor/balance.h"

#include "cdc/dirty/account.h"
#include "common/base/number.h"

static bool is_notable(const struct counts *counts)
{
    return counts_dirty(counts) || counts->discarded || counts->held;
}

static void add_line(struct strings *lines, const struct counts *counts, const char *whose)
{
    struct buffer line = {0};
    buffer_printf(&line, "%s: %s read = %s written + %s filtered", whose,
                  group_digits(counts_read(counts)).text, group_digits(counts_written(counts)).text,
                  group_digits(counts->filtered).text);
    if (counts->held)
        buffer_printf(&line, " + %s held", group_digits(counts->held).text);
    buffer_printf(&line, " + %s discarded + %s dirty", group_digits(counts->discarded).text,
                  group_digits(counts_dirty(counts)).text);
    for (int stage = 0; counts_dirty(counts) && stage < ROW_ERROR_STAGES; stage++)
        buffer_printf(&line, "%s%s %s%s", stage ? ", " : " (", ROW_ERROR_STAGE_NAMES[stage],
                      group_digits(counts->dirty[stage]).text,
                      stage + 1 == ROW_ERROR_STAGES ? ")" : "");
    strings_add(lines, line.data, line.length);
    buffer_free(&line);
}

void balance_describe(const struct map *accounts, struct strings *lines)
{
    struct counts all = {0}, others = {0};
    MAP_EACH(entry, accounts) {
        const struct account *account = entry->value;
        char *label = account_label(account);
        counts_add(&all, &account->counts);
        if (is_notable(&account->counts))
            add_line(lines, &account->counts, label);
        else
            counts_add(&others, &account->counts);
        free(label);
    }
    if (is_notable(&all) && counts_read(&others))
        add_line(lines, &others, "other tables");
    if (is_notable(&all))
        add_line(lines, &all, "in all");
}
