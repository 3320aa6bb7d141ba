#include "cdc/freeze/definition_store.h"

#include "cdc/route/secrets.h"
#include "common/base/number.h"

static void definition_free(void *freed)
{
    struct held_definition *definition = freed;
    if (!definition)
        return;
    table_release(definition->table);
    free(definition->is_secret);
    free(definition);
}

void definition_store_free(struct definition_store *definitions)
{
    map_free(&definitions->latest, definition_free);
    map_free(&definitions->loaded, definition_free);
    map_free(&definitions->charsets, charset_free);
}

bool definition_store_fail_as_damaged(const struct definition_store *definitions, struct error *err)
{
    return error_set(err, ERROR_SETUP, "the held changes in %s are damaged. Thaw with --resnapshot",
                     definitions->file->path);
}

static const char *charset_name(const struct column *column)
{
    return column->collation.charset ? column->collation.charset : "utf8mb4";
}

static bool store_charset(struct definition_store *definitions, const struct column *column,
                          struct error *err)
{
    struct buffer glyphs = {0};
    charset_save(column->charset, &glyphs);
    sqlite3_stmt *insert = side_file_prepare(
        definitions->file, "INSERT OR IGNORE INTO charsets VALUES (?, ?)", NULL, 0);
    sqlite3_bind_text(insert, 1, charset_name(column), -1, SQLITE_STATIC);
    sqlite3_bind_blob64(insert, 2, glyphs.data, glyphs.length, SQLITE_STATIC);
    bool ok = side_file_step(definitions->file, insert, NULL, err);
    buffer_free(&glyphs);
    return ok;
}

static void mark_secret(struct held_definition *definition, size_t column)
{
    if (!definition->is_secret)
        definition->is_secret =
            memory_zeroed(definition->table->column_count, sizeof *definition->is_secret);
    definition->is_secret[column] = true;
}

static char *describe(const struct definition_store *definitions,
                      struct held_definition *definition)
{
    const struct table *table = definition->table;
    cJSON *json = table_to_json(table), *masked = cJSON_AddArrayToObject(json, "masked");
    bool *is_secret = secrets_find(definitions->job, definition->table, definitions->fold_case);
    table_add_names(table, json);
    for (size_t i = 0; i < table->column_count; i++) {
        if (!is_secret[i])
            continue;
        mark_secret(definition, i);
        cJSON_AddItemToArray(masked, cJSON_CreateString(table->columns[i].name));
    }
    free(is_secret);
    return json_finish(json);
}

static bool store(struct definition_store *definitions, struct held_definition *definition,
                  struct error *err)
{
    static const char *const steps[] = {"INSERT OR IGNORE INTO forms (text) VALUES (?)",
                                        "SELECT id FROM forms WHERE text = ?"};
    char *text = describe(definitions, definition);
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(steps); i++) {
        sqlite3_stmt *statement = side_file_prepare(definitions->file, steps[i], NULL, 0);
        sqlite3_bind_text(statement, 1, text, -1, SQLITE_STATIC);
        ok = side_file_step(definitions->file, statement, &definition->id, err);
    }
    free(text);
    for (size_t i = 0; ok && i < definition->table->column_count; i++)
        ok = !definition->table->columns[i].charset ||
             store_charset(definitions, &definition->table->columns[i], err);
    return ok;
}

const struct held_definition *definition_store_put(struct definition_store *definitions,
                                                   struct table *table, struct error *err)
{
    struct held_definition *definition = map_get(&definitions->latest, table->id);
    if (definition && definition->table == table)
        return definition;
    definition = memory_zeroed(1, sizeof *definition);
    definition->table = table_retain(table);
    if (!store(definitions, definition, err)) {
        definition_free(definition);
        return NULL;
    }
    definition_free(map_put(&definitions->latest, table->id, definition));
    return definition;
}

/* A column that had no character set when it was stored gets none now. */
static bool bind_charset(struct definition_store *definitions, struct column *column,
                         struct error *err)
{
    const char *name = charset_name(column);
    if (column->form != FORM_TEXT || (column->charset = map_get(&definitions->charsets, name)))
        return true;
    sqlite3_stmt *query =
        side_file_prepare(definitions->file, "SELECT glyphs FROM charsets WHERE name = ?", NULL, 0);
    sqlite3_bind_text(query, 1, name, -1, SQLITE_STATIC);
    int step = sqlite3_step(query);
    struct charset *charset = step != SQLITE_ROW
                                  ? NULL
                                  : charset_load(name, sqlite3_column_blob(query, 0),
                                                 (size_t)sqlite3_column_bytes(query, 0));
    if ((column->charset = charset))
        map_put(&definitions->charsets, name, charset);
    return side_file_finish(definitions->file, query, step, err) &&
           (charset || step != SQLITE_ROW || definition_store_fail_as_damaged(definitions, err));
}

static bool parse_definition(struct definition_store *definitions,
                             struct held_definition *definition, const cJSON *json,
                             struct error *err)
{
    const char *db = json_get_string(json, "db"), *name = json_get_string(json, "name");
    const cJSON *columns = json_get(json, "columns"), *masked = json_get(json, "masked"), *item;
    if (db && name)
        definition->table =
            cJSON_GetArraySize(columns) ? table_from_json(db, name, json) : table_new(db, name);
    if (!definition->table)
        return definition_store_fail_as_damaged(definitions, err);
    cJSON_ArrayForEach(item, masked) {
        const struct column *column = table_find_column(definition->table, item->valuestring);
        if (column)
            mark_secret(definition, (size_t)(column - definition->table->columns));
    }
    for (size_t i = 0; i < definition->table->column_count; i++)
        if (!bind_charset(definitions, &definition->table->columns[i], err))
            return false;
    return true;
}

const struct held_definition *definition_store_get(struct definition_store *definitions, int64_t id,
                                                   struct error *err)
{
    char key[NUMBER_MAX_CHARS + 1];
    *put_unsigned(key, (uint64_t)id) = '\0';
    struct held_definition *definition = map_get(&definitions->loaded, key);
    if (definition)
        return definition;
    sqlite3_stmt *query =
        side_file_prepare(definitions->file, "SELECT text FROM forms WHERE id = ?", NUMBERS(id));
    int step = sqlite3_step(query);
    cJSON *json =
        step == SQLITE_ROW ? cJSON_Parse((const char *)sqlite3_column_text(query, 0)) : NULL;
    definition = memory_zeroed(1, sizeof *definition);
    definition->id = id;
    bool ok = side_file_finish(definitions->file, query, step, err) &&
              parse_definition(definitions, definition, json, err);
    cJSON_Delete(json);
    if (ok)
        map_put(&definitions->loaded, key, definition);
    else
        definition_free(definition);
    return ok ? definition : NULL;
}
