#include "cdc/dirty/quarantine.h"

#include "common/state/side_file.h"
#include "common/state/state.h"

/* `fate` holds from the checkpoint `ended` on, and `former` before it. A request to replay needs no
 * checkpoint, so `ended` stays 0. The row comes last, so that a scan need not read past it. */
#define SCHEMA                                                                                     \
    "CREATE TABLE dirty (id INTEGER PRIMARY KEY AUTOINCREMENT, begun, ended DEFAULT 0,"            \
    " fate DEFAULT 0, former DEFAULT 0, " FIELDS ")"
#define BRIEF_FIELDS "db, name, kind, stage, copied, ordinal, bytes"
#define FIELDS_BUT_ROW                                                                             \
    BRIEF_FIELDS ", job, op, message, key, identity, file, pos, row_number, channel, version,"     \
                 " settings, time_ms"
#define FIELDS FIELDS_BUT_ROW ", row"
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

_Static_assert(FATE_DISCARDED == 3, "the first of the fates that are settled, and do not travel");

/* With the sequence, so that no id is given twice. */
static const struct side_table tables[] = {
    {.name = "sqlite_sequence"},
    {"dirty", "id, begun, ended, fate, former, " FIELDS_BUT_ROW ", NULL", .condition = "fate < 3"},
    {0}};

struct quarantine {
    struct side_file file;
    uint64_t sequence; /* that it shows; for the owner, the next */
    bool has_sieve;    /* as an SQL function */
};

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

struct quarantine *quarantine_open(const char *directory, uint64_t sequence, struct error *err)
{
    struct quarantine *quarantine = memory_zeroed(1, sizeof *quarantine);
    *quarantine = (struct quarantine){
        {QUARANTINE_FILE, "dirty records", SCHEMA, "PRAGMA synchronous = FULL", .tables = tables},
        .sequence = sequence};
    if (side_file_open(&quarantine->file, directory, err))
        return quarantine;
    quarantine_close(quarantine);
    return NULL;
}

void quarantine_close(struct quarantine *quarantine)
{
    if (!quarantine)
        return;
    side_file_close(&quarantine->file);
    free(quarantine);
}

static sqlite3_stmt *prepare(struct quarantine *quarantine, const char *sql,
                             const struct sieve *sieve)
{
    enum { ARGUMENTS = 7 };
    struct side_file *file = &quarantine->file;
    if (!quarantine->has_sieve)
        sqlite3_create_function(file->db, "passes", ARGUMENTS, SQLITE_UTF8, NULL, passes, NULL,
                                NULL);
    quarantine->has_sieve = true;
    sqlite3_stmt *statement =
        side_file_prepare(file, sql,
                          NUMBERS((int64_t)quarantine->sequence, sieve->first_id,
                                  sieve->last_id ? sieve->last_id : INT64_MAX));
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
    if (!quarantine->file.db)
        return true;
    sqlite3_stmt *query = prepare(
        quarantine,
        sieve->latest ? "SELECT id, " FATE ", " FIELDS " FROM dirty" SIFTED
                        " ORDER BY id DESC LIMIT ?5"
        : with_texts ? "SELECT id, " FATE ", " FIELDS " FROM dirty" SIFTED " ORDER BY id"
                     : "SELECT id, " FATE ", " BRIEF_FIELDS " FROM dirty" SIFTED " ORDER BY id",
        sieve);
    if (sieve->latest)
        sqlite3_bind_int64(query, 5, sieve->latest);
    int step = SQLITE_ERROR;
    bool ok = true;
    while (ok && (step = sqlite3_step(query)) == SQLITE_ROW) {
        struct dirty dirty = read_record(query);
        ok = visit(context, &dirty, err);
    }
    return side_file_finish(&quarantine->file, query, step, err) && ok;
}

bool quarantine_recover(struct quarantine *quarantine, struct luggage *luggage, int64_t spare_bytes,
                        struct error *err)
{
    long long last = (long long)quarantine->sequence++;
    if (!luggage_take_on(luggage, &quarantine->file, err))
        return false;
    if (!quarantine->file.db)
        return true;
    char *sql = sqlite3_mprintf("BEGIN IMMEDIATE; DELETE FROM dirty WHERE begun > %lld;"
                                " UPDATE dirty SET fate = former, ended = 0 WHERE ended > %lld;"
                                " DELETE FROM dirty WHERE fate >= %d AND"
                                " (SELECT SUM(bytes) FROM dirty WHERE fate >= %d) > %lld; COMMIT",
                                last, last, FATE_DISCARDED, FATE_DISCARDED, (long long)spare_bytes);
    bool ok = side_file_run(&quarantine->file, sql, err);
    sqlite3_free(sql);
    return ok;
}

bool quarantine_add(struct quarantine *quarantine, struct dirty *dirty, struct error *err)
{
    static const char sql[] =
        "INSERT INTO dirty (begun, " FIELDS ")"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    if (!side_file_begin(&quarantine->file, err))
        return false;
    sqlite3_stmt *insert =
        side_file_prepare(&quarantine->file, sql, NUMBERS((int64_t)quarantine->sequence));
    for (int i = 0; i < (int)COUNT_OF(fields); i++) {
        const void *member = (const char *)dirty + fields[i].offset;
        int bound =
            fields[i].is_text
                ? sqlite3_bind_text(insert, i + 2, *(const char *const *)member, -1, SQLITE_STATIC)
                : sqlite3_bind_int64(insert, i + 2, *(const int64_t *)member);
        if (bound != SQLITE_OK)
            return side_file_finish(&quarantine->file, insert, bound, err);
    }
    bool ok = side_file_step(&quarantine->file, insert, NULL, err);
    dirty->id = sqlite3_last_insert_rowid(quarantine->file.db);
    return ok;
}

bool quarantine_mark(struct quarantine *quarantine, const struct sieve *sieve, enum fate fate,
                     struct error *err)
{
    if (!quarantine->file.db)
        return true;
    if (!side_file_begin(&quarantine->file, err))
        return false;
    sqlite3_stmt *update = prepare(
        quarantine,
        fate <= FATE_REPLAYING
            ? "UPDATE dirty SET fate = ?5" SIFTED
            : "UPDATE dirty SET former = CASE WHEN ended = ?1 THEN former ELSE fate END, fate = ?5,"
              " ended = ?1" SIFTED,
        sieve);
    sqlite3_bind_int(update, 5, (int)fate);
    return side_file_step(&quarantine->file, update, NULL, err);
}

bool quarantine_save(struct quarantine *quarantine, bool follows, struct error *err)
{
    quarantine->sequence += follows;
    return side_file_commit(&quarantine->file, err);
}
