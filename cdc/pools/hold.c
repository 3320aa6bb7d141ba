#include "cdc/pools/hold.h"

#include "common/base/crypto.h"
#include "common/base/text.h"

const char *const thaw_names[] = {"none", "deliver", "net", "resnapshot", "discard", NULL};

static const struct json_counter counters[] = {
    {"token", offsetof(struct hold, token)},
    {"count", offsetof(struct hold, count)},
    {"released", offsetof(struct hold, released)},
    {"bytes", offsetof(struct hold, bytes)},
    {"layout", offsetof(struct hold, layout)},
    {"r", offsetof(struct hold, ops[0])},
    {"c", offsetof(struct hold, ops[1])},
    {"u", offsetof(struct hold, ops[2])},
    {"d", offsetof(struct hold, ops[3])},
    {"t", offsetof(struct hold, ops[4])},
    {"s", offsetof(struct hold, ops[5])},
    {"askedMs", offsetof(struct hold, asked_ms)},
    {0},
};

struct hold *hold_new(const char *db, const char *name)
{
    struct hold *hold = memory_zeroed(1, sizeof *hold);
    hold->table = table_new(db, name);
    hold_empty(hold);
    return hold;
}

void hold_free(void *freed)
{
    struct hold *hold = freed;
    if (!hold)
        return;
    table_release(hold->table);
    free(hold->inexact);
    free(hold->note);
    free(hold);
}

void hold_empty(struct hold *hold)
{
    free(hold->inexact);
    free(hold->note);
    /* The token must be positive as a signed number in SQLite, and never 0. */
    *hold = (struct hold){.table = hold->table, .token = random_number() >> 1 | 1};
}

static uint64_t hash_layout(const struct table *table)
{
    struct buffer text = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        add_quoted_name(&text, column->name);
        column_describe_type(column, &text);
        buffer_printf(&text, " %s %d", column->collation.charset ? column->collation.charset : "",
                      table_key_has(table, i));
        for (size_t label = 0; label < column->label_count; label++)
            buffer_add(&text, column->labels[label].text, column->labels[label].length + 1);
    }
    uint64_t hash = hash_bytes(HASH_START, text.data, text.length);
    buffer_free(&text);
    return hash;
}

static bool is_partial(const struct table *table, const struct value *row)
{
    for (size_t i = 0; row && i < table->column_count; i++)
        if (row[i].state == VALUE_ABSENT)
            return true;
    return false;
}

static const char *find_inexactness(struct hold *hold, const struct change *changes, size_t count)
{
    const struct table *table = changes->table;
    if (changes->op == OP_TRUNCATE)
        return "a truncate is among its held changes";
    uint64_t earlier = hold->layout;
    hold->layout = hash_layout(table);
    if (changes->op == OP_SCHEMA || (earlier && earlier != hold->layout))
        return "DDL is among its held changes";
    if (!table->key_count)
        return "it has no key";
    for (size_t i = 0; i < count; i++)
        if (is_partial(table, changes[i].before) || is_partial(table, changes[i].after))
            return "the binlog has only parts of its rows";
    return NULL;
}

void hold_note_inexact(struct hold *hold, const char *why)
{
    if (!hold->inexact)
        hold->inexact = string_copy(why);
}

void hold_count(struct hold *hold, const struct change *changes, size_t count, uint64_t bytes)
{
    hold->count += count;
    hold->bytes += bytes;
    for (size_t i = 0; i < count; i++) {
        size_t op = 0;
        while (op + 1 < COUNT_OF(hold->ops) && HOLD_OPS[op] != (char)changes[i].op)
            op++;
        hold->ops[op]++;
    }
    if (!hold->inexact)
        hold_note_inexact(hold, find_inexactness(hold, changes, count));
}

bool hold_check(const struct hold *hold, enum thaw how, struct error *err)
{
    const struct table *table = hold->table;
    if (hold->is_lost && how < THAW_RESNAPSHOT)
        return error_set(err, ERROR_SETUP,
                         "the changes that were held for %s.%s are gone from the state directory. "
                         "Thaw it with --resnapshot",
                         table->db, table->name);
    return how != THAW_NET || !hold->inexact ||
           error_set(err, ERROR_SETUP,
                     "--net cannot be exact for %s.%s, because %s. Thaw it with --deliver or "
                     "--resnapshot",
                     table->db, table->name, hold->inexact);
}

cJSON *hold_to_json(const struct hold *hold)
{
    cJSON *json = cJSON_CreateObject();
    table_add_names(hold->table, json);
    json_put_counters(json, counters, hold, false);
    json_put_string(json, "inexact", hold->inexact);
    json_put_string(json, "note", hold->note);
    json_put_string(json, "thaw", thaw_names[hold->thaw]);
    return json;
}

struct hold *hold_from_json(const cJSON *json)
{
    const char *db = json_get_string(json, "db"), *name = json_get_string(json, "name");
    int thaw = text_index(thaw_names, json_get_string(json, "thaw"));
    if (!db || !name || thaw < 0 || thaw > THAW_NET)
        return NULL;
    struct hold *hold = hold_new(db, name);
    json_get_counters(json, counters, hold);
    hold->inexact = string_copy(json_get_string(json, "inexact"));
    hold->note = string_copy(json_get_string(json, "note"));
    hold->thaw = (enum thaw)thaw;
    hold->taken = hold->released;
    return hold;
}
