/* address.h: where a bucket is, by the job's settings, the environment and AWS's shared files. */
#pragma once

#include "common/config/job.h"

enum { REGION_BYTES = 64 };

struct region {
    char name[REGION_BYTES];
};

struct s3_address {
    char *bucket;
    char *endpoint;       /* without a slash at its end; NULL for AWS */
    char *ca;             /* or NULL */
    struct region region; /* the first to try */
    bool is_virtual;      /* the bucket is in the host's name, rather than in the path */
};

/* The caller frees the address either way. */
bool s3_address_resolve(struct s3_address *address, const struct sink_settings *settings,
                        struct error *err);
void s3_address_free(struct s3_address *address);

/* False, and no change, unless the name can be a region's. It becomes part of a host's name. */
bool region_set(struct region *region, const char *name);

/* Returns the canonical URL of an object, or with an empty key of the bucket, for the caller to
 * free. `query` is NULL, or escaped and sorted. */
char *s3_address_url(const struct s3_address *address, const struct region *region, const char *key,
                     const char *query);

/* Returns the part of the sink's URL after the bucket and its slash. */
const char *s3_path_of(const struct sink_settings *settings);
