#include "cdc/dirty/dirty_store.h"

#include "common/state/side_file.h"
#include "common/state/state.h"

/* The column `fate` is a record's status from the checkpoint `ended` on, and `former` its status
 * before that. A request to replay needs no checkpoint, so `ended` stays 0. The row comes last, so
 * that a scan need not read past it. */
#define SCHEMA                                                                                     \
    "CREATE TABLE dirty (id INTEGER PRIMARY KEY AUTOINCREMENT, begun, ended DEFAULT 0,"            \
    " fate DEFAULT 0, former DEFAULT 0, " FIELDS ")"
#define BRIEF_FIELDS "db, name, kind, stage, copied, ordinal, bytes"
#define FIELDS_BUT_ROW                                                                             \
    BRIEF_FIELDS ", job, op, message, key, identity, file, pos, row_number, channel, version,"     \
                 " settings, time_ms"
#define FIELDS FIELDS_BUT_ROW ", row"
#define STATUS "CASE WHEN ended > ?1 THEN former ELSE fate END"
#define WHERE_FILTERED                                                                             \
    " WHERE id BETWEEN ?2 AND ?3 AND begun <= ?1 AND passes(?4, id, " STATUS                       \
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

_Static_assert(DIRTY_DISCARDED == 3, "the first settled status; those are not replicated");

/* The tables that are replicated through the sink. SQLite's sequence is among them, so that no id
 * is given twice. */
static const struct side_table tables[] = {
    {.name = "sqlite_sequence"},
    {"dirty", "id, begun, ended, fate, former, " FIELDS_BUT_ROW ", NULL", .condition = "fate < 3"},
    {0}};

struct dirty_store {
    struct side_file file;
    uint64_t sequence;        /* of the checkpoint in view; after recovery, of the next one */
    bool has_filter_function; /* passes() is registered with SQLite */
};

static void passes(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count;
    struct dirty dirty = {.id = sqlite3_value_int64(arguments[1]),
                          .status = sqlite3_value_int64(arguments[2]),
                          .db = (const char *)sqlite3_value_text(arguments[3]),
                          .table = (const char *)sqlite3_value_text(arguments[4]),
                          .kind = (const char *)sqlite3_value_text(arguments[5]),
                          .stage = sqlite3_value_int64(arguments[6])};
    bool is_whole = dirty.db && dirty.table && (uint64_t)dirty.status <= DIRTY_REPLAYED &&
                    (uint64_t)dirty.stage < ROW_ERROR_STAGES;
    if (is_whole)
        sqlite3_result_int(
            call, dirty_filter_passes(sqlite3_value_pointer(arguments[0], "dirty_filter"), &dirty));
    else
        sqlite3_result_error(call, "a record is damaged", -1);
}

struct dirty_store *dirty_store_open(const char *directory, uint64_t sequence, struct error *err)
{
    struct dirty_store *dirty_store = memory_zeroed(1, sizeof *dirty_store);
    *dirty_store = (struct dirty_store){side_file_new(DIRTY_STORE_FILE, "dirty records", SCHEMA,
                                                      "PRAGMA synchronous = FULL", tables),
                                        .sequence = sequence};
    if (side_file_open(&dirty_store->file, directory, err))
        return dirty_store;
    dirty_store_close(dirty_store);
    return NULL;
}

void dirty_store_close(struct dirty_store *dirty_store)
{
    if (!dirty_store)
        return;
    side_file_close(&dirty_store->file);
    free(dirty_store);
}

static sqlite3_stmt *prepare(struct dirty_store *dirty_store, const char *sql,
                             const struct dirty_filter *filter)
{
    enum { ARGUMENTS = 7 };
    struct side_file *file = &dirty_store->file;
    if (!dirty_store->has_filter_function)
        sqlite3_create_function(file->db, "passes", ARGUMENTS, SQLITE_UTF8, NULL, passes, NULL,
                                NULL);
    dirty_store->has_filter_function = true;
    sqlite3_stmt *statement =
        side_file_prepare(file, sql,
                          NUMBERS((int64_t)dirty_store->sequence, filter->first_id,
                                  filter->last_id ? filter->last_id : INT64_MAX));
    sqlite3_bind_pointer(statement, 4, (void *)filter, "dirty_filter", NULL);
    return statement;
}

static struct dirty read_record(sqlite3_stmt *query)
{
    enum { ID, STATUS_NOW, FIRST_FIELD };
    struct dirty dirty = {.id = sqlite3_column_int64(query, ID),
                          .status = sqlite3_column_int64(query, STATUS_NOW)};
    for (int column = FIRST_FIELD; column < sqlite3_column_count(query); column++) {
        void *member = (char *)&dirty + fields[column - FIRST_FIELD].offset;
        if (fields[column - FIRST_FIELD].is_text)
            *(const char **)member = (const char *)sqlite3_column_text(query, column);
        else
            *(int64_t *)member = sqlite3_column_int64(query, column);
    }
    return dirty;
}

bool dirty_store_each(struct dirty_store *dirty_store, const struct dirty_filter *filter,
                      bool with_texts,
                      bool (*visit)(void *context, const struct dirty *dirty, struct error *err),
                      void *context, struct error *err)
{
    if (!dirty_store->file.db)
        return true;
    sqlite3_stmt *query = prepare(
        dirty_store,
        filter->latest ? "SELECT id, " STATUS ", " FIELDS " FROM dirty" WHERE_FILTERED
                         " ORDER BY id DESC LIMIT ?5"
        : with_texts ? "SELECT id, " STATUS ", " FIELDS " FROM dirty" WHERE_FILTERED " ORDER BY id"
                     : "SELECT id, " STATUS ", " BRIEF_FIELDS " FROM dirty" WHERE_FILTERED
                       " ORDER BY id",
        filter);
    if (filter->latest)
        sqlite3_bind_int64(query, 5, filter->latest);
    int step = SQLITE_ERROR;
    bool ok = true;
    while (ok && (step = sqlite3_step(query)) == SQLITE_ROW) {
        struct dirty dirty = read_record(query);
        ok = visit(context, &dirty, err);
    }
    return side_file_finish(&dirty_store->file, query, step, err) && ok;
}

bool dirty_store_recover(struct dirty_store *dirty_store, struct side_replication *replication,
                         int64_t spare_bytes, struct error *err)
{
    long long last = (long long)dirty_store->sequence++;
    if (!side_replication_attach(replication, &dirty_store->file, err))
        return false;
    if (!dirty_store->file.db)
        return true;
    char *sql =
        sqlite3_mprintf("BEGIN IMMEDIATE; DELETE FROM dirty WHERE begun > %lld;"
                        " UPDATE dirty SET fate = former, ended = 0 WHERE ended > %lld;"
                        " DELETE FROM dirty WHERE fate >= %d AND"
                        " (SELECT SUM(bytes) FROM dirty WHERE fate >= %d) > %lld; COMMIT",
                        last, last, DIRTY_DISCARDED, DIRTY_DISCARDED, (long long)spare_bytes);
    bool ok = side_file_run(&dirty_store->file, sql, err);
    sqlite3_free(sql);
    return ok;
}

bool dirty_store_add(struct dirty_store *dirty_store, struct dirty *dirty, struct error *err)
{
    static const char sql[] =
        "INSERT INTO dirty (begun, " FIELDS ")"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    if (!side_file_begin(&dirty_store->file, err))
        return false;
    sqlite3_stmt *insert =
        side_file_prepare(&dirty_store->file, sql, NUMBERS((int64_t)dirty_store->sequence));
    for (int i = 0; i < (int)COUNT_OF(fields); i++) {
        const void *member = (const char *)dirty + fields[i].offset;
        int bound =
            fields[i].is_text
                ? sqlite3_bind_text(insert, i + 2, *(const char *const *)member, -1, SQLITE_STATIC)
                : sqlite3_bind_int64(insert, i + 2, *(const int64_t *)member);
        if (bound != SQLITE_OK)
            return side_file_finish(&dirty_store->file, insert, bound, err);
    }
    bool ok = side_file_step(&dirty_store->file, insert, NULL, err);
    dirty->id = sqlite3_last_insert_rowid(dirty_store->file.db);
    return ok;
}

bool dirty_store_mark(struct dirty_store *dirty_store, const struct dirty_filter *filter,
                      enum dirty_status status, struct error *err)
{
    if (!dirty_store->file.db)
        return true;
    if (!side_file_begin(&dirty_store->file, err))
        return false;
    sqlite3_stmt *update = prepare(
        dirty_store,
        status <= DIRTY_REPLAYING
            ? "UPDATE dirty SET fate = ?5" WHERE_FILTERED
            : "UPDATE dirty SET former = CASE WHEN ended = ?1 THEN former ELSE fate END, fate = ?5,"
              " ended = ?1" WHERE_FILTERED,
        filter);
    sqlite3_bind_int(update, 5, (int)status);
    return side_file_step(&dirty_store->file, update, NULL, err);
}

bool dirty_store_save(struct dirty_store *dirty_store, bool follows, struct error *err)
{
    dirty_store->sequence += follows;
    return side_file_commit(&dirty_store->file, err);
}
