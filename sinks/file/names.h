/* names.h: where a file sink's files are.
 *
 * An output has a name, which is the sink's path below its directory with the table filled in. A
 * {date} in that name stands for another day in each part's path. A day is counted from 1970, in
 * UTC. */
#pragma once

#include "common/model/table.h"

#define DATE_PLACE "{date}"

/* The sink's path, split before the first part that depends on a table or a date. */
struct naming {
    char *directory; /* absolute, and ending with a slash */
    char *template;
    bool varies;   /* with the table */
    bool is_dated; /* the template has a {date} */
};

void naming_init(struct naming *naming, const char *path);
void naming_free(struct naming *naming);
uint64_t naming_today(void);
/* Fills the template's {date} in for good. */
void naming_fix_day(struct naming *naming, uint64_t day);

/* The next five return text for the caller to free. */

/* Returns the name of a table's file, below the directory. A table's name is escaped, so it can
 * neither leave the directory nor make a hidden file. */
char *naming_file_of(const struct naming *naming, const struct table *table);
char *naming_path(const struct naming *naming, const char *name);
char *naming_dated_path(const struct naming *naming, const char *name, uint64_t day);
/* Returns the path that hidden parts are named after. It is the same for every day, and so lies
 * above any directory with a date. */
char *naming_undated_path(const struct naming *naming, const char *name);
/* Part 0 is the path itself. Other parts have their number before the path's extensions, and are
 * hidden files while they are unfinished. */
char *path_of_part(const char *path, uint64_t part, bool is_hidden);

/* Returns the highest number among the name's visible parts of any day, or 0 if there are none.
 * Lists the paths of those from the number `first` on. */
uint64_t naming_find_parts(const struct naming *naming, const char *name, uint64_t first,
                           struct strings *paths);
