#include "cdc/tasks/agenda.h"

#include "common/base/text.h"
#include "common/state/state.h"

#define TASK "task:"
#define POOL "pool:"

static void errand_free(void *freed)
{
    struct errand *errand = freed;
    free(errand->name);
    free(errand->failure);
    free(errand->excuse);
    strings_free(&errand->claims);
    strings_free(&errand->served);
    strings_free(&errand->depends_on);
    free(errand);
}

static void touch(struct agenda *agenda, const char *prefix, const char *name)
{
    struct buffer key = {0};
    buffer_printf(&key, "%s%s", prefix, name);
    map_put(&agenda->changed, buffer_text(&key), agenda);
    buffer_free(&key);
}

struct errand *agenda_touch(struct agenda *agenda, const char *name)
{
    struct errand *errand = map_get(&agenda->errands, name);
    if (!errand) {
        errand = memory_zeroed(1, sizeof *errand);
        *errand = (struct errand){.name = string_copy(name), .step = STEP_NONE};
        map_put(&agenda->errands, name, errand);
    }
    touch(agenda, TASK, name);
    return errand;
}

void agenda_forget(struct agenda *agenda, struct errand *errand)
{
    touch(agenda, TASK, errand->name);
    errand_free(map_remove(&agenda->errands, errand->name));
}

void agenda_note_pool(struct agenda *agenda, const char *key, bool is_alerted)
{
    bool *flag = memory_zeroed(1, sizeof *flag);
    *flag = is_alerted;
    free(map_put(&agenda->pools, key, flag));
    touch(agenda, POOL, key);
}

void agenda_forget_pool(struct agenda *agenda, const char *key)
{
    touch(agenda, POOL, key);
    free(map_remove(&agenda->pools, key));
}

bool agenda_has_released(const struct agenda *agenda, const char *key)
{
    MAP_EACH(entry, &agenda->errands)
        if (strings_have(&((const struct errand *)entry->value)->claims, key))
            return false;
    return map_get(&agenda->pools, key) != NULL;
}

static void load_errand(struct errand *errand, const cJSON *json)
{
    int step = text_index(step_names, json_get_string(json, "step"));
    errand->step = step < 0 ? STEP_NONE : (enum step)step;
    errand->is_running = json_get_bool(json, "running");
    errand->has_begun = json_get_bool(json, "begun");
    errand->failure = string_copy(json_get_string(json, "failure"));
    errand->excuse = string_copy(json_get_string(json, "excuse"));
    json_get_strings(json, "claims", &errand->claims);
    json_get_strings(json, "served", &errand->served);
    json_get_strings(json, "dependsOn", &errand->depends_on);
    errand->place = json_get_u64(json, "place");
}

static cJSON *errand_to_json(const struct errand *errand)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "step", step_names[errand->step]);
    cJSON_AddBoolToObject(json, "running", errand->is_running);
    cJSON_AddBoolToObject(json, "begun", errand->has_begun);
    json_put_string(json, "failure", errand->failure);
    json_put_string(json, "excuse", errand->excuse);
    json_put_strings(json, "claims", &errand->claims);
    json_put_strings(json, "served", &errand->served);
    json_put_strings(json, "dependsOn", &errand->depends_on);
    json_put_u64(json, "place", errand->place);
    return json;
}

static void load_record(struct agenda *agenda, const char *key, const char *value)
{
    cJSON *json = cJSON_Parse(value);
    if (text_after(key, TASK))
        load_errand(agenda_touch(agenda, text_after(key, TASK)), json);
    else if (text_after(key, POOL))
        agenda_note_pool(agenda, text_after(key, POOL), json_get_bool(json, "alerted"));
    cJSON_Delete(json);
}

bool agenda_open(struct agenda *agenda, const char *directory, struct luggage *luggage,
                 struct error *err)
{
    static const struct side_table tables[] = {{.name = "records"}, {0}};
    struct side_file *file = &agenda->file;
    /* A power failure may take the last steps back, which then run again. */
    *file = (struct side_file){.name = AGENDA_FILE,
                               .content = "states of the tasks",
                               .schema = "CREATE TABLE records (key TEXT PRIMARY KEY, value TEXT)",
                               .settings = "PRAGMA synchronous = NORMAL",
                               .tables = tables};
    if (!side_file_open(file, directory, err) || !luggage_take_on(luggage, file, err))
        return false;
    if (!file->db)
        return true;
    sqlite3_stmt *query = side_file_prepare(file, "SELECT key, value FROM records", NULL, 0);
    int step;
    while ((step = sqlite3_step(query)) == SQLITE_ROW)
        load_record(agenda, (const char *)sqlite3_column_text(query, 0),
                    (const char *)sqlite3_column_text(query, 1));
    map_free(&agenda->changed, NULL);
    return side_file_finish(file, query, step, err);
}

static char *record_of(const struct agenda *agenda, const char *key)
{
    const char *name = text_after(key, TASK);
    const void *found =
        name ? map_get(&agenda->errands, name) : map_get(&agenda->pools, key + strlen(POOL));
    if (!found)
        return NULL;
    if (name)
        return json_finish(errand_to_json(found));
    return string_copy(*(const bool *)found ? "{\"alerted\":true}" : "{}");
}

static bool write_record(struct agenda *agenda, const char *key, struct error *err)
{
    char *value = record_of(agenda, key);
    sqlite3_stmt *write = side_file_prepare(&agenda->file,
                                            value ? "INSERT INTO records VALUES (?1, ?2)"
                                                    " ON CONFLICT (key) DO UPDATE SET value = ?2"
                                                  : "DELETE FROM records WHERE key = ?",
                                            NULL, 0);
    sqlite3_bind_text(write, 1, key, -1, SQLITE_STATIC);
    if (value)
        sqlite3_bind_text(write, 2, value, -1, SQLITE_STATIC);
    bool ok = side_file_step(&agenda->file, write, NULL, err);
    free(value);
    return ok;
}

bool agenda_save(struct agenda *agenda, struct error *err)
{
    bool ok = !agenda->changed.count || side_file_begin(&agenda->file, err);
    MAP_EACH(entry, &agenda->changed)
        ok = ok && write_record(agenda, entry->key, err);
    if (!ok || !side_file_commit(&agenda->file, err))
        return false;
    map_free(&agenda->changed, NULL);
    return true;
}

void agenda_close(struct agenda *agenda)
{
    side_file_close(&agenda->file);
    map_free(&agenda->errands, errand_free);
    map_free(&agenda->pools, free);
    map_free(&agenda->changed, NULL);
}
