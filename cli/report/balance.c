#include "cli/report/balance.h"

#include "cdc/base/buffer.h"
#include "cdc/base/number.h"
#include "cdc/model/table.h"
#include "cdc/quality/account.h"

static bool is_notable(const struct account *account)
{
    return account_dirty(account) || account->discarded || account->held;
}

static void add_account(struct account *sum, const struct account *account)
{
    sum->written += account->written;
    sum->filtered += account->filtered;
    sum->held += account->held;
    sum->discarded += account->discarded;
    for (int stage = 0; stage < FLAW_STAGES; stage++)
        sum->dirty[stage] += account->dirty[stage];
}

static void add_line(struct strings *lines, const struct account *account, const char *whose)
{
    struct buffer line = {0};
    if (whose)
        buffer_add_text(&line, whose);
    else
        buffer_printf(&line, "%s.%s", account->db, account->name);
    buffer_printf(&line, ": %s read = %s written + %s filtered",
                  group_digits(account_read(account)).text, group_digits(account->written).text,
                  group_digits(account->filtered).text);
    if (account->held)
        buffer_printf(&line, " + %s held", group_digits(account->held).text);
    buffer_printf(&line, " + %s discarded + %s dirty", group_digits(account->discarded).text,
                  group_digits(account_dirty(account)).text);
    for (int stage = 0; account_dirty(account) && stage < FLAW_STAGES; stage++)
        buffer_printf(&line, "%s%s %s%s", stage ? ", " : " (", FLAW_STAGE_NAMES[stage],
                      group_digits(account->dirty[stage]).text,
                      stage + 1 == FLAW_STAGES ? ")" : "");
    strings_add(lines, line.data, line.length);
    buffer_free(&line);
}

void balance_describe(const struct map *records, struct strings *lines)
{
    struct map accounts = {0};
    struct account all = {0}, others = {0};
    accounts_load(&accounts, records);
    MAP_EACH(entry, &accounts) {
        add_account(&all, entry->value);
        if (is_notable(entry->value))
            add_line(lines, entry->value, NULL);
        else
            add_account(&others, entry->value);
    }
    if (is_notable(&all) && account_read(&others))
        add_line(lines, &others, "other tables");
    if (is_notable(&all))
        add_line(lines, &all, "in all");
    map_free(&accounts, account_free);
}

void balance_put_tables(const struct map *records, cJSON *json, const char *key)
{
    struct map accounts = {0};
    accounts_load(&accounts, records);
    cJSON *tables = cJSON_AddArrayToObject(json, key);
    MAP_EACH(entry, &accounts) {
        const struct account *account = entry->value;
        cJSON *table = json_append_object(tables);
        char *label = table_label(account->db, account->name);
        json_put_string(table, "table", label);
        free(label);
        json_put_number(table, "read", account_read(account));
        json_put_number(table, "written", account->written);
        json_put_number(table, "filtered", account->filtered);
        json_put_number(table, "held", account->held);
        json_put_number(table, "dirty", account_dirty(account));
        json_put_number(table, "discarded", account->discarded);
        cJSON *stages = cJSON_AddObjectToObject(table, "stages");
        for (int stage = 0; stage < FLAW_STAGES; stage++)
            json_put_number(stages, FLAW_STAGE_NAMES[stage], account->dirty[stage]);
    }
    map_free(&accounts, account_free);
}
