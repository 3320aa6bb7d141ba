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

/* All three are for the caller to free. */

/* Below the directory. A table's name can neither leave that nor hide a file. */
char *naming_file_of(const struct naming *naming, const struct table *table);
char *naming_path(const struct naming *naming, const char *name);
/* Part 0 is the path itself; others are numbered before its endings, and hidden while unfinished.
 */
char *path_of_part(const char *path, uint64_t part, bool is_hidden);
/* The highest that shows in the directory; 0 if none does. */
uint64_t path_last_part(const char *path);
