#include "common/state/state.h"

#include <dirent.h>
#include <errno.h>
#include <sqlite3.h>
#include <unistd.h>

#include "common/base/buffer.h"
#include "common/base/file.h"
#include "common/model/records.h"
#include "common/state/home.h"

#define DATABASE_FILE "state.db"

struct state {
    char *directory;
    struct lock lock;
    sqlite3 *db;
    struct map staged; /* a NULL value is a removal */
};

/* The path never starts with "file:", which SQLite would read as a URI. */
char *state_path(const char *directory, const char *name)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s%s/%s", *directory == '/' ? "" : "./", directory, name);
    return buffer_take(&path);
}

bool state_exists(const char *directory)
{
    char *path = state_path(directory, DATABASE_FILE);
    bool exists = !file_is_absent(path);
    free(path);
    return exists;
}

static bool file_is_unusable(const char *place, sqlite3 *db, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "cannot use the state in %s: %s. Check the disk, its free space and the "
                     "directory's permissions",
                     place, sqlite3_errmsg(db));
}

static bool database_failed(const struct state *state, struct error *err)
{
    return file_is_unusable(state->directory, state->db, err);
}

static bool run(struct state *state, const char *sql, struct error *err)
{
    return sqlite3_exec(state->db, sql, NULL, NULL, NULL) == SQLITE_OK ||
           database_failed(state, err);
}

bool state_open_file(const char *path, int flags, sqlite3 **db, int *version, struct error *err)
{
    enum { BUSY_TIMEOUT_MS = 10000 };
    sqlite3_stmt *query = NULL;
    bool ok = (sqlite3_open_v2(path, db, flags, NULL) == SQLITE_OK &&
               sqlite3_busy_timeout(*db, BUSY_TIMEOUT_MS) == SQLITE_OK &&
               sqlite3_prepare_v2(*db, "PRAGMA user_version", -1, &query, NULL) == SQLITE_OK &&
               sqlite3_step(query) == SQLITE_ROW) ||
              file_is_unusable(path, *db, err);
    *version = ok ? sqlite3_column_int(query, 0) : 0;
    sqlite3_finalize(query);
    if (*version > STATE_VERSION)
        return error_set(err, ERROR_SETUP,
                         "the state in %s has format version %d, and this tailrace knows only up "
                         "to %d. Use the newer tailrace that wrote it",
                         path, *version, STATE_VERSION);
    return ok;
}

static bool open_database(struct state *state, int flags, int *version, struct error *err)
{
    char *path = state_path(state->directory, DATABASE_FILE);
    bool ok = state_open_file(path, flags, &state->db, version, err);
    free(path);
    return ok;
}

struct lock *state_lock(struct state *state)
{
    return &state->lock;
}

bool state_is_in_use(const struct state *state)
{
    return lock_is_held(&state->lock);
}

bool state_is_taken(const char *directory)
{
    struct lock lock = lock_open(directory);
    bool is_taken = lock_is_held(&lock);
    lock_close(&lock);
    return is_taken;
}

static struct state *state_new(const char *directory)
{
    struct state *state = memory_zeroed(1, sizeof *state);
    state->directory = string_copy(directory);
    return state;
}

static bool create_schema(struct state *state, struct error *err)
{
    struct buffer sql = {0};
    buffer_printf(&sql,
                  "BEGIN; CREATE TABLE records (key TEXT PRIMARY KEY, value TEXT NOT NULL);"
                  " PRAGMA user_version = %d; COMMIT",
                  STATE_VERSION);
    bool ok = run(state, buffer_text(&sql), err);
    buffer_free(&sql);
    return ok;
}

struct state *state_own(const char *directory, struct error *err)
{
    struct state *state = state_new(directory);
    int version;
    if (lock_take(&state->lock, directory, err) &&
        open_database(state, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, &version, err) &&
        run(state, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL", err) &&
        (version || create_schema(state, err)))
        return state;
    state_close(state);
    return NULL;
}

struct state *state_observe(const char *directory, struct error *err)
{
    struct state *state = state_new(directory);
    int version = 0;
    state->lock = lock_open(directory);
    /* Opened for writing so that it can recover after a crash, and tidy its log files away. */
    if ((!state_exists(directory) || open_database(state, SQLITE_OPEN_READWRITE, &version, err)) &&
        (version || error_set(err, ERROR_SETUP,
                              "no job has run with the state directory %s. Name the job's own "
                              "with --state, or give its job file in the folder where it runs; for "
                              "a worker's job, add --group",
                              directory)))
        return state;
    state_close(state);
    return NULL;
}

void state_close(struct state *state)
{
    if (!state)
        return;
    state_discard(state);
    sqlite3_close(state->db);
    lock_close(&state->lock);
    free(state->directory);
    free(state);
}

#define WITH_LOGS(name) name "-wal", name "-shm", name

/* The names end with NULL. */
static bool remove_files(const char *directory, const char *const *names, struct error *err)
{
    bool ok = true;
    for (; ok && *names; names++) {
        char *path = state_path(directory, *names);
        ok = unlink(path) == 0 || errno == ENOENT ||
             error_set(err, ERROR_FATAL, "cannot remove %s: %s", path, strerror(errno));
        free(path);
    }
    return ok;
}

bool state_remove_side_files(const char *directory, bool keeps_hold_store, struct error *err)
{
    static const char *const names[] = {HOME_FILE, WITH_LOGS(DIRTY_STORE_FILE),
                                        WITH_LOGS(TASK_STORE_FILE), NULL},
                             *const hold_store[] = {WITH_LOGS(HOLD_STORE_FILE), NULL};
    return remove_files(directory, names, err) &&
           (keeps_hold_store || remove_files(directory, hold_store, err));
}

bool state_remove_cascade_store(const char *directory, struct error *err)
{
    static const char *const names[] = {CASCADE_STORE_FILE, CASCADE_STORE_FILE "-journal",
                                        CASCADE_MARKER_FILE, NULL};
    return remove_files(directory, names, err);
}

bool state_remove_staging(const char *directory, struct error *err)
{
    char *path = state_path(directory, STAGING_DIRECTORY);
    DIR *files = opendir(path);
    for (const struct dirent *entry; files && (entry = readdir(files));)
        unlinkat(dirfd(files), entry->d_name, 0); /* any failure shows in that of rmdir */
    if (files)
        closedir(files);
    bool ok = rmdir(path) == 0 || errno == ENOENT ||
              error_set(err, ERROR_FATAL, "cannot remove %s: %s", path, strerror(errno));
    free(path);
    return ok;
}

bool state_delete(struct state *state, struct error *err)
{
    static const char *const first[] = {WITH_LOGS(DATABASE_FILE), NULL}, *const last[] = {
                                                                             LIVE_STATS_FILE,
                                                                             LOCK_FILE, NULL};
    sqlite3_close(state->db);
    state->db = NULL;
    bool ok = remove_files(state->directory, first, err) &&
              state_remove_side_files(state->directory, false, err) &&
              state_remove_cascade_store(state->directory, err) &&
              state_remove_staging(state->directory, err) &&
              remove_files(state->directory, last, err);
    rmdir(state->directory);
    state_close(state);
    return ok;
}

bool state_has_record(struct state *state, const char *prefix)
{
    sqlite3_stmt *query = NULL;
    bool is_absent =
        sqlite3_prepare_v2(state->db, "SELECT 1 FROM records WHERE key >= ?1 AND key < ?1 || x'7F'",
                           -1, &query, NULL) == SQLITE_OK &&
        sqlite3_bind_text(query, 1, prefix, -1, SQLITE_STATIC) == SQLITE_OK &&
        sqlite3_step(query) == SQLITE_DONE;
    sqlite3_finalize(query);
    return !is_absent;
}

const struct map *state_staged(const struct state *state)
{
    return &state->staged;
}

static bool load(struct state *state, const char *sql, struct map *records, struct error *err)
{
    sqlite3_stmt *query = NULL;
    int step = sqlite3_prepare_v2(state->db, sql, -1, &query, NULL);
    while (query && (step = sqlite3_step(query)) == SQLITE_ROW)
        map_put(records, (const char *)sqlite3_column_text(query, 0),
                string_copy((const char *)sqlite3_column_text(query, 1)));
    bool ok = step == SQLITE_DONE || database_failed(state, err);
    sqlite3_finalize(query);
    return ok;
}

bool state_load(struct state *state, struct map *records, struct error *err)
{
    return load(state, "SELECT key, value FROM records ORDER BY key", records, err);
}

bool state_load_without_definitions(struct state *state, struct map *records, struct error *err)
{
    return load(state,
                "SELECT key, value FROM records WHERE key NOT GLOB '" RECORD_DEFINITION
                "*' ORDER BY key",
                records, err);
}

bool state_load_requests(struct state *state, struct map *records, struct error *err)
{
    return load(state,
                "SELECT key, value FROM records WHERE key GLOB '" RECORD_REQUEST "*' ORDER BY key",
                records, err);
}

void state_put(struct state *state, const char *key, const char *value)
{
    free(map_put(&state->staged, key, string_copy(value)));
}

void state_put_json(struct state *state, const char *key, cJSON *value)
{
    free(map_put(&state->staged, key, json_finish(value)));
}

void state_discard(struct state *state)
{
    map_free(&state->staged, free);
}

static bool write_record(struct state *state, const struct map_entry *record, struct error *err)
{
    const char *sql = record->value ? "INSERT INTO records VALUES (?1, ?2)"
                                      " ON CONFLICT (key) DO UPDATE SET value = ?2"
                                    : "DELETE FROM records WHERE key = ?1";
    sqlite3_stmt *write = NULL;
    bool ok = sqlite3_prepare_v2(state->db, sql, -1, &write, NULL) == SQLITE_OK &&
              sqlite3_bind_text(write, 1, record->key, -1, SQLITE_STATIC) == SQLITE_OK &&
              (!record->value ||
               sqlite3_bind_text(write, 2, record->value, -1, SQLITE_STATIC) == SQLITE_OK);
    ok = (ok && sqlite3_step(write) == SQLITE_DONE) || database_failed(state, err);
    sqlite3_finalize(write);
    return ok;
}

void state_move_staged(struct state *state, struct map *records)
{
    MAP_EACH(record, &state->staged)
        free(map_put(records, record->key, record->value));
    map_free(&state->staged, NULL);
}

bool state_write(struct state *state, const struct map *records, struct error *err)
{
    bool ok = run(state, "BEGIN IMMEDIATE", err);
    MAP_EACH(record, records)
        ok = ok && write_record(state, record, err);
    ok = ok && run(state, "COMMIT", err);
    if (!ok)
        sqlite3_exec(state->db, "ROLLBACK", NULL, NULL, NULL);
    return ok;
}

bool state_commit(struct state *state, struct error *err)
{
    bool ok = state_write(state, &state->staged, err);
    state_discard(state);
    return ok;
}
