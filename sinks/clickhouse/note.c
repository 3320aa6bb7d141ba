#include "sinks/clickhouse/note.h"

#include "common/base/text.h"
#include "sinks/clickhouse/sql.h"
#include "sinks/tables/added_columns.h"

static const char *const losses[CH_LOSSES + 1] = {"",       "table", "rows", "column",  "values",
                                                  "latest", "ahead", "copy", "altered", "shared"};
static const char *const reasons[CH_COPY_REASONS + 1] = {"repair", "resnapshot", "load"};

static char *key_of(const struct table *table, const char *source_id)
{
    return string_printf(CH_TABLE_NOTE "%s:%s", table->id, source_id);
}

static void note_free(void *freed)
{
    struct ch_note *note = freed;
    free(note->key);
    free(note->source);
    free(note->server);
    cJSON_Delete(note->scopes);
    strings_free(&note->uuids);
    free(note);
}

static int index_of(const char *const *names, const char *name)
{
    int index = name ? text_index(names, name) : 0;
    return index < 0 ? 0 : index;
}

static void parse(struct ch_notes *notes, const char *key, const cJSON *json)
{
    const char *db = json_get_string(json, "db"), *name = json_get_string(json, "name"),
               *source = json_get_string(json, "source");
    const cJSON *copy = json_get(json, "copy"), *scopes = json_get(json, "scopes");
    if (!db || !name || !source || !scopes || !scopes->child)
        return;
    struct ch_note *note = memory_zeroed(1, sizeof *note);
    *note = (struct ch_note){string_copy(key),
                             string_copy(source),
                             ch_catalog_find(notes->catalog, db, name),
                             cJSON_Duplicate(scopes, true),
                             json_get_u64(json, "firstVersion"),
                             json_get_u64(json, "lastVersion"),
                             .loss = index_of(losses, json_get_string(json, "loss")),
                             .is_own = json_get_bool(json, "own"),
                             .is_disputed = json_get_bool(json, "disputed"),
                             .was_reset = json_get_bool(json, "reset"),
                             .server = string_copy(json_get_string(json, "server")),
                             .copy = {json_get_u64(copy, "version"),
                                      index_of(reasons, json_get_string(copy, "reason")),
                                      json_get_bool(copy, "placed"), NULL}};
    json_get_strings(json, "uuids", &note->uuids);
    if (json_get_string(copy, "staging"))
        note->copy.staging = ch_catalog_find(notes->catalog, db, json_get_string(copy, "staging"));
    map_put(&notes->by_key, key, note);
}

void ch_notes_load(struct ch_notes *notes, const struct map *records)
{
    ch_notes_free(notes);
    MAP_EACH(record, records) {
        cJSON *json = text_after(record->key, CH_TABLE_NOTE) ? cJSON_Parse(record->value) : NULL;
        parse(notes, record->key, json);
        cJSON_Delete(json);
    }
}

static char *print(const struct ch_note *note)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "db", note->target->db);
    json_put_string(json, "name", note->target->name);
    json_put_string(json, "source", note->source);
    cJSON_AddItemToObject(json, "scopes", cJSON_Duplicate(note->scopes, true));
    json_put_u64(json, "firstVersion", note->first_version);
    json_put_u64(json, "lastVersion", note->last_version);
    json_put_strings(json, "uuids", &note->uuids);
    json_put_string(json, "loss", note->loss ? losses[note->loss] : NULL);
    cJSON_AddBoolToObject(json, "own", note->is_own);
    cJSON_AddBoolToObject(json, "disputed", note->is_disputed);
    cJSON_AddBoolToObject(json, "reset", note->was_reset);
    json_put_string(json, "server", note->server);
    if (note->copy.version) {
        cJSON *copy = cJSON_AddObjectToObject(json, "copy");
        json_put_u64(copy, "version", note->copy.version);
        json_put_string(copy, "reason", reasons[note->copy.reason]);
        cJSON_AddBoolToObject(copy, "placed", note->copy.is_placed);
        json_put_string(copy, "staging", note->copy.staging ? note->copy.staging->name : NULL);
    }
    return json_finish(json);
}

void ch_notes_save(struct ch_notes *notes, struct map *records)
{
    for (size_t i = 0; i < notes->removed.count; i++)
        free(map_put(records, notes->removed.items[i], NULL));
    strings_free(&notes->removed);
    MAP_EACH(entry, &notes->by_key) {
        struct ch_note *note = entry->value;
        if (note->is_changed)
            free(map_put(records, note->key, print(note)));
        note->is_changed = false;
    }
}

void ch_notes_free(struct ch_notes *notes)
{
    map_free(&notes->by_key, note_free);
    strings_free(&notes->removed);
    notes->catalog->generation++;
}

struct ch_note *ch_note_find(const struct ch_notes *notes, const struct table *table,
                             const char *source_id)
{
    char *key = key_of(table, source_id);
    struct ch_note *note = map_get(&notes->by_key, key);
    free(key);
    return note;
}

struct ch_note *ch_note_include(struct ch_notes *notes, const struct table *table,
                                const char *source_id)
{
    struct ch_note *note = ch_note_find(notes, table, source_id);
    if (!note) {
        note = memory_zeroed(1, sizeof *note);
        *note = (struct ch_note){key_of(table, source_id), string_copy(source_id),
                                 ch_catalog_find(notes->catalog, table->db, table->name),
                                 cJSON_CreateArray(), .is_new = true};
        map_put(&notes->by_key, note->key, note);
    }
    cJSON *scope = scope_to_json(table);
    if (cJSON_Compare(scope, note->scopes->child, true)) {
        cJSON_Delete(scope);
        return note;
    }
    cJSON_InsertItemInArray(note->scopes, 0, scope);
    note->last_version = 0;
    note->is_changed = !note->is_new; /* a new note is stored once it is known whose the rows are */
    return note;
}

void ch_note_remove(struct ch_notes *notes, struct ch_note *note)
{
    strings_printf(&notes->removed, "%s", note->key);
    note_free(map_remove(&notes->by_key, note->key));
    notes->catalog->generation++;
}

void ch_note_move(struct ch_notes *notes, struct ch_note *note, const struct table *table)
{
    strings_printf(&notes->removed, "%s", note->key);
    map_remove(&notes->by_key, note->key);
    free(note->key);
    note->key = key_of(table, table_source_id(table));
    string_replace(&note->source, table_source_id(table));
    note->target = ch_catalog_find(notes->catalog, table->db, table->name);
    note->is_changed = true;
    map_put(&notes->by_key, note->key, note);
    notes->catalog->generation++;
}

void ch_note_take_uuid(struct ch_note *note)
{
    const char *uuid = note->target->uuid;
    if (note->uuids.count == (uuid != NULL) && (!uuid || strings_have(&note->uuids, uuid)))
        return;
    strings_free(&note->uuids);
    if (uuid)
        strings_include(&note->uuids, uuid);
    note->is_changed = true;
}

void ch_add_scope(struct buffer *sql, const struct ch_target *target, const cJSON *scope)
{
    const cJSON *added;
    buffer_add_text(sql, "(1");
    cJSON_ArrayForEach(added, scope) {
        const struct ch_column *column = ch_target_column(target, added->string);
        if (column)
            ch_add_sql(sql, " AND %N = %T", column->name, added->valuestring);
        else
            buffer_add_text(sql, " AND 0");
    }
    buffer_add_char(sql, ')');
}
