#include "cdc/dirty/account.h"

#include "common/base/text.h"
#include "common/model/records.h"
#include "common/model/table.h"

static const struct json_counter counters[] = {
    {"copied", offsetof(struct account, copied)},
    {"copiedDirty", offsetof(struct account, copied_dirty)},
    {"followed", offsetof(struct account, tailed)},
    {0},
};

static const struct json_counter dropped_counters[] = {
    {"tables", offsetof(struct account, dropped_tables)},
    {"readApart", offsetof(struct account, read_apart)},
    {0},
};

/* Takes the id over. */
static struct account *add_account(struct map *accounts, const char *db, const char *name, char *id)
{
    struct account *account = memory_zeroed(1, sizeof *account);
    *account = (struct account){.db = string_copy(db), .name = string_copy(name), .id = id};
    map_put(accounts, id, account);
    return account;
}

struct account *account_of(struct map *accounts, const char *db, const char *name)
{
    struct account *account = find_by_name(accounts, db, name);
    return account ? account : add_account(accounts, db, name, table_id(db, name));
}

struct account *account_of_dropped(struct map *accounts)
{
    struct account *account = map_get(accounts, DROPPED_ID);
    return account ? account : add_account(accounts, "", "", string_copy(DROPPED_ID));
}

static void account_from_json(struct account *account, const cJSON *json)
{
    account->counts = counts_from_json(json);
    json_get_counters(json, counters, account);
    json_get_counters(json, dropped_counters, account);
    const struct counts *counts = &account->counts;
    account->is_inherited = !json_get(json, "net");
    account->net = account->is_inherited ? counts->snapshot + counts->inserts - counts->deletes
                                         : json_get_u64(json, "net");
}

void accounts_load(struct map *accounts, const struct map *records)
{
    MAP_EACH(record, records) {
        const char *id = text_after(record->key, RECORD_ACCOUNT);
        cJSON *json = id ? cJSON_Parse(record->value) : NULL;
        const char *db = json_get_string(json, "db"), *name = json_get_string(json, "name");
        if (db && name)
            account_from_json(text_equal(id, DROPPED_ID) ? account_of_dropped(accounts)
                                                         : account_of(accounts, db, name),
                              json);
        cJSON_Delete(json);
    }
}

void account_free(void *freed)
{
    struct account *account = freed;
    free(account->db);
    free(account->name);
    free(account->id);
    free(account);
}

char *account_label(const struct account *account)
{
    return account->dropped_tables ? string_copy(DROPPED_ID)
                                   : table_label(account->db, account->name);
}

cJSON *account_to_json(const struct account *account)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "db", account->db);
    json_put_string(json, "name", account->name);
    counts_to_json(&account->counts, json);
    json_put_counters(json, counters, account, true);
    if (account->dropped_tables)
        json_put_counters(json, dropped_counters, account, true);
    json_put_u64(json, "net", account->net);
    return json;
}
