/* manifest.h: a set of state records with its checksum, and the record that states that checksum.
 *
 * Each commit to the state topic ends with a manifest. It says from which offset on the topic has
 * every current record, and what those add up to. So a reader can skip all that is older, and can
 * tell whether it has found everything. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/map.h"

#define MANIFEST_KEY "manifest"

/* A zeroed set is empty. */
struct record_set {
    struct map records; /* owns its values */
    uint64_t checksum;  /* which does not depend on the order of the changes */
    uint64_t bytes;     /* of the keys and the values */
};

/* Copies the value. NULL removes the record. */
void record_set_put(struct record_set *set, const char *key, const char *value);
void record_set_free(struct record_set *set);

struct manifest {
    int64_t from;
    uint64_t count, checksum;
};

/* Returns the set's manifest as JSON, for the caller to free. */
char *manifest_write(const struct record_set *set, int64_t from);
/* A damaged manifest matches no set that has records. */
struct manifest manifest_read(const char *text);
bool manifest_matches(const struct manifest *manifest, const struct record_set *set);
