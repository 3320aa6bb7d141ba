/* side_file.h: an SQLite file beside the state, such as the dirty store, the hold store or the task
 * store. It is created only when it is first written. */
#pragma once

#include <sqlite3.h>

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/map.h"

/* A table whose rows are replicated (side_replication.h). NULL columns or a NULL condition mean
 * all. */
struct side_table {
    const char *name;
    const char *columns;   /* an SQL expression for each */
    const char *condition; /* in SQL, for the rows to replicate */
    bool is_required;      /* if one of its rows cannot be replicated, no new row of the file is */
};

struct side_file;

/* Is called after each commit that has changed a replicated table. */
struct side_watcher {
    bool (*committed)(void *context, struct side_file *file, struct error *err);
    void *context;
};

/* It must not move while it is open, since SQLite's update hook points to it. */
struct side_file {
    const char *name;
    const char *content; /* for messages */
    const char *schema;
    const char *layout;   /* pragmas that come before the schema; NULL for the usual ones */
    const char *settings; /* pragmas for each connection */
    const struct side_table *tables; /* ending with a NULL name */

    char *path;
    sqlite3 *db; /* NULL while there is no file */
    struct map statements;

    /* `touches` lists the rows changed since the last commit. SQLite does not report rows that are
     * removed by a REPLACE, or by a DELETE without a WHERE, so do not use those. */
    struct side_watcher watcher;
    struct touch {
        const struct side_table *table;
        int64_t id;
    } * touches;
    size_t touch_count;
};

/* Describes a file that is not open yet. It borrows the arguments. */
struct side_file side_file_new(const char *name, const char *content, const char *schema,
                               const char *settings, const struct side_table *tables);
/* Close the file even after a failure. Closing discards what has not been committed. */
bool side_file_open(struct side_file *file, const char *directory, struct error *err);
void side_file_close(struct side_file *file);

/* Makes the file if need be, and begins a transaction unless one is open. */
bool side_file_begin(struct side_file *file, struct error *err);
bool side_file_commit(struct side_file *file, struct error *err);
bool side_file_run(struct side_file *file, const char *sql, struct error *err);

/* Prepares a statement, and binds `numbers` as its first parameters. It is cached, so finish it
 * before preparing the same SQL again. A failure gives NULL, which need not be checked: stepping it
 * fails. */
sqlite3_stmt *side_file_prepare(struct side_file *file, const char *sql, const int64_t *numbers,
                                size_t count);
#define NUMBERS(...) (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__}))

/* Binds the bytes without copying them. It fails if they are more than SQLite can store, which
 * would otherwise be stored as NULL. */
bool side_file_bind_blob(struct side_file *file, sqlite3_stmt *statement, int number,
                         const struct buffer *bytes, struct error *err);

/* Resets the statement, and fails if its last step did. */
bool side_file_finish(struct side_file *file, sqlite3_stmt *statement, int step, struct error *err);
/* Steps a statement once and finishes it. Its first value, or 0, goes to *first unless that is
 * NULL. */
bool side_file_step(struct side_file *file, sqlite3_stmt *statement, int64_t *first,
                    struct error *err);
