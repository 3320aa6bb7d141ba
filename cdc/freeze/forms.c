#include "cdc/freeze/forms.h"

#include "cdc/route/secrets.h"
#include "common/base/number.h"

static void form_free(void *freed)
{
    struct form *form = freed;
    if (!form)
        return;
    table_release(form->table);
    free(form->is_secret);
    free(form);
}

void forms_free(struct forms *forms)
{
    map_free(&forms->latest, form_free);
    map_free(&forms->loaded, form_free);
    map_free(&forms->charsets, charset_free);
}

bool forms_fail_as_damaged(const struct forms *forms, struct error *err)
{
    return error_set(err, ERROR_SETUP, "the held changes in %s are damaged. Thaw with --resnapshot",
                     forms->file->path);
}

static const char *charset_name(const struct column *column)
{
    return column->collation.charset ? column->collation.charset : "utf8mb4";
}

static bool store_charset(struct forms *forms, const struct column *column, struct error *err)
{
    struct buffer glyphs = {0};
    charset_save(column->charset, &glyphs);
    sqlite3_stmt *insert =
        side_file_prepare(forms->file, "INSERT OR IGNORE INTO charsets VALUES (?, ?)", NULL, 0);
    sqlite3_bind_text(insert, 1, charset_name(column), -1, SQLITE_STATIC);
    sqlite3_bind_blob64(insert, 2, glyphs.data, glyphs.length, SQLITE_STATIC);
    bool ok = side_file_step(forms->file, insert, NULL, err);
    buffer_free(&glyphs);
    return ok;
}

static void mark_secret(struct form *form, size_t column)
{
    if (!form->is_secret)
        form->is_secret = memory_zeroed(form->table->column_count, sizeof *form->is_secret);
    form->is_secret[column] = true;
}

static char *describe(const struct forms *forms, struct form *form)
{
    const struct table *table = form->table;
    cJSON *json = table_to_json(table), *masked = cJSON_AddArrayToObject(json, "masked");
    bool *is_secret = secrets_find(forms->job, form->table, forms->fold_case);
    table_add_names(table, json);
    for (size_t i = 0; i < table->column_count; i++) {
        if (!is_secret[i])
            continue;
        mark_secret(form, i);
        cJSON_AddItemToArray(masked, cJSON_CreateString(table->columns[i].name));
    }
    free(is_secret);
    return json_finish(json);
}

static bool store(struct forms *forms, struct form *form, struct error *err)
{
    static const char *const steps[] = {"INSERT OR IGNORE INTO forms (text) VALUES (?)",
                                        "SELECT id FROM forms WHERE text = ?"};
    char *text = describe(forms, form);
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(steps); i++) {
        sqlite3_stmt *statement = side_file_prepare(forms->file, steps[i], NULL, 0);
        sqlite3_bind_text(statement, 1, text, -1, SQLITE_STATIC);
        ok = side_file_step(forms->file, statement, &form->id, err);
    }
    free(text);
    for (size_t i = 0; ok && i < form->table->column_count; i++)
        ok =
            !form->table->columns[i].charset || store_charset(forms, &form->table->columns[i], err);
    return ok;
}

const struct form *forms_store(struct forms *forms, struct table *table, struct error *err)
{
    struct form *form = map_get(&forms->latest, table->id);
    if (form && form->table == table)
        return form;
    form = memory_zeroed(1, sizeof *form);
    form->table = table_retain(table);
    if (!store(forms, form, err)) {
        form_free(form);
        return NULL;
    }
    form_free(map_put(&forms->latest, table->id, form));
    return form;
}

/* A definition that could not be decoded had none, and gets none. */
static bool bind_charset(struct forms *forms, struct column *column, struct error *err)
{
    const char *name = charset_name(column);
    if (column->form != FORM_TEXT || (column->charset = map_get(&forms->charsets, name)))
        return true;
    sqlite3_stmt *query =
        side_file_prepare(forms->file, "SELECT glyphs FROM charsets WHERE name = ?", NULL, 0);
    sqlite3_bind_text(query, 1, name, -1, SQLITE_STATIC);
    int step = sqlite3_step(query);
    struct charset *charset = step != SQLITE_ROW
                                  ? NULL
                                  : charset_load(name, sqlite3_column_blob(query, 0),
                                                 (size_t)sqlite3_column_bytes(query, 0));
    if ((column->charset = charset))
        map_put(&forms->charsets, name, charset);
    return side_file_finish(forms->file, query, step, err) &&
           (charset || step != SQLITE_ROW || forms_fail_as_damaged(forms, err));
}

static bool revive(struct forms *forms, struct form *form, const cJSON *json, struct error *err)
{
    const char *db = json_get_string(json, "db"), *name = json_get_string(json, "name");
    const cJSON *columns = json_get(json, "columns"), *masked = json_get(json, "masked"), *item;
    if (db && name)
        form->table =
            cJSON_GetArraySize(columns) ? table_from_json(db, name, json) : table_new(db, name);
    if (!form->table)
        return forms_fail_as_damaged(forms, err);
    cJSON_ArrayForEach(item, masked) {
        const struct column *column = table_find_column(form->table, item->valuestring);
        if (column)
            mark_secret(form, (size_t)(column - form->table->columns));
    }
    for (size_t i = 0; i < form->table->column_count; i++)
        if (!bind_charset(forms, &form->table->columns[i], err))
            return false;
    return true;
}

const struct form *forms_load(struct forms *forms, int64_t id, struct error *err)
{
    char key[NUMBER_MAX_CHARS + 1];
    *put_unsigned(key, (uint64_t)id) = '\0';
    struct form *form = map_get(&forms->loaded, key);
    if (form)
        return form;
    sqlite3_stmt *query =
        side_file_prepare(forms->file, "SELECT text FROM forms WHERE id = ?", NUMBERS(id));
    int step = sqlite3_step(query);
    cJSON *json =
        step == SQLITE_ROW ? cJSON_Parse((const char *)sqlite3_column_text(query, 0)) : NULL;
    form = memory_zeroed(1, sizeof *form);
    form->id = id;
    bool ok = side_file_finish(forms->file, query, step, err) && revive(forms, form, json, err);
    cJSON_Delete(json);
    if (ok)
        map_put(&forms->loaded, key, form);
    else
        form_free(form);
    return ok ? form : NULL;
}
