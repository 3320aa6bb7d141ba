#include "common/state/side_rows.h"

#include "common/base/crypto.h"
#include "common/base/escape.h"
#include "common/base/json.h"
#include "common/model/records.h"

bool side_rows_each(struct side_file *file, const struct side_table *table, int64_t first,
                    int64_t last, void (*visit)(void *context, int64_t id, sqlite3_stmt *row),
                    void *context, struct error *err)
{
    if (!file->db)
        return true;
    char *sql = string_printf("SELECT rowid, %s FROM %s WHERE rowid BETWEEN ? AND ? AND %s",
                              table->columns ? table->columns : "*", table->name,
                              table->condition ? table->condition : "TRUE");
    sqlite3_stmt *query = side_file_prepare(file, sql, NUMBERS(first, last));
    free(sql);
    int step;
    while ((step = sqlite3_step(query)) == SQLITE_ROW)
        visit(context, sqlite3_column_int64(query, 0), query);
    return side_file_finish(file, query, step, err);
}

static cJSON *value_to_json(sqlite3_stmt *row, int column)
{
    int type = sqlite3_column_type(row, column);
    if (type == SQLITE_NULL)
        return cJSON_CreateNull();
    struct buffer text = {0};
    buffer_add_text(&text, type == SQLITE_BLOB ? "b" : type == SQLITE_INTEGER ? "i" : "t");
    if (type == SQLITE_BLOB)
        add_base64(&text, sqlite3_column_blob(row, column),
                   (size_t)sqlite3_column_bytes(row, column));
    else
        buffer_add_text(&text, (const char *)sqlite3_column_text(row, column));
    cJSON *json = cJSON_CreateString(buffer_text(&text));
    buffer_free(&text);
    return json;
}

char *side_row_to_text(sqlite3_stmt *row, size_t most_bytes)
{
    for (int column = 1; column < sqlite3_column_count(row); column++)
        if (sqlite3_column_type(row, column) == SQLITE_BLOB &&
            (size_t)sqlite3_column_bytes(row, column) > most_bytes)
            return NULL;
    cJSON *json = cJSON_CreateObject(), *values = cJSON_AddArrayToObject(json, "row");
    for (int column = 1; column < sqlite3_column_count(row); column++)
        cJSON_AddItemToArray(values, value_to_json(row, column));
    char *text = json_finish(json);
    if (strlen(text) <= most_bytes)
        return text;
    free(text);
    return NULL;
}

/* The statement borrows the text. */
static bool bind_value(sqlite3_stmt *insert, int number, const char *text)
{
    if (!text)
        return sqlite3_bind_null(insert, number) == SQLITE_OK;
    if (*text == 'i')
        return sqlite3_bind_int64(insert, number, strtoll(text + 1, NULL, 10)) == SQLITE_OK;
    if (*text == 't')
        return sqlite3_bind_text(insert, number, text + 1, -1, SQLITE_STATIC) == SQLITE_OK;
    struct buffer bytes = {0};
    bool ok = *text == 'b' && base64_decode(text + 1, &bytes) &&
              sqlite3_bind_blob64(insert, number, bytes.data, bytes.length, SQLITE_TRANSIENT) ==
                  SQLITE_OK;
    buffer_free(&bytes);
    return ok;
}

bool side_row_insert(struct side_file *file, const struct side_table *table, const char *key,
                     const char *text, struct error *err)
{
    if (!side_file_begin(file, err))
        return false;
    cJSON *json = cJSON_Parse(text);
    const cJSON *values = json_get(json, "row"), *value;
    struct buffer sql = {0};
    buffer_printf(&sql, "INSERT OR IGNORE INTO %s VALUES (?", table->name);
    for (int i = 1; i < cJSON_GetArraySize(values); i++)
        buffer_add_text(&sql, ", ?");
    buffer_add_char(&sql, ')');
    sqlite3_stmt *insert = side_file_prepare(file, buffer_text(&sql), NULL, 0);
    bool ok = cJSON_GetArraySize(values) > 0;
    int number = 0;
    cJSON_ArrayForEach(value, values)
        ok = ok && bind_value(insert, ++number, cJSON_GetStringValue(value));
    ok = ok ? side_file_step(file, insert, NULL, err) : record_damaged(key, err);
    buffer_free(&sql);
    cJSON_Delete(json);
    return ok;
}
