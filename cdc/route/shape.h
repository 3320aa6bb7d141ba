/* shape.h: a shape is the plan for routing one definition of one table: its name, columns and key
 * in the sink, its filter and its transforms. */
#pragma once

#include "cdc/route/condition.h"
#include "cdc/route/rewrite.h"
#include "common/base/arena.h"
#include "common/config/job.h"

struct shape {
    struct table *from, *to;
    size_t *sources;          /* for each column of `to` that is not added, its number in `from` */
    struct value *constants;  /* a row of `to` with only the added columns */
    struct condition *where;  /* or NULL */
    struct rewrite *rewrites; /* in the order of the job's transforms */
    size_t rewrite_count;
    bool keeps_rows; /* the columns are the same, so rows need no projection */
};

/* The route may be NULL. A table without columns, which stands for just a name, gets only the
 * route's added columns. NULL on failure. */
struct shape *shape_new(const struct job *job, const struct route *route, struct table *from,
                        bool fold_case, struct error *err);
void shape_free(void *shape); /* takes NULL */

/* Gives the column of `to` that has the values of that one of `from`, untransformed; or NULL. */
const struct column *shape_unchanged_column(const struct shape *shape, const char *name);

/* Projects a row onto the routed columns, without transforms. NULL passes through. */
const struct value *shape_row(const struct shape *shape, const struct value *row,
                              struct arena *arena);
