/* definition_store.h: keeps the table definitions and character sets of held changes in the hold
 * store's file, so that no server is needed to read them. */
#pragma once

#include "cdc/freeze/chunk.h"
#include "common/config/job.h"
#include "common/state/side_file.h"

#define DEFINITIONS_SCHEMA                                                                         \
    "CREATE TABLE forms (id INTEGER PRIMARY KEY, text TEXT UNIQUE);"                               \
    "CREATE TABLE charsets (name TEXT PRIMARY KEY, glyphs BLOB)"

/* Part of a hold store, which initialises it. */
struct definition_store {
    struct side_file *file;
    const struct job *job;
    bool fold_case;
    struct map latest;   /* the definition last stored for each table, by the table's id */
    struct map loaded;   /* the definitions read from the file, by their id there */
    struct map charsets; /* by name */
};

/* Both return NULL on failure. A definition that was put lasts until the next put for a table of
 * that name. */
const struct held_definition *definition_store_put(struct definition_store *definitions,
                                                   struct table *table, struct error *err);
const struct held_definition *definition_store_get(struct definition_store *definitions, int64_t id,
                                                   struct error *err);
void definition_store_free(struct definition_store *definitions);

/* Sets the error for a damaged hold store, and returns false. */
bool definition_store_fail_as_damaged(const struct definition_store *definitions,
                                      struct error *err);
