/* client.h: runs statements on a ClickHouse server, over HTTP. One thread uses a client at a time.
 */
#pragma once

#include "common/base/cancel.h"
#include "sinks/clickhouse/column_type.h"

/* The server's numbers for the errors that callers tell apart. */
enum ch_error {
    CH_NO_SUCH_COLUMN = 16,
    CH_UNKNOWN_IDENTIFIER = 47,
    CH_UNKNOWN_TABLE = 60,
    CH_SYNTAX_ERROR = 62,
    CH_UNKNOWN_DATABASE = 81,
    CH_TOO_MANY_PARTS = 252,
    CH_ACCESS_DENIED = 497,
};

/* Without these, a table can lose in a power failure what the server has acknowledged. */
#define CH_DURABLE_SETTINGS "fsync_after_insert = 1, fsync_part_directory = 1"

/* Ends a statement that drops or truncates a table. The server would refuse one of over 50 GB. */
#define CH_OF_ANY_SIZE " SETTINGS max_table_size_to_drop = 0"

struct ch_client {
    const struct job *job;
    struct cancel *stop;
    char *url, *password;
    /* The first gives up after sink.timeoutSeconds, and finishes its request even after a stop. The
     * second waits for a statement that takes as long as its table is large, until a stop. */
    struct http_client *brief, *patient;
    struct ch_features features;
    bool has_logged_in;
    int code;            /* the server's number for the last statement's error, or 0 */
    bool is_views_fault; /* that error arose in a materialized view on the table */
};

/* A value without its length. A vector is its elements' bytes. */
struct ch_cell {
    const char *bytes; /* NULL for NULL */
    size_t length;
};

/* Takes the rows of a query as they arrive. */
struct ch_rows {
    size_t width;
    const struct ch_type *types; /* of the columns; NULL if each is a String */
    bool (*take)(void *context, const struct ch_cell *cells, struct error *err);
    void *context;
    bool is_long; /* it reads a whole table */
};

/* Every client needs ch_client_free, even after a failure to log in. */
bool ch_client_open(struct ch_client *client, const struct job *job, struct cancel *stop,
                    struct error *err);
/* Makes a second client with the first one's login, for another thread. */
void ch_client_clone(struct ch_client *clone, const struct ch_client *client);
void ch_client_free(struct ch_client *client);

/* These format their statement as ch_sql does. The first is for one that takes as long as its table
 * is large. */
bool ch_run_long(struct ch_client *client, struct error *err, const char *format, ...);
bool ch_run(struct ch_client *client, struct error *err, const char *format, ...);
bool ch_select(struct ch_client *client, const struct ch_rows *rows, struct error *err,
               const char *format, ...);
/* Appends all values of a query, whose `width` columns are each a String, row by row. */
bool ch_fetch(struct ch_client *client, size_t width, struct strings *values, struct error *err,
              const char *format, ...);
/* The query gives one row with one UInt64. It may take as long as its table is large. */
bool ch_fetch_number(struct ch_client *client, uint64_t *number, struct error *err,
                     const char *format, ...);

/* The statement names a format, and the body has the rows in that format, compressed by zstd. */
bool ch_insert(struct ch_client *client, const char *statement, const struct buffer *body,
               struct error *err);

/* Creates it unless it is there, so that a user who may not create databases can do without. */
bool ch_make_database(struct ch_client *client, const char *db, struct error *err);

/* Finds whether the user has the rights on a table or a database, which are given as SQL. */
bool ch_ask_grant(struct ch_client *client, const char *rights, const char *id, bool *is_granted,
                  struct error *err);

/* Whether the last statement has failed for want of its own database, table or column. */
bool ch_client_missed_object(const struct ch_client *client);
