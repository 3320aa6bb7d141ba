/* control.h: reads the events that carry no rows: statements, GTIDs and XA prepares. No I/O. */
#pragma once

#include "binlog/event.h"
#include "cdc/ddl/lexer.h"

struct query {
    char db[256]; /* the session's default database */
    const char *sql;
    size_t length;
    unsigned collation_id; /* of the client, whose character set the text is in; 0 if not given */
    struct dialect dialect;
};

bool query_read(struct query *query, const struct event *event, const struct framing *framing,
                struct error *err);

/* Nearly every query in a row-format binlog is one of these, so they are told without parsing. */
bool query_is(const struct query *query, const char *sql);

/* What the event before a transaction says of it. */
struct announcement {
    char gtid[96];     /* "" if it has none */
    int64_t commit_ms; /* 0 if not given */
    bool opens;        /* it also stands for BEGIN */
    bool is_xa;
};

bool announcement_read(struct announcement *announcement, const struct event *event,
                       struct error *err);

/* The id is written as statement_parse names an XA transaction. */
bool xa_prepare_read(const struct event *event, bool *one_phase, struct buffer *id,
                     struct error *err);
