/* catalog.h: reads the server's tables and definitions as they are now.
 *
 * The job may be at an earlier position in the binlog. binlog/history.h tells whether the two
 * agree. */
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

/* Fills one map for each of the databases with everything in it, captured or not. */
bool catalog_list_databases(struct source *source, const struct strings *databases,
                            struct map *listings, struct error *err);
void catalog_list_free(struct map *listing);

/* Fills the map, by name, with each database's default collation. Release those with
 * collation_delete. */
bool catalog_databases(struct source *source, struct map *collations, struct error *err);

/* The server's answers to SHOW CREATE TABLE for many tables, read in few round trips. They are as
 * of catalog_prefetch_read, so a search of the binlog for DDL has to come after that. */
struct catalog_prefetch {
    struct map answers; /* by id, in the order of the queries */
};

void catalog_prefetch_add(struct catalog_prefetch *prefetch, const struct table_state *table_state);
/* A table that is gone or denied is no failure here. */
bool catalog_prefetch_read(struct catalog_prefetch *prefetch, struct source *source,
                           struct error *err);
void catalog_prefetch_free(struct catalog_prefetch *prefetch);

/* Reads a table's definition, or sets *definition to NULL if there is no such table. For an
 * uncaptured table, any refusal by the server also gives NULL, and garbled labels are not looked
 * up. The server is asked unless `prefetch`, which may be NULL, has its answer. */
bool catalog_define(struct source *source, const struct catalog_prefetch *prefetch,
                    const struct table_state *table_state, struct table **definition,
                    struct error *err);
/* The table's CREATE TABLE, for the caller to free; NULL if there is no such table, or the text is
 * not UTF-8. */
bool catalog_print(struct source *source, const struct catalog_prefetch *prefetch,
                   const struct table_state *table_state, char **statement, struct error *err);

/* Asks about a table that a listing lacks, since a listing also lacks those that the user may not
 * see. The server admits that a table is gone only to a user who could read it, so this fails, with
 * the remedy, for any other. Sets *exists if something that the user can read has that name. */
bool catalog_probe_unlisted(struct source *source, const char *db, const char *name, bool *exists,
                            struct error *err);
