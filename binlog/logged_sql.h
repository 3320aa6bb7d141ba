/* logged_sql.h: a query event as a parsed statement, whatever character set it was sent in. */
#pragma once

#include "binlog/control.h"
#include "cdc/ddl/statement.h"
#include "cdc/mysql/source.h"

struct logged_sql {
    struct statement statement;
    char excerpt[160]; /* the start of a DDL statement, for messages */
};

/* On success, free the statement with statement_free. */
bool logged_sql_read(struct logged_sql *sql, struct source *source, const struct event *event,
                     const struct framing *framing, struct error *err);
