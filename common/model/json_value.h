/* json_value.h: a table's rows as JSON objects, in the forms of docs/events.md. */
#pragma once

#include "common/model/table.h"

/* What is worked out once for a definition, such as its escaped column names. */
struct json_plan {
    const struct table *table;
    struct json_column *columns;
    struct buffer fragments;
    /* Room for every name and scalar of a row, so that only strings need ask for more. */
    size_t row_room;
    struct buffer place; /* ,"db":"...","table":"..." */
};

struct json_options {
    bool zero_dates_as_null;
    struct buffer scratch;
};

enum { JSON_WRITER_ROOM = 96 };

/* Overrides how one column's values are written. All zeros is the usual form. */
struct json_writer {
    /* Set at most one of these two. `put` has JSON_WRITER_ROOM bytes, and returns the new end. */
    char *(*put)(char *end, const struct json_writer *writer, const struct value *value);
    void (*add)(struct buffer *out, const struct json_writer *writer, const struct value *value,
                struct json_options *options);
    const void *context;
    const struct column *column; /* which the plan sets */
    const char *null;            /* as JSON */
    bool is_hidden;              /* from rows */
};

/* Borrows the table. `writers` has one for each column, or is NULL. */
struct json_plan *json_plan_new_with(const struct table *table, const struct json_writer *writers);
void json_plan_free(void *plan);
/* Attaches one to the table. */
const struct json_plan *json_plan_make(struct table *table);
extern const struct attachment_type json_plan_attachment;

static inline const struct json_plan *json_plan_for(struct table *table)
{
    const struct json_plan *plan = table_attachment(table, &json_plan_attachment);
    return plan ? plan : json_plan_make(table);
}

/* Leaves out the columns that a partial image lacks. */
void json_add_row(struct buffer *out, const struct json_plan *plan, const struct value *row,
                  struct json_options *options);

/* The key's columns, from `row` or where it lacks them from `fallback`, which may be NULL. */
void json_add_key(struct buffer *out, const struct json_plan *plan, const struct value *row,
                  const struct value *fallback, struct json_options *options);

/* Appends one column's value. An absent value is written as null. */
void json_add_value(struct buffer *out, const struct json_plan *plan, size_t column,
                    const struct value *value, struct json_options *options);
