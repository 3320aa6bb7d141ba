/* key_encryption.h: encrypts the row keys that the state holds, if the job masks columns.
 *
 * The state needs keys to resume a copy and to replay a dirty record, and a masked column may be
 * part of one. */
#pragma once

#include "common/config/transforms.h"
#include "common/model/table_registry.h"

/* Frees the text, which may be NULL, and gives its encrypted form for the caller to free. A job
 * without secrets or a key file gets the text back. */
char *key_encryption_seal(const struct transforms *transforms, char *text);
/* Decrypts a text, for the caller to free. NULL on failure. */
char *key_encryption_open(const struct transforms *transforms, const char *text, struct error *err);

/* What to store in place of a state record's value, for the caller to free; NULL if it can stay. */
char *key_encryption_seal_record(const struct transforms *transforms, const struct record *record);
/* Decrypts the bounds of the copied ranges in a registry that was loaded from such records. */
bool key_encryption_open_registry(const struct transforms *transforms,
                                  struct table_registry *registry, struct error *err);
