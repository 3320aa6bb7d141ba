#include "cdc/check/tally.h"

#include <sqlite3.h>

struct tally {
    sqlite3 *db;
    sqlite3_stmt *add, *excuse;
    bool has_failed;
    struct error failure;
};

static bool check(struct tally *tally, bool ok)
{
    if (!ok && !tally->has_failed)
        error_set(&tally->failure, ERROR_FATAL,
                  "cannot keep the rows' digests in a temporary file: %s. Point TMPDIR at a disk "
                  "with room",
                  sqlite3_errmsg(tally->db));
    tally->has_failed |= !ok;
    return !tally->has_failed;
}

static bool report(const struct tally *tally, struct error *err)
{
    if (tally->has_failed)
        *err = tally->failure;
    return !tally->has_failed;
}

static bool prepare(struct tally *tally, const char *sql, sqlite3_stmt **statement)
{
    return check(tally, sqlite3_prepare_v2(tally->db, sql, -1, statement, NULL) == SQLITE_OK);
}

static void run(struct tally *tally, sqlite3_stmt *statement)
{
    check(tally, sqlite3_step(statement) == SQLITE_DONE);
    sqlite3_reset(statement);
}

struct tally *tally_new(struct error *err)
{
    static const char schema[] =
        "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384; PRAGMA temp_store = FILE; BEGIN;"
        "CREATE TABLE seen (key TEXT, hash INT, side INT);"
        "CREATE TABLE differing (of INT, key TEXT, most INT, least INT, PRIMARY KEY (of, key)) "
        "WITHOUT ROWID";
    struct tally *tally = memory_zeroed(1, sizeof *tally);
    if (check(tally, sqlite3_open("", &tally->db) == SQLITE_OK &&
                         sqlite3_exec(tally->db, schema, NULL, NULL, NULL) == SQLITE_OK) &&
        prepare(tally, "INSERT INTO seen VALUES (?, ?, ?)", &tally->add) &&
        prepare(tally, "DELETE FROM differing WHERE of = ?1 AND key BETWEEN ?2 AND ?3",
                &tally->excuse))
        return tally;
    report(tally, err);
    tally_free(tally);
    return NULL;
}

void tally_free(struct tally *tally)
{
    if (!tally)
        return;
    sqlite3_finalize(tally->add);
    sqlite3_finalize(tally->excuse);
    sqlite3_close(tally->db);
    free(tally);
}

void tally_add(struct tally *tally, enum side side, const struct digest *digest)
{
    check(tally, sqlite3_bind_text64(tally->add, 1, digest->key.data, digest->key.length,
                                     SQLITE_STATIC, SQLITE_UTF8) == SQLITE_OK);
    sqlite3_bind_int64(tally->add, 2, (int64_t)digest->hash);
    sqlite3_bind_int(tally->add, 3, side);
    run(tally, tally->add);
}

bool tally_close_table(struct tally *tally, size_t table, uint64_t *differences, struct error *err)
{
    sqlite3_stmt *compare = NULL;
    if (prepare(tally,
                "INSERT INTO differing SELECT ?, key, max(balance), min(balance) FROM"
                " (SELECT key, sum(side) AS balance FROM seen GROUP BY key, hash HAVING balance) "
                "GROUP BY key",
                &compare)) {
        sqlite3_bind_int64(compare, 1, (int64_t)table);
        run(tally, compare);
        *differences = (uint64_t)sqlite3_changes(tally->db);
        check(tally, sqlite3_exec(tally->db, "DELETE FROM seen", NULL, NULL, NULL) == SQLITE_OK);
    }
    sqlite3_finalize(compare);
    return report(tally, err);
}

uint64_t tally_excuse(struct tally *tally, size_t table, const struct buffer *key)
{
    /* Every key begins with the character between these two. */
    sqlite3_bind_int64(tally->excuse, 1, (int64_t)table);
    sqlite3_bind_text(tally->excuse, 2, key ? key->data : "z", key ? (int)key->length : 1,
                      SQLITE_STATIC);
    sqlite3_bind_text(tally->excuse, 3, key ? key->data : "|", key ? (int)key->length : 1,
                      SQLITE_STATIC);
    run(tally, tally->excuse);
    return (uint64_t)sqlite3_changes(tally->db);
}

bool tally_list(struct tally *tally, size_t table,
                void (*take)(void *context, enum difference difference, const char *key),
                void *context, struct error *err)
{
    sqlite3_stmt *list = NULL;
    if (prepare(
            tally,
            "SELECT key, most > 0, least < 0 FROM differing WHERE of = ? ORDER BY length(key), key",
            &list)) {
        sqlite3_bind_int64(list, 1, (int64_t)table);
        int step;
        while ((step = sqlite3_step(list)) == SQLITE_ROW)
            take(context,
                 !sqlite3_column_int(list, 2)   ? DIFFERENCE_MISSING
                 : !sqlite3_column_int(list, 1) ? DIFFERENCE_EXTRA
                                                : DIFFERENCE_CHANGED,
                 (const char *)sqlite3_column_text(list, 0));
        check(tally, step == SQLITE_DONE);
    }
    sqlite3_finalize(list);
    return report(tally, err);
}
