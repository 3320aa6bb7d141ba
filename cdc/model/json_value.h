/* json_value.h: a table's rows as JSON objects, in the forms of docs/events.md. */
#pragma once

#include "cdc/model/table.h"

/* What can be worked out once for a definition. */
struct json_plan {
    const struct table *table;
    struct json_column *columns;
    struct buffer fragments;
    size_t
        row_room; /* for every name and scalar of a row, so that only strings need ask for more */
    struct buffer place; /* ,"db":"...","table":"..." */
};

struct json_options {
    bool zero_dates_as_null;
    struct buffer scratch;
};

/* It borrows the table. */
struct json_plan *json_plan_new(const struct table *table);
void json_plan_free(void *plan);
/* Attaches one to the table. */
const struct json_plan *json_plan_make(struct table *table);

static inline const struct json_plan *json_plan_for(struct table *table)
{
    return table->attachment ? table->attachment : json_plan_make(table);
}

/* Leaves out the columns that a partial image lacks. */
void json_add_row(struct buffer *out, const struct json_plan *plan, const struct value *row,
                  struct json_options *options);

/* The key's columns, from `row` or where it lacks them from `fallback`, which may be NULL. */
void json_add_key(struct buffer *out, const struct json_plan *plan, const struct value *row,
                  const struct value *fallback, struct json_options *options);
