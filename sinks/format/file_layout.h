/* file_layout.h: which table and columns a file of a tabular format is laid out for.
 *
 * A tabular format, such as CSV, names its columns once for a whole file. The sink keeps a layout
 * for each file, and asks here whether a table still fits it. If the table's columns have changed,
 * the sink begins a new file or writes a new header. These functions are only for such formats. */
#pragma once

#include "common/model/table.h"

struct encoder;

/* All zeros means that the file is not laid out yet. File sinks store all three members. */
struct file_layout {
    char *table;   /* its id */
    char *heading; /* the format's description of the columns, in UTF-8, written or not */
    size_t width;  /* the number of the table's columns */
};

void file_layout_free(struct file_layout *layout);

/* Fails if the file already holds another table than this. `id` is NULL if it holds none. */
bool file_layout_check_table(const struct encoder *encoder, const char *id,
                             const struct table *table, struct error *err);
/* Whether the file is laid out for other columns than the table's. */
bool file_layout_differs(struct encoder *encoder, const struct file_layout *layout,
                         struct table *table);
/* Lays the file out for the table's columns, and appends any header. */
bool file_layout_begin(struct encoder *encoder, struct file_layout *layout, struct table *table,
                       struct buffer *out, struct error *err);
/* Appends any header for a layout that has been begun. */
bool file_layout_add_header(struct encoder *encoder, const struct file_layout *layout,
                            struct buffer *out, struct error *err);
