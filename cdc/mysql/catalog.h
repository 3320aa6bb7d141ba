/* catalog.h: the server's tables as they are now.
 *
 * "Now" is not where the job is in the binlog: binlog/history.h tells whether the two agree. */
#pragma once

#include "cdc/mysql/source.h"

struct listed {
    struct table *table; /* only its names */
    bool has_read_view;  /* InnoDB */
    uint64_t rows;       /* an estimate, if sizes were asked for */
};

/* Fills the map, by id, with the selected tables that the user can see. Sizes make the server
 * open each table, which lengthens a later FLUSH TABLES. */
bool catalog_list(struct source *source, bool with_sizes, struct map *listing, struct error *err);
void catalog_list_free(struct map *listing);

/* Fills the map, by id, with the definitions of those tables that exist and can be seen. */
bool catalog_define(struct source *source, struct tracked *const *wanted, size_t count,
                    struct map *definitions, struct error *err);
