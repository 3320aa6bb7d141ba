/* catalog_load.h: fills in the table registry from the catalog, wherever the binlog proves that
 * what is true now was true at an earlier position. From there on, DDL keeps it up to date. */
#pragma once

#include "binlog/history.h"

struct catalog_load {
    struct source *source;
    struct history *history;
    const struct position *at;
    struct batch *batch; /* takes the records */
};

/* Defines those of the tables that lack a definition, or some of its labels. */
bool catalog_load_tables(const struct catalog_load *load, struct table_state *const *tables,
                         size_t count, struct error *err);
bool catalog_load_captured(const struct catalog_load *load, struct error *err);

/* Adds the databases' defaults, all else that shares a database with a captured table, and
 * within limits what is in the other databases. */
bool catalog_load_surroundings(const struct catalog_load *load, struct error *err);
