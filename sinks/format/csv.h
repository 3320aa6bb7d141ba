/* csv.h: changes as the records of RFC 4180. */
#pragma once

#include "common/config/job.h"
#include "common/model/batch.h"

/* What one output is laid out for. All zeros is nothing yet. */
struct csv_layout {
    char *table;   /* its id */
    char *heading; /* in UTF-8, whether or not it is written */
    size_t width;  /* the table's columns */
};

void csv_layout_free(struct csv_layout *layout);

struct csv;

/* NULL on failure. */
struct csv *csv_new(const struct job *job, struct error *err);
void csv_free(struct csv *csv); /* takes NULL */

/* Fails if the CSV layout is of another table. `id` is NULL if it is of none. */
bool csv_check_table(const char *id, const struct table *table, struct error *err);
/* Whether the CSV layout is laid out for other columns than these. */
bool csv_has_outgrown(const struct csv *csv, const struct csv_layout *layout, struct table *table);
/* Lays it out for them, and appends any header unless `out` is NULL. */
bool csv_begin(struct csv *csv, struct csv_layout *layout, struct table *table, struct buffer *out,
               struct error *err);
/* Appends the header of a CSV layout that is laid out, if the job has headers. */
bool csv_add_header(struct csv *csv, const struct csv_layout *layout, struct buffer *out,
                    struct error *err);
/* Appends whole records. */
bool csv_add_change(struct csv *csv, const struct csv_layout *layout, const struct change *change,
                    struct buffer *out, struct error *err);
