#include "cdc/state/state.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cdc/base/clock.h"
#include "cdc/base/file.h"
#include "cdc/base/text.h"
#include "cdc/model/records.h"
#include "cdc/state/vitals.h"

#define DATABASE_FILE "state.db"
#define LOCK_FILE "lock"

struct state {
    char *directory;
    int lock;
    int64_t next_sign_ms;
    sqlite3 *db;
    struct map staged; /* a NULL value is a removal */
};

/* Never starts with "file:", which SQLite would read as a URI. */
char *state_path(const char *directory, const char *name)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s%s/%s", *directory == '/' ? "" : "./", directory, name);
    return buffer_take(&path);
}

bool state_exists(const char *directory)
{
    char *path = state_path(directory, DATABASE_FILE);
    bool exists = access(path, F_OK) == 0 || errno == EACCES;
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

static void open_lock(struct state *state, int flags)
{
    char *path = state_path(state->directory, LOCK_FILE);
    state->lock = open(path, flags | O_CLOEXEC, 0666);
    free(path);
}

/* The kernel drops the lock with its owner, so no crash leaves one behind. It belongs to the open
 * file, since a process's would go as soon as any of its threads had looked at the state. The
 * file's content only names the owner. */
static bool take_lock(struct state *state, struct error *err)
{
    enum { PID_DIGITS = 10 };
    if (file_make_directories(state->directory))
        open_lock(state, O_RDWR | O_CREAT);
    if (state->lock >= 0 &&
        fcntl(state->lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0) {
        dprintf(state->lock, "%-*d", PID_DIGITS, (int)getpid());
        return true;
    }
    char owner[PID_DIGITS + 1] = "";
    if (state_is_in_use(state)) {
        file_read_at(state->lock, owner, PID_DIGITS, 0);
        return error_set(err, ERROR_SETUP,
                         "the state directory %s is in use by another tailrace (process %ld). Stop "
                         "that one, or give this job its own --state",
                         state->directory, strtol(owner, NULL, 10));
    }
    return error_set(err, ERROR_SETUP,
                     "cannot use %s as the state directory: %s. Choose another with --state",
                     state->directory, strerror(errno));
}

bool state_is_taken(const char *directory)
{
    struct state state = {.directory = (char *)directory, .lock = -1};
    open_lock(&state, O_RDONLY);
    bool is_taken = state_is_in_use(&state);
    if (state.lock >= 0)
        close(state.lock);
    return is_taken;
}

bool state_is_in_use(const struct state *state)
{
    struct flock owner = {.l_type = F_WRLCK};
    return state->lock >= 0 && fcntl(state->lock, F_OFD_GETLK, &owner) == 0 &&
           owner.l_type != F_UNLCK;
}

/* By the lock file's time, so that an idle job need not commit. */
void state_show_life(struct state *state)
{
    enum { INTERVAL_MS = 1000 };
    if (clock_steady_ms() < state->next_sign_ms)
        return;
    state->next_sign_ms = clock_steady_ms() + INTERVAL_MS;
    futimens(state->lock, NULL);
}

int64_t state_silence_ms(const struct state *state)
{
    struct stat info;
    return fstat(state->lock, &info) == 0 ? clock_wall_ms() - info.st_mtime * 1000 : 0;
}

static struct state *state_new(const char *directory)
{
    struct state *state = memory_zeroed(1, sizeof *state);
    state->directory = string_copy(directory);
    state->lock = -1;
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
    if (take_lock(state, err) &&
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
    open_lock(state, O_RDONLY);
    /* Opened for writing so that it can recover after a crash, and tidy its log files away. */
    if ((!state_exists(directory) || open_database(state, SQLITE_OPEN_READWRITE, &version, err)) &&
        (version || error_set(err, ERROR_SETUP,
                              "no job has run with the state directory %s. Name the job's own "
                              "with --state, or give its job file",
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
    if (state->lock >= 0)
        close(state->lock);
    free(state->directory);
    free(state);
}

bool state_delete(struct state *state, struct error *err)
{
#define WITH_LOGS(name) name "-wal", name "-shm", name
    static const char *const names[] = {WITH_LOGS(DATABASE_FILE),
                                        WITH_LOGS(QUARANTINE_FILE),
                                        WITH_LOGS(VAULT_FILE),
                                        WITH_LOGS(AGENDA_FILE),
                                        VITALS_FILE,
                                        LOCK_FILE};
    sqlite3_close(state->db);
    state->db = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(names); i++) {
        char *path = state_path(state->directory, names[i]);
        ok = unlink(path) == 0 || errno == ENOENT ||
             error_set(err, ERROR_FATAL, "cannot remove %s: %s", path, strerror(errno));
        free(path);
    }
    rmdir(state->directory);
    state_close(state);
    return ok;
}

bool state_has_request(struct state *state)
{
    sqlite3_stmt *query = NULL;
    bool found =
        sqlite3_prepare_v2(state->db, "SELECT 1 FROM records WHERE key GLOB '" RECORD_REQUEST "*'",
                           -1, &query, NULL) == SQLITE_OK &&
        sqlite3_step(query) == SQLITE_ROW;
    sqlite3_finalize(query);
    return found;
}

void records_compare(const struct map *from, const struct map *to, struct map *changes)
{
    MAP_EACH(record, from)
        if (!map_get(to, record->key) && !text_after(record->key, RECORD_REQUEST))
            map_put(changes, record->key, NULL);
    MAP_EACH(record, to)
        if (!text_equal(map_get(from, record->key), record->value) &&
            !text_after(record->key, RECORD_REQUEST))
            map_put(changes, record->key, record->value);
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

cJSON *records_parse(const struct map *records, const char *key)
{
    const char *text = map_get(records, key);
    return text ? cJSON_Parse(text) : NULL;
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
    bool ok = sqlite3_prepare_v2(state->db, sql, -1, &write, NULL) == SQLITE_OK;
    if (ok) {
        sqlite3_bind_text(write, 1, record->key, -1, SQLITE_STATIC);
        if (record->value)
            sqlite3_bind_text(write, 2, record->value, -1, SQLITE_STATIC);
    }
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
