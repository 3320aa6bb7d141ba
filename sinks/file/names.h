/* names.h: where a file sink's files are. */
#pragma once

#include "common/model/table.h"

/* The sink's path, split before the first part that depends on a table. */
struct naming {
    char *directory; /* absolute, and ending with a slash */
    char *template;
    bool varies;
};

void naming_init(struct naming *naming, const char *path);
void naming_free(struct naming *naming);

/* The next three return text for the caller to free. */

/* Returns the name of a table's file, below the directory. A table's name is escaped, so it can
 * neither leave the directory nor make a hidden file. */
char *naming_file_of(const struct naming *naming, const struct table *table);
char *naming_path(const struct naming *naming, const char *name);
/* Part 0 is the path itself. Other parts have their number before the path's extensions, and are
 * hidden files while they are unfinished. */
char *path_of_part(const char *path, uint64_t part, bool is_hidden);
/* Returns the highest number among the path's visible parts, or 0 if there are none. */
uint64_t path_last_part(const char *path);
