#include "cdc/model/roster.h"

#include <assert.h>

#include "cdc/base/text.h"
#include "cdc/model/records.h"

struct tracked *roster_find(const struct roster *roster, const char *db, const char *name)
{
    return find_by_name(&roster->tables, db, name);
}

struct tracked *roster_add(struct roster *roster, const char *db, const char *name)
{
    struct tracked *tracked = roster_find(roster, db, name);
    if (tracked)
        return tracked;
    tracked = memory_zeroed(1, sizeof *tracked);
    tracked->db = string_copy(db);
    tracked->name = string_copy(name);
    tracked->id = table_id(db, name);
    map_put(&roster->tables, tracked->id, tracked);
    return tracked;
}

static void tracked_free(void *value)
{
    struct tracked *tracked = value;
    table_release(tracked->definition);
    coverage_clear(&tracked->copied);
    free(tracked->stale);
    free(tracked->db);
    free(tracked->name);
    free(tracked->id);
    free(tracked);
}

void roster_remove(struct roster *roster, struct tracked *tracked, struct batch *batch)
{
    batch_put_record(batch, RECORD_TABLE, tracked->id, NULL);
    batch_put_record(batch, RECORD_DEFINITION, tracked->id, NULL);
    tracked_free(map_remove(&roster->tables, tracked->id));
}

size_t roster_count_unfinished(const struct roster *roster)
{
    size_t count = 0;
    MAP_EACH(entry, &roster->tables)
        count += !coverage_is_whole(&((struct tracked *)entry->value)->copied);
    return count;
}

static bool load_table(struct roster *roster, const char *text)
{
    cJSON *json = cJSON_Parse(text);
    const char *db = json_get_string(json, "db"), *name = json_get_string(json, "name");
    if (db && name) {
        struct tracked *tracked = roster_add(roster, db, name);
        coverage_from_json(&tracked->copied, json);
        tracked->since = position_from_json(json_get(json, "since"));
        tracked->stale = string_copy(json_get_string(json, "stale"));
    }
    cJSON_Delete(json);
    return db && name;
}

static bool load_definition(struct tracked *tracked, const char *text)
{
    if (!tracked)
        return false;
    cJSON *json = cJSON_Parse(text);
    tracked->definition = table_from_json(tracked->db, tracked->name, json);
    cJSON_Delete(json);
    return tracked->definition != NULL;
}

static bool damaged(const char *key, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "the state record %s is damaged. Restore the state directory from a backup, "
                     "or start again with a new one",
                     key);
}

bool roster_load(struct roster *roster, const struct map *records, struct error *err)
{
    MAP_EACH(record, records)
        if (text_after(record->key, RECORD_TABLE) && !load_table(roster, record->value))
            return damaged(record->key, err);
    MAP_EACH(record, records) {
        const char *id = text_after(record->key, RECORD_DEFINITION);
        if (id && !load_definition(map_get(&roster->tables, id), record->value))
            return damaged(record->key, err);
    }
    return true;
}

void roster_free(struct roster *roster)
{
    map_free(&roster->tables, tracked_free);
}

void tracked_save(const struct tracked *tracked, struct batch *batch)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "db", tracked->db);
    json_put_string(json, "name", tracked->name);
    coverage_to_json(&tracked->copied, json);
    if (tracked->since.file[0])
        position_to_json(&tracked->since, cJSON_AddObjectToObject(json, "since"));
    json_put_string(json, "stale", tracked->stale);
    batch_put_record(batch, RECORD_TABLE, tracked->id, json);
}

void tracked_define(struct tracked *tracked, struct table *definition, struct batch *batch)
{
    table_release(tracked->definition);
    tracked->definition = definition;
    batch_put_record(batch, RECORD_DEFINITION, tracked->id,
                     definition ? table_to_json(definition) : NULL);
}

void tracked_add_truncate(const struct tracked *tracked, const struct origin *origin,
                          struct batch *batch)
{
    assert(!batch->count || batch->changes[0].op == OP_TRUNCATE);
    struct table *table = table_new(tracked->db, tracked->name);
    batch_add(batch, (struct change){.table = table,
                                     .origin = batch_begin_run(batch, table, origin),
                                     .op = OP_TRUNCATE});
    table_release(table);
}
