/* key_encryption.h: keeps the keys of rows out of the state in clear, if the job has secrets.
 *
 * A masked column may be a key, by which a copy resumes and a dirty record is replayed. */
#pragma once

#include "common/config/transforms.h"
#include "common/model/table_registry.h"

/* Takes the text over, which may be NULL, and gives one for the caller to free. */
char *key_encryption_seal(const struct transforms *transforms, char *text);
/* For the caller to free. NULL on failure. */
char *key_encryption_open(const struct transforms *transforms, const char *text, struct error *err);

/* What to store in place of a state record's value, for the caller to free; NULL if it can stay. */
char *key_encryption_seal_record(const struct transforms *transforms, const struct record *record);
/* For a table registry that has been loaded from such records. */
bool key_encryption_open_registry(const struct transforms *transforms,
                                  struct table_registry *registry, struct error *err);
