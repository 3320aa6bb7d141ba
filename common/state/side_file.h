/* side_file.h: an SQLite file beside the state, which is made only when it is first written. */
#pragma once

#include <sqlite3.h>

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/map.h"

/* One whose rows can travel with the job. What is NULL stands for all. */
struct side_table {
    const char *name;
    const char *columns;   /* an expression for each */
    const char *condition; /* on its rows */
    bool is_vital;         /* the file's later rows are of no use without all of these */
};

struct side_file;

/* Hears of each commit that has touched such a table. */
struct side_watcher {
    bool (*committed)(void *context, struct side_file *file, struct error *err);
    void *context;
};

/* Set the first five members, and zero the rest. It must not move while it is open. */
struct side_file {
    const char *name;
    const char *content; /* for messages */
    const char *schema;
    const char *settings;            /* pragmas for each connection */
    const struct side_table *tables; /* ending with a NULL name */

    char *path;
    sqlite3 *db; /* NULL while there is no file */
    struct map statements;

    /* SQLite does not tell of the rows that go by a REPLACE, or by a DELETE without a WHERE. */
    struct side_watcher watcher;
    struct touch {
        const struct side_table *table;
        int64_t id;
    } * touches;
    size_t touch_count;
};

/* Close it even after a failure. That forgets what has not been committed. */
bool side_file_open(struct side_file *file, const char *directory, struct error *err);
void side_file_close(struct side_file *file);

/* Makes the file if need be, and begins a transaction unless one is open. */
bool side_file_begin(struct side_file *file, struct error *err);
bool side_file_commit(struct side_file *file, struct error *err);
bool side_file_run(struct side_file *file, const char *sql, struct error *err);

/* The statement is kept for the next call, so finish it before that. It has those as its first
 * parameters. SQLite takes the NULL of a failure for a statement that fails. */
sqlite3_stmt *side_file_prepare(struct side_file *file, const char *sql, const int64_t *numbers,
                                size_t count);
#define NUMBERS(...) (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__}))

/* Borrows the bytes. It fails for more than SQLite can store, which would otherwise be NULL. */
bool side_file_bind_blob(struct side_file *file, sqlite3_stmt *statement, int number,
                         const struct buffer *bytes, struct error *err);

/* Resets the statement, and fails if its last step did. */
bool side_file_finish(struct side_file *file, sqlite3_stmt *statement, int step, struct error *err);
/* Runs one that gives no rows, or whose first value goes to *first. That may be NULL. */
bool side_file_step(struct side_file *file, sqlite3_stmt *statement, int64_t *first,
                    struct error *err);
