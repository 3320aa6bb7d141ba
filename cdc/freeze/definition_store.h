/* definition_store.h: the definitions and character sets of held changes, so that no server is
 * needed to read them. */
#pragma once

#include "cdc/freeze/chunk.h"
#include "common/config/job.h"
#include "common/state/side_file.h"

#define DEFINITIONS_SCHEMA                                                                         \
    "CREATE TABLE forms (id INTEGER PRIMARY KEY, text TEXT UNIQUE);"                               \
    "CREATE TABLE charsets (name TEXT PRIMARY KEY, glyphs BLOB)"

/* Set the first three members, and zero the rest. */
struct definition_store {
    struct side_file *file;
    const struct job *job;
    bool fold_case;
    struct map latest;   /* that were stored, by the table's id */
    struct map loaded;   /* by their own */
    struct map charsets; /* by name */
};

/* Both give NULL on failure. A stored one lasts until the next call for a table of that name. */
const struct held_definition *definition_store_put(struct definition_store *definitions,
                                                   struct table *table, struct error *err);
const struct held_definition *definition_store_get(struct definition_store *definitions, int64_t id,
                                                   struct error *err);
void definition_store_free(struct definition_store *definitions);

/* Returns false. */
bool definition_store_fail_as_damaged(const struct definition_store *definitions,
                                      struct error *err);
