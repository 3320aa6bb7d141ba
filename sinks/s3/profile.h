/* profile.h: reads one profile from AWS's shared config and credentials files. */
#pragma once

#include "common/base/error.h"
#include "common/base/map.h"

struct profile {
    char *name;
    /* Texts by key. A key that is indented below another is "outer.inner". */
    struct map values;
};

/* `name` is sink.s3.profile, or NULL for that of AWS_PROFILE, or else the default one. Only the
 * default one may be missing, and is then empty. The caller frees the profile either way. */
bool profile_load(struct profile *profile, const char *name, struct error *err);
void profile_free(struct profile *profile);

/* Both return NULL for what is missing or empty. */
const char *profile_get(const struct profile *profile, const char *key);
const char *environment_get(const char *name);
