#include "cdc/quality/quarantine.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "cdc/state/state.h"

/* `fate` holds from the checkpoint `ended` on, and `former` before it. A request to replay needs no
 * checkpoint, so `ended` stays 0. The row comes last, so that a scan need not read past it. */
#define SCHEMA                                                                                     \
    "CREATE TABLE dirty (id INTEGER PRIMARY KEY AUTOINCREMENT, begun, ended DEFAULT 0,"            \
    " fate DEFAULT 0, former DEFAULT 0, " FIELDS ")"
#define BRIEF_FIELDS "db, name, kind, stage, copied, ordinal, bytes"
#define FIELDS                                                                                     \
    BRIEF_FIELDS ", job, op, message, key, identity, file, pos, row_number, channel, version,"     \
                 " settings, time_ms, row"
#define FATE "CASE WHEN ended > ?1 THEN former ELSE fate END"
#define SIFTED                                                                                     \
    " WHERE id BETWEEN ?2 AND ?3 AND begun <= ?1 AND passes(?4, id, " FATE                         \
    ", db, name, kind, stage)"

#define TEXT(member)                                                                               \
    {                                                                                              \
        offsetof(struct dirty, member), true                                                       \
    }
#define NUMBER(member)                                                                             \
    {                                                                                              \
        offsetof(struct dirty, member), false                                                      \
    }

/* In the order of FIELDS. */
static const struct {
    size_t offset;
    bool is_text;
} fields[] = {TEXT(db),        TEXT(table),    TEXT(kind),     NUMBER(stage),   NUMBER(is_copied),
              NUMBER(ordinal), NUMBER(bytes),  TEXT(job),      TEXT(op),        TEXT(message),
              TEXT(key),       TEXT(identity), TEXT(file),     NUMBER(offset),  NUMBER(row_number),
              NUMBER(channel), TEXT(version),  TEXT(settings), NUMBER(time_ms), TEXT(row)};

struct quarantine {
    char *path;
    sqlite3 *db; /* NULL until there is a record */
    sqlite3_stmt *insert;
    uint64_t sequence; /* that it shows; for the owner, the next */
};

static bool failed(const struct quarantine *quarantine, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "cannot use the dirty records in %s: %s. Check the disk, its free space and "
                     "the directory's permissions",
                     quarantine->path, sqlite3_errmsg(quarantine->db));
}

static bool run(struct quarantine *quarantine, const char *sql, struct error *err)
{
    return sqlite3_exec(quarantine->db, sql, NULL, NULL, NULL) == SQLITE_OK ||
           failed(quarantine, err);
}

static void passes(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count;
    struct dirty dirty = {.id = sqlite3_value_int64(arguments[1]),
                          .fate = sqlite3_value_int64(arguments[2]),
                          .db = (const char *)sqlite3_value_text(arguments[3]),
                          .table = (const char *)sqlite3_value_text(arguments[4]),
                          .kind = (const char *)sqlite3_value_text(arguments[5]),
                          .stage = sqlite3_value_int64(arguments[6])};
    bool is_whole = dirty.db && dirty.table && (uint64_t)dirty.fate <= FATE_REPLAYED &&
                    (uint64_t)dirty.stage < FLAW_STAGES;
    if (is_whole)
        sqlite3_result_int(call,
                           sieve_passes(sqlite3_value_pointer(arguments[0], "sieve"), &dirty));
    else
        sqlite3_result_error(call, "a record is damaged", -1);
}

static bool make_schema(struct quarantine *quarantine, struct error *err)
{
    char *sql = sqlite3_mprintf("PRAGMA journal_mode = WAL; BEGIN; " SCHEMA
                                "; PRAGMA user_version = %d; COMMIT",
                                STATE_VERSION);
    bool ok = run(quarantine, sql, err);
    sqlite3_free(sql);
    return ok;
}

static bool connect_to(struct quarantine *quarantine, bool creates, struct error *err)
{
    enum { ARGUMENTS = 7, PRIVATE = 0600 };
    int version;
    if (creates && access(quarantine->path, F_OK) != 0) /* since it holds rows */
        close(open(quarantine->path, O_CREAT | O_WRONLY | O_CLOEXEC, PRIVATE));
    if (!state_open_file(quarantine->path, SQLITE_OPEN_READWRITE, &quarantine->db, &version, err))
        return false;
    if (!version && !creates) {
        sqlite3_close(quarantine->db);
        quarantine->db = NULL;
        return true;
    }
    sqlite3_create_function(quarantine->db, "passes", ARGUMENTS, SQLITE_UTF8, NULL, passes, NULL,
                            NULL);
    return run(quarantine, "PRAGMA synchronous = FULL", err) &&
           (version || make_schema(quarantine, err));
}

struct quarantine *quarantine_open(const char *directory, uint64_t sequence, struct error *err)
{
    struct quarantine *quarantine = memory_zeroed(1, sizeof *quarantine);
    *quarantine =
        (struct quarantine){.path = state_path(directory, QUARANTINE_FILE), .sequence = sequence};
    if (access(quarantine->path, F_OK) != 0 || connect_to(quarantine, false, err))
        return quarantine;
    quarantine_close(quarantine);
    return NULL;
}

void quarantine_close(struct quarantine *quarantine)
{
    if (!quarantine)
        return;
    sqlite3_finalize(quarantine->insert);
    sqlite3_close(quarantine->db);
    free(quarantine->path);
    free(quarantine);
}

/* NULL on failure. */
static sqlite3_stmt *prepare(struct quarantine *quarantine, const char *sql,
                             const struct sieve *sieve)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(quarantine->db, sql, -1, &statement, NULL) != SQLITE_OK)
        return NULL;
    sqlite3_bind_int64(statement, 1, (int64_t)quarantine->sequence);
    sqlite3_bind_int64(statement, 2, sieve->first_id);
    sqlite3_bind_int64(statement, 3, sieve->last_id ? sieve->last_id : INT64_MAX);
    sqlite3_bind_pointer(statement, 4, (void *)sieve, "sieve", NULL);
    return statement;
}

static struct dirty read_record(sqlite3_stmt *query)
{
    enum { ID, FATE_NOW, FIRST_FIELD };
    struct dirty dirty = {.id = sqlite3_column_int64(query, ID),
                          .fate = sqlite3_column_int64(query, FATE_NOW)};
    for (int column = FIRST_FIELD; column < sqlite3_column_count(query); column++) {
        void *member = (char *)&dirty + fields[column - FIRST_FIELD].offset;
        if (fields[column - FIRST_FIELD].is_text)
            *(const char **)member = (const char *)sqlite3_column_text(query, column);
        else
            *(int64_t *)member = sqlite3_column_int64(query, column);
    }
    return dirty;
}

bool quarantine_each(struct quarantine *quarantine, const struct sieve *sieve, bool with_texts,
                     bool (*visit)(void *context, const struct dirty *dirty, struct error *err),
                     void *context, struct error *err)
{
    if (!quarantine->db)
        return true;
    sqlite3_stmt *query = prepare(
        quarantine,
        with_texts ? "SELECT id, " FATE ", " FIELDS " FROM dirty" SIFTED " ORDER BY id"
                   : "SELECT id, " FATE ", " BRIEF_FIELDS " FROM dirty" SIFTED " ORDER BY id",
        sieve);
    int step = SQLITE_ERROR;
    bool ok = true;
    while (ok && query && (step = sqlite3_step(query)) == SQLITE_ROW) {
        struct dirty dirty = read_record(query);
        ok = visit(context, &dirty, err);
    }
    ok = ok && (step == SQLITE_DONE || failed(quarantine, err));
    sqlite3_finalize(query);
    return ok;
}

bool quarantine_recover(struct quarantine *quarantine, int64_t spare_bytes, struct error *err)
{
    long long last = (long long)quarantine->sequence++;
    if (!quarantine->db)
        return true;
    char *sql = sqlite3_mprintf("BEGIN IMMEDIATE; DELETE FROM dirty WHERE begun > %lld;"
                                " UPDATE dirty SET fate = former, ended = 0 WHERE ended > %lld;"
                                " DELETE FROM dirty WHERE fate >= %d AND"
                                " (SELECT SUM(bytes) FROM dirty WHERE fate >= %d) > %lld; COMMIT",
                                last, last, FATE_DISCARDED, FATE_DISCARDED, (long long)spare_bytes);
    bool ok = run(quarantine, sql, err);
    sqlite3_free(sql);
    return ok;
}

static bool begin(struct quarantine *quarantine, struct error *err)
{
    return !sqlite3_get_autocommit(quarantine->db) || run(quarantine, "BEGIN IMMEDIATE", err);
}

bool quarantine_add(struct quarantine *quarantine, struct dirty *dirty, struct error *err)
{
    static const char sql[] =
        "INSERT INTO dirty (begun, " FIELDS ")"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    if ((!quarantine->db && !connect_to(quarantine, true, err)) || !begin(quarantine, err))
        return false;
    if (!quarantine->insert &&
        sqlite3_prepare_v2(quarantine->db, sql, -1, &quarantine->insert, NULL) != SQLITE_OK)
        return failed(quarantine, err);
    sqlite3_stmt *insert = quarantine->insert;
    bool ok = sqlite3_bind_int64(insert, 1, (int64_t)quarantine->sequence) == SQLITE_OK;
    for (int i = 0; ok && i < (int)COUNT_OF(fields); i++) {
        const void *member = (const char *)dirty + fields[i].offset;
        ok =
            (fields[i].is_text
                 ? sqlite3_bind_text(insert, i + 2, *(const char *const *)member, -1, SQLITE_STATIC)
                 : sqlite3_bind_int64(insert, i + 2, *(const int64_t *)member)) == SQLITE_OK;
    }
    ok = (ok && sqlite3_step(insert) == SQLITE_DONE) || failed(quarantine, err);
    dirty->id = sqlite3_last_insert_rowid(quarantine->db);
    sqlite3_reset(insert);
    return ok;
}

bool quarantine_mark(struct quarantine *quarantine, const struct sieve *sieve, enum fate fate,
                     struct error *err)
{
    if (!quarantine->db)
        return true;
    if (!begin(quarantine, err))
        return false;
    sqlite3_stmt *update = prepare(
        quarantine,
        fate <= FATE_REPLAYING
            ? "UPDATE dirty SET fate = ?5" SIFTED
            : "UPDATE dirty SET former = CASE WHEN ended = ?1 THEN former ELSE fate END, fate = ?5,"
              " ended = ?1" SIFTED,
        sieve);
    bool ok = (update && sqlite3_bind_int(update, 5, (int)fate) == SQLITE_OK &&
               sqlite3_step(update) == SQLITE_DONE) ||
              failed(quarantine, err);
    sqlite3_finalize(update);
    return ok;
}

bool quarantine_save(struct quarantine *quarantine, bool follows, struct error *err)
{
    quarantine->sequence += follows;
    return !quarantine->db || sqlite3_get_autocommit(quarantine->db) ||
           run(quarantine, "COMMIT", err);
}
