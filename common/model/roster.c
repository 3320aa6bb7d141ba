#include "common/model/roster.h"

#include <assert.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/model/selection.h"
#include "common/model/shadow.h"

/* In the order of enum occupant. */
static const char *const occupants[] = {"table", "empty", "other", "none", NULL};

struct tracked *roster_find(const struct roster *roster, const char *db, const char *name)
{
    return find_by_name(&roster->tables, db, name);
}

struct tracked *roster_find_any(const struct roster *roster, const char *db, const char *name)
{
    struct tracked *tracked = roster_find(roster, db, name);
    return tracked ? tracked : find_by_name(&roster->bystanders, db, name);
}

static struct map *home_of(struct roster *roster, const struct tracked *tracked)
{
    return tracked->is_captured ? &roster->tables : &roster->bystanders;
}

static void forget_sink(struct tracked *tracked)
{
    coverage_clear(&tracked->copied);
    string_replace(&tracked->stale, NULL);
    tracked->since = (struct position){0};
    tracked->sink_is_empty = tracked->skips_misfits = tracked->is_parked = false;
}

struct tracked *roster_add(struct roster *roster, const char *db, const char *name, bool captured)
{
    struct tracked *tracked = roster_find_any(roster, db, name);
    if (tracked && tracked->is_captured == captured)
        return tracked;
    if (tracked) {
        map_remove(home_of(roster, tracked), tracked->id);
        forget_sink(tracked);
    } else {
        tracked = memory_zeroed(1, sizeof *tracked);
        tracked->db = string_copy(db);
        tracked->name = string_copy(name);
        tracked->id = table_id(db, name);
    }
    tracked->is_captured = captured;
    map_put(home_of(roster, tracked), tracked->id, tracked);
    return tracked;
}

struct database *roster_add_database(struct roster *roster, const char *name)
{
    struct database *database = map_get(&roster->databases, name);
    if (database)
        return database;
    database = memory_zeroed(1, sizeof *database);
    database->name = string_copy(name);
    map_put(&roster->databases, name, database);
    return database;
}

static void tracked_free(void *value)
{
    struct tracked *tracked = value;
    table_release(tracked->definition);
    forget_sink(tracked);
    free(tracked->db);
    free(tracked->name);
    free(tracked->id);
    free(tracked);
}

static void database_free(void *value)
{
    struct database *database = value;
    collation_free(&database->collation);
    free(database->name);
    free(database);
}

void roster_remove(struct roster *roster, struct tracked *tracked, struct batch *batch)
{
    batch_put_record(batch, RECORD_TABLE, tracked->id, NULL);
    batch_put_record(batch, RECORD_DEFINITION, tracked->id, NULL);
    tracked_free(map_remove(home_of(roster, tracked), tracked->id));
}

void roster_remove_database(struct roster *roster, const char *name, struct batch *batch)
{
    if (!map_get(&roster->databases, name))
        return;
    batch_put_record(batch, RECORD_DATABASE, name, NULL);
    database_free(map_remove(&roster->databases, name));
}

static const struct table *add_removed(struct roster *roster, const char *db, const char *name)
{
    struct table *table = table_new(db, name);
    table_release(map_put(&roster->removed, table->id, table));
    return table;
}

static void removed_free(void *table)
{
    table_release(table);
}

void roster_note_removed(struct roster *roster, const char *db, const char *name,
                         struct batch *batch)
{
    const struct table *table = add_removed(roster, db, name);
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "db", table->db);
    json_put_string(json, "name", table->name);
    batch_put_record(batch, RECORD_REMOVED, table->id, json);
}

void roster_forget_removed(struct roster *roster, const char *id, struct batch *batch)
{
    batch_put_record(batch, RECORD_REMOVED, id, NULL);
    table_release(map_remove(&roster->removed, id));
}

size_t roster_count_unfinished(const struct roster *roster)
{
    size_t count = 0;
    MAP_EACH(entry, &roster->tables)
        count += !coverage_is_whole(&((struct tracked *)entry->value)->copied);
    return count;
}

bool roster_check_pattern(const struct roster *roster, const char *pattern, struct error *err)
{
    if (!pattern_check(pattern, err))
        return error_wrap(err, "--tables");
    MAP_EACH(entry, &roster->tables) {
        const struct tracked *tracked = entry->value;
        if (pattern_matches(pattern, tracked->db, tracked->name, false))
            return true;
    }
    return error_set(err, ERROR_SETUP,
                     "--tables: '%s' matches none of the job's tables. Check its spelling and "
                     "case; to add a table, name it in source.tables",
                     pattern);
}

bool roster_has_master_of(const struct roster *roster, const char *db, const char *name)
{
    return shadow_has_master_in(&roster->tables, db, name) ||
           shadow_has_master_in(&roster->bystanders, db, name);
}

static bool load_table(struct roster *roster, const char *text)
{
    cJSON *json = cJSON_Parse(text);
    const char *db = json_get_string(json, "db"), *name = json_get_string(json, "name");
    int occupant = text_index(occupants, json_get_string(json, "occupant"));
    bool whole = db && name && occupant >= 0;
    if (whole) {
        struct tracked *tracked = roster_add(roster, db, name, json_get_bool(json, "captured"));
        tracked->occupant = (enum occupant)occupant;
        /* Version 0.1.0 kept this in the table's own record. */
        if (json_get_bool(json, "wasDelivered") && !tracked->is_captured)
            add_removed(roster, db, name);
        tracked->hidden_from = (uint32_t)json_get_u64(json, "hiddenFrom");
        coverage_from_json(&tracked->copied, json);
        tracked->rows_scanned = json_get_u64(json, "rows");
        tracked->rows_expected = json_get_u64(json, "rowsExpected");
        tracked->sink_is_empty = json_get_bool(json, "sinkIsEmpty");
        tracked->since = position_from_json(json_get(json, "since"));
        tracked->stale = string_copy(json_get_string(json, "stale"));
        tracked->is_parked = json_get_bool(json, "parked");
        tracked->skips_misfits = json_get_bool(json, "skipsMisfits");
    }
    cJSON_Delete(json);
    return whole;
}

static bool load_definition(struct roster *roster, const char *id, const char *text)
{
    struct tracked *tracked = map_get(&roster->tables, id);
    if (!tracked && !(tracked = map_get(&roster->bystanders, id)))
        return false;
    cJSON *json = cJSON_Parse(text);
    tracked->definition = table_from_json(tracked->db, tracked->name, json);
    cJSON_Delete(json);
    return tracked->definition != NULL;
}

static bool load_database(struct roster *roster, const char *name, const char *text)
{
    cJSON *json = cJSON_Parse(text);
    bool whole = cJSON_IsObject(json);
    struct database *database = roster_add_database(roster, name);
    collation_from_json(&database->collation, json);
    database->is_listed = json_get_bool(json, "listed");
    cJSON_Delete(json);
    return whole;
}

static bool load_removed(struct roster *roster, const char *text)
{
    cJSON *json = cJSON_Parse(text);
    const char *db = json_get_string(json, "db"), *name = json_get_string(json, "name");
    bool whole = db && name && add_removed(roster, db, name);
    cJSON_Delete(json);
    return whole;
}

bool roster_load(struct roster *roster, const struct map *records, struct error *err)
{
    MAP_EACH(record, records)
        if (text_after(record->key, RECORD_TABLE) && !load_table(roster, record->value))
            return record_damaged(record->key, err);
    MAP_EACH(record, records) {
        const char *id = text_after(record->key, RECORD_DEFINITION);
        const char *db = text_after(record->key, RECORD_DATABASE);
        if ((id && !load_definition(roster, id, record->value)) ||
            (db && !load_database(roster, db, record->value)) ||
            (text_after(record->key, RECORD_REMOVED) && !load_removed(roster, record->value)))
            return record_damaged(record->key, err);
    }
    return true;
}

void roster_free(struct roster *roster)
{
    map_free(&roster->tables, tracked_free);
    map_free(&roster->bystanders, tracked_free);
    map_free(&roster->databases, database_free);
    map_free(&roster->removed, removed_free);
}

static void sink_to_json(const struct tracked *tracked, cJSON *json)
{
    coverage_to_json(&tracked->copied, json);
    json_put_u64(json, "rows", tracked->rows_scanned);
    json_put_u64(json, "rowsExpected", tracked->rows_expected);
    cJSON_AddBoolToObject(json, "sinkIsEmpty", tracked->sink_is_empty);
    if (tracked->since.file[0])
        position_to_json(&tracked->since, cJSON_AddObjectToObject(json, "since"));
    cJSON_AddBoolToObject(json, "parked", tracked->is_parked);
    json_put_string(json, "stale", tracked->stale);
    cJSON_AddBoolToObject(json, "skipsMisfits", tracked->skips_misfits);
}

void tracked_save(const struct tracked *tracked, struct batch *batch)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "db", tracked->db);
    json_put_string(json, "name", tracked->name);
    json_put_string(json, "occupant", occupants[tracked->occupant]);
    cJSON_AddBoolToObject(json, "captured", tracked->is_captured);
    if (tracked->hidden_from)
        json_put_u64(json, "hiddenFrom", tracked->hidden_from);
    if (tracked->is_captured)
        sink_to_json(tracked, json);
    batch_put_record(batch, RECORD_TABLE, tracked->id, json);
}

void database_save(const struct database *database, struct batch *batch)
{
    cJSON *json = cJSON_CreateObject();
    collation_to_json(&database->collation, json);
    cJSON_AddBoolToObject(json, "listed", database->is_listed);
    batch_put_record(batch, RECORD_DATABASE, database->name, json);
}

void tracked_define(struct tracked *tracked, struct table *definition, struct batch *batch)
{
    table_release(tracked->definition);
    tracked->definition = definition;
    batch_put_record(batch, RECORD_DEFINITION, tracked->id,
                     definition ? table_to_json(definition) : NULL);
}

void tracked_note_rows(struct tracked *tracked, struct batch *batch)
{
    if (tracked->occupant == OCCUPANT_OTHER ||
        (tracked->occupant == OCCUPANT_TABLE && !tracked->sink_is_empty))
        return;
    tracked->occupant = OCCUPANT_TABLE;
    tracked->sink_is_empty = false;
    tracked_save(tracked, batch);
}

void tracked_mark_stale(struct tracked *tracked, const char *why, const char *detail,
                        struct batch *batch)
{
    if (!tracked->is_captured)
        return;
    log_warning("%s.%s is stale, because %s: %s", tracked->db, tracked->name, why, detail);
    string_replace(&tracked->stale, why);
    tracked_save(tracked, batch);
}

void roster_mark_all_stale(struct roster *roster, const char *detail, struct batch *batch)
{
    MAP_EACH(entry, &roster->tables)
        tracked_mark_stale(entry->value, "changes may be missing", detail, batch);
}

void tracked_start_again(struct tracked *tracked, const struct origin *origin, struct batch *batch)
{
    if (!coverage_is_empty(&tracked->copied))
        tracked_add_truncate(tracked, origin, batch);
    forget_sink(tracked);
    tracked_save(tracked, batch);
}

void tracked_add_truncate(const struct tracked *tracked, const struct origin *origin,
                          struct batch *batch)
{
    assert(!batch->count || batch->changes[0].op == OP_TRUNCATE);
    struct table *table = table_new(tracked->db, tracked->name);
    struct origin described = *origin;
    described.old_table = tracked->definition;
    batch_add(batch, (struct change){.table = table,
                                     .origin = batch_begin_run(batch, table, &described),
                                     .op = OP_TRUNCATE});
    table_release(table);
}
