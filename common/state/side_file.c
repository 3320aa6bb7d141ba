#include "common/state/side_file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/state/state.h"

static bool failed(const struct side_file *file, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "cannot use the %s in %s: %s. Check the disk, its free space and the "
                     "directory's permissions",
                     file->content, file->path, sqlite3_errmsg(file->db));
}

bool side_file_run(struct side_file *file, const char *sql, struct error *err)
{
    return sqlite3_exec(file->db, sql, NULL, NULL, NULL) == SQLITE_OK || failed(file, err);
}

static bool make_schema(struct side_file *file, struct error *err)
{
    char *sql =
        sqlite3_mprintf("BEGIN; %s; PRAGMA user_version = %d; COMMIT", file->schema, STATE_VERSION);
    bool ok = side_file_run(file, sql, err);
    sqlite3_free(sql);
    return ok;
}

static void note_touch(void *context, int operation, const char *schema, const char *name,
                       sqlite3_int64 id)
{
    (void)operation, (void)schema;
    struct side_file *file = context;
    for (const struct side_table *table = file->tables; file->watcher.committed && table->name;
         table++)
        if (!strcmp(table->name, name))
            *APPEND(file->touches, file->touch_count) = (struct touch){table, id};
}

static void forget_touches(struct side_file *file)
{
    free(file->touches);
    file->touches = NULL;
    file->touch_count = 0;
}

static bool connect_to(struct side_file *file, bool creates, struct error *err)
{
    enum { PRIVATE = 0600 };
    int version;
    if (creates && file_is_absent(file->path)) /* only its owner may read it, as it holds rows */
        close(open(file->path, O_CREAT | O_WRONLY | O_CLOEXEC, PRIVATE));
    if (!state_open_file(file->path, SQLITE_OPEN_READWRITE, &file->db, &version, err))
        return false;
    if (!version && !creates) {
        sqlite3_close(file->db);
        file->db = NULL;
        return true;
    }
    sqlite3_update_hook(file->db, note_touch, file);
    /* The file shrinks as it empties. That can only be chosen before any table is created. */
    const char *layout =
        file->layout ? file->layout : "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL";
    return (version || side_file_run(file, layout, err)) &&
           side_file_run(file, file->settings, err) && (version || make_schema(file, err));
}

struct side_file side_file_new(const char *name, const char *content, const char *schema,
                               const char *settings, const struct side_table *tables)
{
    return (struct side_file){name, content, schema, .settings = settings, .tables = tables};
}

bool side_file_open(struct side_file *file, const char *directory, struct error *err)
{
    file->path = state_path(directory, file->name);
    return file_is_absent(file->path) || connect_to(file, false, err);
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

void side_file_close(struct side_file *file)
{
    map_free(&file->statements, finalize);
    sqlite3_close(file->db);
    forget_touches(file);
    free(file->path);
    file->db = NULL;
    file->path = NULL;
}

bool side_file_begin(struct side_file *file, struct error *err)
{
    return (file->db || connect_to(file, true, err)) &&
           (!sqlite3_get_autocommit(file->db) || side_file_run(file, "BEGIN IMMEDIATE", err));
}

bool side_file_commit(struct side_file *file, struct error *err)
{
    if (file->db && !sqlite3_get_autocommit(file->db) && !side_file_run(file, "COMMIT", err))
        return false;
    if (file->touch_count && !file->watcher.committed(file->watcher.context, file, err))
        return false;
    forget_touches(file);
    return true;
}

sqlite3_stmt *side_file_prepare(struct side_file *file, const char *sql, const int64_t *numbers,
                                size_t count)
{
    sqlite3_stmt *statement = map_get(&file->statements, sql);
    if (!statement && sqlite3_prepare_v2(file->db, sql, -1, &statement, NULL) == SQLITE_OK)
        map_put(&file->statements, sql, statement);
    for (size_t i = 0; i < count; i++)
        sqlite3_bind_int64(statement, (int)i + 1, numbers[i]);
    return statement;
}

bool side_file_bind_blob(struct side_file *file, sqlite3_stmt *statement, int number,
                         const struct buffer *bytes, struct error *err)
{
    return sqlite3_bind_blob64(statement, number, bytes->data, bytes->length, SQLITE_STATIC) ==
               SQLITE_OK ||
           failed(file, err);
}

bool side_file_finish(struct side_file *file, sqlite3_stmt *statement, int step, struct error *err)
{
    bool ok = step == SQLITE_ROW || step == SQLITE_DONE || failed(file, err);
    sqlite3_reset(statement);
    return ok;
}

bool side_file_step(struct side_file *file, sqlite3_stmt *statement, int64_t *first,
                    struct error *err)
{
    int step = sqlite3_step(statement);
    if (first)
        *first = step == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    return side_file_finish(file, statement, step, err);
}
