/* sql.h: names and texts in ClickHouse's SQL. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/json.h"

void ch_add_name(struct buffer *sql, const char *name);
void ch_add_bytes(struct buffer *sql, const void *bytes, size_t length);
void ch_add_text(struct buffer *sql, const char *text);
/* Appends the names with commas between them. */
void ch_add_names(struct buffer *sql, const struct strings *names);

/* Gives `db`.`name`, for the caller to free. */
char *ch_table_id(const char *db, const char *name);

/* Formats a statement for the caller to free. %s is SQL as it is, %N a name, %T a text and %U a
 * uint64_t. */
char *ch_sql(const char *format, ...) __attribute__((returns_nonnull));
void ch_add_sql(struct buffer *sql, const char *format, ...);
void ch_add_sql_list(struct buffer *sql, const char *format, va_list arguments);

/* Reads a name or a text in quotes at *next, and moves past it. Also reads a bare name. NULL if
 * none is there; otherwise it is for the caller to free. */
char *ch_take_word(const char **next);
/* Splits a list that the server has printed at its outermost commas. A column's name is given
 * without quotes, and any other expression as the empty string. */
void ch_split_names(const char *list, struct strings *names);
/* Renames a column in an expression that the server has printed. The caller frees the result. */
char *ch_rename_in(const char *expression, const char *name, const char *new_name);
