/* control.h: reads the events that carry no rows: statements, GTIDs and XA prepares. No I/O. */
#pragma once

#include "binlog/decode/event.h"
#include "common/ddl/dialect.h"

struct query_event {
    char db[256]; /* the session's default database */
    const char *sql;
    size_t length;
    uint32_t thread;
    bool uses_session;     /* the statement may have used a temporary table */
    unsigned error_number; /* the statement failed with this, but had an effect */
    struct cursor session;

    /* From the status variables. The collations are ids, or 0 if not given. */
    unsigned client_collation, server_collation;
    unsigned default_collations[MAX_DEFAULT_COLLATIONS];
    size_t default_collation_count;
    struct dialect dialect;
    char time_zone[72]; /* empty unless the statement used it */
    /* The code of an unknown status variable that may hide some of the above; else -1. */
    int unreadable_variable;
};

bool query_read(struct query_event *query, const struct event *event, struct error *err);

/* Whether the query is exactly this text. Nearly every query in a row-format binlog is BEGIN or
 * COMMIT, so those are recognised without parsing. */
bool query_is(const struct query_event *query, const char *sql);

/* The event that comes before each transaction. Servers write it even when GTIDs are off. */
struct gtid_event {
    char gtid[GTID_MAX_CHARS]; /* "" if it has none */
    int64_t commit_us;         /* 0 if not given */
    bool opens;                /* it also stands for BEGIN */
    bool is_xa;
};

bool gtid_event_read(struct gtid_event *gtid_event, const struct event *event, struct error *err);

/* Reads the list of earlier GTIDs at the head of a file into an empty set, which becomes known. */
bool gtid_list_read(struct gtids *set, const struct event *event, struct error *err);
/* Appends the transaction's id to `id`, spelt as statement_parse spells it. */
bool xa_prepare_read(const struct event *event, bool *one_phase, struct buffer *id,
                     struct error *err);
