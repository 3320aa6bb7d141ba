/* forms.h: the definitions and character sets of held changes, so that no server is needed to read
 * them. */
#pragma once

#include "cdc/freeze/chunk.h"
#include "common/config/job.h"
#include "common/state/side_file.h"

#define FORMS_SCHEMA                                                                               \
    "CREATE TABLE forms (id INTEGER PRIMARY KEY, text TEXT UNIQUE);"                               \
    "CREATE TABLE charsets (name TEXT PRIMARY KEY, glyphs BLOB)"

/* Set the first three members, and zero the rest. */
struct forms {
    struct side_file *file;
    const struct job *job;
    bool fold_case;
    struct map latest;   /* that were stored, by the table's id */
    struct map loaded;   /* by their own */
    struct map charsets; /* by name */
};

/* Both give NULL on failure. A stored one lasts until the next call for a table of that name. */
const struct form *forms_store(struct forms *forms, struct table *table, struct error *err);
const struct form *forms_load(struct forms *forms, int64_t id, struct error *err);
void forms_free(struct forms *forms);

/* Returns false. */
bool forms_fail_as_damaged(const struct forms *forms, struct error *err);
