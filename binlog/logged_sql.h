/* logged_sql.h: a query event as a parsed statement, whatever character set it was sent in. */
#pragma once

#include "binlog/decode/control.h"
#include "common/ddl/statement.h"
#include "common/mysql/source.h"

struct logged_sql {
    struct statement statement;
    struct query_event query;
    bool is_parsed; /* `statement` holds memory to free */
};

/* The result borrows from the event. On success, free it with logged_sql_free. */
bool logged_sql_read(struct logged_sql *sql, struct source *source, const struct event *event,
                     const struct framing *framing, struct error *err);
void logged_sql_free(struct logged_sql *sql);

/* The text in UTF-8, without the password of any URL in it, for the caller to free. Only for DDL:
 * other statements can hold passwords and row values. */
char *logged_sql_text(const struct logged_sql *sql);

/* The start of logged_sql_text, for messages. */
struct excerpt {
    char text[400];
};
struct excerpt logged_sql_excerpt(const struct logged_sql *sql);
