/* connection.h: a session on the target database. One thread uses it at a time. */
#pragma once

#include "common/base/cancel.h"
#include "common/config/job.h"

/* What the last failure was about. */
enum fault {
    FAULT_OTHER,
    FAULT_ROW, /* a value or a constraint */
    FAULT_DUPLICATE,
    FAULT_DEFINITION, /* a table cannot be as DDL asks, whatever its rows */
    FAULT_CONTENTION, /* a deadlock, or a lock that took too long */
    FAULT_MISSING,    /* a table, a column or their home */
    FAULT_DENIED,
    FAULT_SYNTAX,
    FAULT_UNREAD,         /* the server gave up on a statement before its end */
    FAULT_IN_TRANSACTION, /* the statement can run only outside one */
    FAULT_READ_ONLY,      /* as a standby is until it is promoted */
    FAULT_BUSY,           /* the server lacks resources for now, or has cancelled the statement */
    FAULT_LOST_COMMITS,   /* the target lacks transactions that it had acknowledged */
    FAULT_MOVED,          /* the connection no longer leads to the session that it was opened on */
};

static inline bool fault_is_rejection(enum fault fault)
{
    return fault == FAULT_ROW || fault == FAULT_DUPLICATE;
}

static inline bool fault_may_pass(enum fault fault)
{
    return fault == FAULT_CONTENTION || fault == FAULT_READ_ONLY || fault == FAULT_BUSY;
}

enum purpose {
    PURPOSE_ROWS,
    PURPOSE_CATALOG, /* no sql_mode of the user's applies */
    PURPOSE_DDL,     /* likewise, and with no time limit */
    PURPOSE_USER,    /* the user's own statements, with no time limit */
};

struct connect_options {
    const struct job *job;
    struct cancel *cancel;
    bool has_worked; /* this process has reached the server before */
    /* Rows are written under the server's own time zone, SQL mode and foreign key checks. */
    bool keeps_server_defaults;
    bool needs_all_rows; /* it is an error if a row security policy would hide any */
};

struct connect_options connect_options_for(const struct job *job, struct cancel *cancel,
                                           bool has_worked);

/* This is the first member of each driver's connection. */
struct target_connection {
    const struct driver *driver;
    enum fault fault;
    bool has_left_rows;          /* of an insertion that was rejected only afterwards */
    bool is_swollen;             /* its library keeps a large buffer until it is closed */
    bool takes_scripts;          /* several statements in one request */
    uint64_t affected_rows;      /* by the last statement that wrote */
    int64_t inspections_paid_ms; /* limits how often a writer asks the catalog */
    int64_t used_ms;
    size_t most_bytes;  /* in a statement */
    size_t usual_gap;   /* of late, the rows between two that were rejected; 0 if none was */
    const char *server; /* such as "PostgreSQL 15.8" */
    struct buffer sql;  /* for the driver */
    struct buffer server_identity; /* the value of the driver's expression when it was opened */
};

/* The text is NULL for NULL, and ends with a zero byte. */
struct cell {
    const char *text;
    size_t length;
};

struct row_handler {
    void (*take)(void *context, const struct cell *cells);
    void *context;
};

/* What one statement of a script has done. */
struct script_answer {
    uint64_t affected_rows;
    bool has_finding; /* it has given a row; or in MySQL, a warning that may be about a value */
};

/* Makes *conn usable: opens it, or reopens it if it has been idle long enough for the server to
 * drop it. */
bool target_ready(struct target_connection **conn, const struct connect_options *connect_options,
                  enum purpose purpose, struct error *err);
/* Closes *conn unless it is NULL, and sets it to NULL. */
void target_close(struct target_connection **conn);

/* Names and values in these must be quoted already. */
bool target_send(struct target_connection *conn, const char *sql, const struct row_handler *handler,
                 struct error *err);
/* Sends `count` statements at once. *answered starts at 0, and counts those that succeed. */
bool target_send_script(struct target_connection *conn, const char *sql,
                        struct script_answer *answers, size_t count, size_t *answered,
                        struct error *err);
bool target_run(struct target_connection *conn, struct error *err, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Appends the first value of each row, unless it is NULL. */
bool target_fetch(struct target_connection *conn, struct buffer *value, struct error *err,
                  const char *format, ...) PRINTF_LIKE(4, 5);
/* Whether the query gives a row. */
bool target_finds(struct target_connection *conn, bool *found, struct error *err,
                  const char *format, ...) PRINTF_LIKE(4, 5);

/* Keeps the fault of the last failure. */
void target_roll_back(struct target_connection *conn);
/* Commits if `ok`, and otherwise rolls back. Returns whether it has committed. */
bool target_finish(struct target_connection *conn, bool ok, struct error *err);
