/* catalog_load.h: loads table definitions from the server's catalog into the table registry.
 *
 * The catalog describes the present, but the job may be at an earlier binlog position. A definition
 * is therefore used only if history.h finds no DDL on the table between the two. From then on,
 * logged DDL keeps it up to date. */
#pragma once

#include "binlog/history.h"

struct catalog_load {
    struct source *source;
    struct history *history;
    const struct position *at;
    struct batch *batch; /* takes the state records of what is loaded */
};

/* Loads the definitions that these tables lack, and repairs those with garbled ENUM or SET
 * labels. */
bool catalog_load_tables(const struct catalog_load *load, struct table_state *const *tables,
                         size_t count, struct error *err);
bool catalog_load_captured(const struct catalog_load *load, struct error *err);

/* Loads what later DDL may depend on: each database's default collation, every table that shares a
 * database with a captured one, and a limited number of tables from the other databases. */
bool catalog_load_surroundings(const struct catalog_load *load, struct error *err);
