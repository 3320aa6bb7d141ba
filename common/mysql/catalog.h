/* catalog.h: the server's tables as they are now.
 *
 * "Now" is not where the job is in the binlog: binlog/history.h tells whether the two agree. */
#pragma once

#include "common/mysql/source.h"

struct listed {
    struct table *table; /* only its names */
    bool is_table;       /* rather than a view or a sequence */
    bool has_read_view;  /* InnoDB */
    uint64_t rows;       /* an estimate, if sizes were asked for */
};

/* Fills the map, by id, with the tables to capture that the user can see. Sizes make the server
 * open each table, which lengthens a later FLUSH TABLES. */
bool catalog_list(struct source *source, bool with_sizes, struct map *listing, struct error *err);

/* The same with everything in one database, captured or not. */
bool catalog_list_database(struct source *source, const char *db, struct map *listing,
                           struct error *err);
void catalog_list_free(struct map *listing);

/* Fills the map, by name, with each database's default, to release with collation_delete. */
bool catalog_databases(struct source *source, struct map *collations, struct error *err);

/* Sets *definition to NULL if there is no such table. Of one that is not captured, it does so
 * after any refusal too, and leaves garbled labels as they are. */
bool catalog_define(struct source *source, const struct table_state *table_state,
                    struct table **definition, struct error *err);
/* Its CREATE TABLE, for the caller to free; NULL if there is no such table, or that is no UTF-8. */
bool catalog_print(struct source *source, const struct table_state *table_state, char **statement,
                   struct error *err);
