/* user_sql.h: @table in the statements of preSql and postSql. */
#pragma once

#include "common/base/buffer.h"

/* The table that a statement is run for, and how its server reads SQL. */
struct user_sql_table {
    const char *db, *name;
    const char *id; /* as SQL; of the table that is written, which may be a staging table */
    const char *stored_name; /* as the server's catalog has it */
    void (*add_name)(struct buffer *sql, const char *name);
    bool reads_like_mysql; /* in its comments and escapes; otherwise like PostgreSQL */
};

bool user_sql_is_for_each(const char *statement);

/* For the caller to free; the table may be NULL. Alone or in a name's quotes, @table is the table
 * that is written, and with letters after it another of that longer name. In a string it is the
 * bare name. */
char *user_sql_fill(const char *statement, const struct user_sql_table *table);
