#include "common/model/table_registry.h"

#include <assert.h>

#include "common/base/text.h"
#include "common/model/records.h"
#include "common/model/selection.h"

/* In the order of enum object_kind. */
static const char *const object_kinds[] = {"table", "empty", "other", "none", NULL};

struct table_state *registry_find(const struct table_registry *registry, const char *db,
                                  const char *name)
{
    return find_by_name(&registry->tables, db, name);
}

struct table_state *registry_find_any(const struct table_registry *registry, const char *db,
                                      const char *name)
{
    struct table_state *table_state = registry_find(registry, db, name);
    return table_state ? table_state : find_by_name(&registry->uncaptured, db, name);
}

static struct map *map_of(struct table_registry *registry, const struct table_state *table_state)
{
    return table_state->is_captured ? &registry->tables : &registry->uncaptured;
}

uint64_t *registry_net(struct table_registry *registry, const char *id)
{
    uint64_t *net = map_get(&registry->nets, id);
    if (!net)
        map_put(&registry->nets, id, net = memory_zeroed(1, sizeof *net));
    return net;
}

struct table_state *registry_add(struct table_registry *registry, const char *db, const char *name,
                                 bool captured)
{
    struct table_state *table_state = registry_find_any(registry, db, name);
    if (table_state && table_state->is_captured == captured)
        return table_state;
    if (table_state) {
        map_remove(map_of(registry, table_state), table_state->id);
        table_state_forget_sink(table_state);
        table_state->is_partial = table_state->is_copied_again = false;
        shadow_clear(&table_state->shadow);
    } else {
        table_state = memory_zeroed(1, sizeof *table_state);
        table_state->db = string_copy(db);
        table_state->name = string_copy(name);
        table_state->id = table_id(db, name);
    }
    table_state->is_captured = captured;
    table_state->is_outbox =
        captured && registry->is_outbox && registry->is_outbox(registry->job, db, name);
    table_state->row_count =
        (struct row_count){.net = captured ? registry_net(registry, table_state->id) : NULL};
    map_put(map_of(registry, table_state), table_state->id, table_state);
    return table_state;
}

struct table_state *registry_find_or_add_gone(struct table_registry *registry,
                                              const struct table *name)
{
    struct table_state *table_state = map_get(&registry->tables, name->id);
    if (table_state)
        return table_state;
    bool exists = map_get(&registry->uncaptured, name->id) != NULL;
    table_state = registry_add(registry, name->db, name->name, true);
    table_state->object_kind = exists ? table_state->object_kind : OBJECT_NONE;
    coverage_set_whole(&table_state->copied);
    return table_state;
}

struct database *registry_add_database(struct table_registry *registry, const char *name)
{
    struct database *database = map_get(&registry->databases, name);
    if (database)
        return database;
    database = memory_zeroed(1, sizeof *database);
    database->name = string_copy(name);
    map_put(&registry->databases, name, database);
    return database;
}

static void table_state_free(void *value)
{
    struct table_state *table_state = value;
    table_release(table_state->definition);
    table_state_forget_sink(table_state);
    shadow_clear(&table_state->shadow);
    stored_table_free(table_state->stored);
    table_state_presume_keys(table_state, NULL);
    free(table_state->db);
    free(table_state->name);
    free(table_state->id);
    free(table_state);
}

static void database_free(void *value)
{
    struct database *database = value;
    collation_free(&database->collation);
    free(database->name);
    free(database);
}

void registry_remove(struct table_registry *registry, struct table_state *table_state,
                     struct batch *batch)
{
    assert(map_get(map_of(registry, table_state), table_state->id) == table_state);
    batch_put_record(batch, RECORD_TABLE, table_state->id, NULL);
    batch_put_record(batch, RECORD_DEFINITION, table_state->id, NULL);
    signal_queue_drop(&registry->signals, table_state->id, batch);
    free(map_remove(&registry->nets, table_state->id));
    table_state_free(map_remove(map_of(registry, table_state), table_state->id));
}

void registry_remove_database(struct table_registry *registry, const char *name,
                              struct batch *batch)
{
    if (!map_get(&registry->databases, name))
        return;
    batch_put_record(batch, RECORD_DATABASE, name, NULL);
    database_free(map_remove(&registry->databases, name));
}

static struct removed_table *add_removed(struct table_registry *registry, const char *db,
                                         const char *name)
{
    struct removed_table *removed = find_by_name(&registry->removed, db, name);
    if (removed)
        return removed;
    removed = memory_zeroed(1, sizeof *removed);
    removed->name = table_new(db, name);
    map_put(&registry->removed, removed->name->id, removed);
    return removed;
}

static void removed_free(void *removed)
{
    table_release(((struct removed_table *)removed)->name);
    free(removed);
}

void removed_table_save(const struct removed_table *removed, struct batch *batch)
{
    cJSON *json = cJSON_CreateObject();
    table_add_names(removed->name, json);
    cJSON_AddBoolToObject(json, "inherited", removed->is_inherited);
    cJSON_AddBoolToObject(json, "keepsHistory", removed->keeps_history);
    batch_put_record(batch, RECORD_REMOVED, removed->name->id, json);
}

void registry_note_removed(struct table_registry *registry, const struct table_state *table_state,
                           struct batch *batch)
{
    struct removed_table *removed = add_removed(registry, table_state->db, table_state->name);
    removed->is_inherited = table_state->repair.pending & STALE_INHERITED;
    removed->keeps_history = table_state->repair.keeps_history;
    removed_table_save(removed, batch);
}

void registry_forget_removed(struct table_registry *registry, const char *id, struct batch *batch)
{
    batch_put_record(batch, RECORD_REMOVED, id, NULL);
    removed_free(map_remove(&registry->removed, id));
}

size_t registry_count_unfinished(const struct table_registry *registry)
{
    size_t count = 0;
    MAP_EACH(entry, &registry->tables)
        count += !coverage_is_whole(&((struct table_state *)entry->value)->copied);
    return count;
}

bool registry_check_pattern(const struct table_registry *registry, const char *pattern,
                            struct error *err)
{
    if (!pattern_check(pattern, err))
        return error_wrap(err, "--tables");
    MAP_EACH(entry, &registry->tables) {
        const struct table_state *table_state = entry->value;
        if (pattern_matches(pattern, table_state->db, table_state->name, false))
            return true;
    }
    return error_set(err, ERROR_SETUP,
                     "--tables: '%s' matches none of the job's tables. Check its spelling and "
                     "case; to add a table, name it in source.tables",
                     pattern);
}

bool registry_has_original_of(const struct table_registry *registry, const char *db,
                              const char *name)
{
    return shadow_has_original_in(&registry->tables, db, name) ||
           shadow_has_original_in(&registry->uncaptured, db, name);
}

static bool load_table(struct table_registry *registry, const char *text)
{
    cJSON *json = cJSON_Parse(text);
    const char *db = json_get_string(json, "db"), *name = json_get_string(json, "name");
    int object_kind = text_index(object_kinds, json_get_string(json, "occupant"));
    bool whole = db && name && object_kind >= 0;
    if (whole) {
        struct table_state *table_state =
            registry_add(registry, db, name, json_get_bool(json, "captured"));
        table_state->object_kind = (enum object_kind)object_kind;
        /* Version 0.1.0 kept this in the table's own record. */
        if (json_get_bool(json, "wasDelivered") && !table_state->is_captured)
            add_removed(registry, db, name);
        table_state->hidden_from = (uint32_t)json_get_u64(json, "hiddenFrom");
        shadow_from_json(&table_state->shadow, json);
        coverage_from_json(&table_state->copied, json);
        table_state->is_partial = json_get_bool(json, "isPartial");
        table_state->is_copied_again = json_get_bool(json, "isCopiedAgain");
        table_state->rows_scanned = json_get_u64(json, "rows");
        table_state->rows_expected = json_get_u64(json, "rowsExpected");
        table_state->row_count.baseline = json_get_u64(json, "baseline");
        table_state->row_count.is_known = table_state->is_captured && json_get(json, "baseline");
        table_state->sink_is_empty = json_get_bool(json, "sinkIsEmpty");
        table_state->since = position_from_json(json_get(json, "since"));
        table_state->stale = string_copy(json_get_string(json, "stale"));
        repair_from_json(&table_state->repair, json, table_state->stale != NULL);
        table_state->is_deferred = json_get_bool(json, "parked");
        table_state->stored = stored_table_from_json(json_get(json, "stored"));
        table_state->has_uncertain_keys = json_get_bool(json, "hasUncertainKeys");
        table_state->has_cascaded_update = json_get_bool(json, "hasCascadedUpdate");
        table_state->has_misplaced_rows = json_get_bool(json, "hasMisplacedRows");
        json_get_strings(json, "formerColumns", &table_state->former_columns);
        table_state->skips_misfits = json_get_bool(json, "skipsMisfits");
        table_state->accepted_ms = (int64_t)json_get_u64(json, "acceptedMs");
    }
    cJSON_Delete(json);
    return whole;
}

static bool load_definition(struct table_registry *registry, const char *id, const char *text)
{
    struct table_state *table_state = map_get(&registry->tables, id);
    if (!table_state && !(table_state = map_get(&registry->uncaptured, id)))
        return false;
    cJSON *json = cJSON_Parse(text);
    table_state->definition = table_from_json(table_state->db, table_state->name, json);
    cJSON_Delete(json);
    return table_state->definition != NULL;
}

static bool load_database(struct table_registry *registry, const char *name, const char *text)
{
    cJSON *json = cJSON_Parse(text);
    bool whole = cJSON_IsObject(json);
    struct database *database = registry_add_database(registry, name);
    collation_from_json(&database->collation, json);
    database->is_listed = json_get_bool(json, "listed");
    cJSON_Delete(json);
    return whole;
}

static bool load_removed(struct table_registry *registry, const char *text)
{
    cJSON *json = cJSON_Parse(text);
    const char *db = json_get_string(json, "db"), *name = json_get_string(json, "name");
    bool whole = db && name;
    if (whole) {
        struct removed_table *removed = add_removed(registry, db, name);
        removed->is_inherited = json_get_bool(json, "inherited");
        removed->keeps_history = json_get_bool(json, "keepsHistory");
    }
    cJSON_Delete(json);
    return whole;
}

bool registry_load(struct table_registry *registry, const struct map *records, struct error *err)
{
    MAP_EACH(record, records)
        if (text_after(record->key, RECORD_TABLE) && !load_table(registry, record->value))
            return record_damaged(record->key, err);
    MAP_EACH(record, records) {
        const char *id = text_after(record->key, RECORD_DEFINITION);
        const char *db = text_after(record->key, RECORD_DATABASE);
        const char *signalled = text_after(record->key, RECORD_SIGNAL);
        if ((signalled && !signal_queue_load(&registry->signals, signalled, record->value)) ||
            (id && !load_definition(registry, id, record->value)) ||
            (db && !load_database(registry, db, record->value)) ||
            (text_after(record->key, RECORD_REMOVED) && !load_removed(registry, record->value)))
            return record_damaged(record->key, err);
    }
    return true;
}

void registry_free(struct table_registry *registry)
{
    map_free(&registry->tables, table_state_free);
    map_free(&registry->uncaptured, table_state_free);
    map_free(&registry->databases, database_free);
    map_free(&registry->removed, removed_free);
    map_free(&registry->nets, free);
    signal_queue_free(&registry->signals);
}

static void sink_to_json(const struct table_state *table_state, cJSON *json)
{
    coverage_to_json(&table_state->copied, json);
    if (table_state->is_partial)
        cJSON_AddTrueToObject(json, "isPartial");
    if (table_state->is_copied_again)
        cJSON_AddTrueToObject(json, "isCopiedAgain");
    json_put_u64(json, "rows", table_state->rows_scanned);
    json_put_u64(json, "rowsExpected", table_state->rows_expected);
    if (table_state->row_count.is_known)
        json_put_u64(json, "baseline", table_state->row_count.baseline);
    cJSON_AddBoolToObject(json, "sinkIsEmpty", table_state->sink_is_empty);
    if (table_state->since.file[0])
        position_to_json(&table_state->since, cJSON_AddObjectToObject(json, "since"));
    json_put_string(json, "stale", table_state->stale);
    repair_to_json(&table_state->repair, json);
    if (table_state->former_columns.count)
        json_put_strings(json, "formerColumns", &table_state->former_columns);
    cJSON_AddBoolToObject(json, "skipsMisfits", table_state->skips_misfits);
    if (table_state->accepted_ms)
        json_put_u64(json, "acceptedMs", (uint64_t)table_state->accepted_ms);
}

void table_state_save(const struct table_state *table_state, struct batch *batch)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "db", table_state->db);
    json_put_string(json, "name", table_state->name);
    json_put_string(json, "occupant", object_kinds[table_state->object_kind]);
    cJSON_AddBoolToObject(json, "captured", table_state->is_captured);
    if (table_state->hidden_from)
        json_put_u64(json, "hiddenFrom", table_state->hidden_from);
    shadow_to_json(&table_state->shadow, json);
    if (table_state->is_captured || table_state->is_deferred)
        cJSON_AddBoolToObject(json, "parked", table_state->is_deferred);
    if (table_state->stored)
        cJSON_AddItemToObject(json, "stored", stored_table_to_json(table_state->stored));
    if (table_state->has_uncertain_keys)
        cJSON_AddTrueToObject(json, "hasUncertainKeys");
    if (table_state->has_cascaded_update)
        cJSON_AddTrueToObject(json, "hasCascadedUpdate");
    if (table_state->has_misplaced_rows)
        cJSON_AddTrueToObject(json, "hasMisplacedRows");
    if (table_state->is_captured)
        sink_to_json(table_state, json);
    batch_put_record(batch, RECORD_TABLE, table_state->id, json);
}

void database_save(const struct database *database, struct batch *batch)
{
    cJSON *json = cJSON_CreateObject();
    collation_to_json(&database->collation, json);
    cJSON_AddBoolToObject(json, "listed", database->is_listed);
    batch_put_record(batch, RECORD_DATABASE, database->name, json);
}

void table_state_define(struct table_state *table_state, struct table *definition,
                        struct batch *batch)
{
    table_release(table_state->definition);
    table_state->definition = definition;
    batch_put_record(batch, RECORD_DEFINITION, table_state->id,
                     definition ? table_to_json(definition) : NULL);
    table_state_presume_keys(table_state, NULL);
    if (!definition)
        table_state_store(table_state, NULL, batch);
}

void table_state_presume_keys(struct table_state *table_state, const struct foreign_keys *keys)
{
    if (table_state->presumed_keys)
        foreign_keys_free(table_state->presumed_keys);
    free(table_state->presumed_keys);
    table_state->presumed_keys = keys ? memory_zeroed(1, sizeof *keys) : NULL;
    if (keys)
        foreign_keys_copy(table_state->presumed_keys, keys);
}

void table_state_store(struct table_state *table_state, struct stored_table *stored,
                       struct batch *batch)
{
    if (!stored && !table_state->stored)
        return;
    stored_table_free(table_state->stored);
    table_state->stored = stored;
    table_state_save(table_state, batch);
}

void registry_forget_stored(struct table_registry *registry, struct batch *batch)
{
    MAP_EACH(entry, &registry->tables)
        table_state_store(entry->value, NULL, batch);
    MAP_EACH(entry, &registry->uncaptured)
        table_state_store(entry->value, NULL, batch);
}

void table_state_note_rows(struct table_state *table_state, struct batch *batch)
{
    if (table_state->object_kind == OBJECT_OTHER ||
        (table_state->object_kind == OBJECT_TABLE && !table_state->sink_is_empty))
        return;
    table_state->object_kind = OBJECT_TABLE;
    table_state->sink_is_empty = false;
    table_state_save(table_state, batch);
}
