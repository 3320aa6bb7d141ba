#include "cdc/check/row_diff.h"

#include <sqlite3.h>

struct row_diff {
    sqlite3 *db;
    sqlite3_stmt *add, *remove;
    bool has_failed;
    struct error failure;
};

static bool check(struct row_diff *row_diff, bool ok)
{
    if (!ok && !row_diff->has_failed)
        error_set(&row_diff->failure, ERROR_FATAL,
                  "cannot keep the rows' digests in a temporary file: %s. Point TMPDIR at a disk "
                  "with room",
                  sqlite3_errmsg(row_diff->db));
    row_diff->has_failed |= !ok;
    return !row_diff->has_failed;
}

static bool report(const struct row_diff *row_diff, struct error *err)
{
    if (row_diff->has_failed)
        *err = row_diff->failure;
    return !row_diff->has_failed;
}

static bool prepare(struct row_diff *row_diff, const char *sql, sqlite3_stmt **statement)
{
    return check(row_diff, sqlite3_prepare_v2(row_diff->db, sql, -1, statement, NULL) == SQLITE_OK);
}

static void run(struct row_diff *row_diff, sqlite3_stmt *statement)
{
    check(row_diff, sqlite3_step(statement) == SQLITE_DONE);
    sqlite3_reset(statement);
}

struct row_diff *row_diff_new(struct error *err)
{
    static const char schema[] =
        "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384; PRAGMA temp_store = FILE; BEGIN;"
        "CREATE TABLE seen (key TEXT, hash INT, side INT);"
        "CREATE TABLE differing (of INT, key TEXT, most INT, least INT, PRIMARY KEY (of, key)) "
        "WITHOUT ROWID";
    struct row_diff *row_diff = memory_zeroed(1, sizeof *row_diff);
    if (check(row_diff, sqlite3_open("", &row_diff->db) == SQLITE_OK &&
                            sqlite3_exec(row_diff->db, schema, NULL, NULL, NULL) == SQLITE_OK) &&
        prepare(row_diff, "INSERT INTO seen VALUES (?, ?, ?)", &row_diff->add) &&
        prepare(row_diff, "DELETE FROM differing WHERE of = ?1 AND key BETWEEN ?2 AND ?3",
                &row_diff->remove))
        return row_diff;
    report(row_diff, err);
    row_diff_free(row_diff);
    return NULL;
}

void row_diff_free(struct row_diff *row_diff)
{
    if (!row_diff)
        return;
    sqlite3_finalize(row_diff->add);
    sqlite3_finalize(row_diff->remove);
    sqlite3_close(row_diff->db);
    free(row_diff);
}

void row_diff_add(struct row_diff *row_diff, enum side side, const struct digest *digest)
{
    check(row_diff, sqlite3_bind_text64(row_diff->add, 1, digest->key.data, digest->key.length,
                                        SQLITE_STATIC, SQLITE_UTF8) == SQLITE_OK);
    sqlite3_bind_int64(row_diff->add, 2, (int64_t)digest->hash);
    sqlite3_bind_int(row_diff->add, 3, side);
    run(row_diff, row_diff->add);
}

bool row_diff_close_table(struct row_diff *row_diff, size_t table, uint64_t *differences,
                          struct error *err)
{
    sqlite3_stmt *compare = NULL;
    if (prepare(row_diff,
                "INSERT INTO differing SELECT ?, key, max(balance), min(balance) FROM"
                " (SELECT key, sum(side) AS balance FROM seen GROUP BY key, hash HAVING balance) "
                "GROUP BY key",
                &compare)) {
        sqlite3_bind_int64(compare, 1, (int64_t)table);
        run(row_diff, compare);
        *differences = (uint64_t)sqlite3_changes(row_diff->db);
        check(row_diff,
              sqlite3_exec(row_diff->db, "DELETE FROM seen", NULL, NULL, NULL) == SQLITE_OK);
    }
    sqlite3_finalize(compare);
    return report(row_diff, err);
}

uint64_t row_diff_remove(struct row_diff *row_diff, size_t table, const struct buffer *key)
{
    /* Every key is a JSON object, and '{' sorts between 'z' and '|'. */
    sqlite3_bind_int64(row_diff->remove, 1, (int64_t)table);
    sqlite3_bind_text(row_diff->remove, 2, key ? key->data : "z", key ? (int)key->length : 1,
                      SQLITE_STATIC);
    sqlite3_bind_text(row_diff->remove, 3, key ? key->data : "|", key ? (int)key->length : 1,
                      SQLITE_STATIC);
    run(row_diff, row_diff->remove);
    return (uint64_t)sqlite3_changes(row_diff->db);
}

bool row_diff_list(struct row_diff *row_diff, size_t table,
                   void (*take)(void *context, enum difference difference, const char *key),
                   void *context, struct error *err)
{
    sqlite3_stmt *list = NULL;
    if (prepare(
            row_diff,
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
        check(row_diff, step == SQLITE_DONE);
    }
    sqlite3_finalize(list);
    return report(row_diff, err);
}
