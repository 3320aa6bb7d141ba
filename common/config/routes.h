/* routes.h: the job's `routes`, as written. cdc/route/ applies them. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/map.h"
#include <string.h>

/* What is not given is NULL or empty. A template may hold {db} and {table}. */
struct route {
    struct strings tables;
    char *to_db, *to_table, *topic; /* templates */
    char *where;
    struct strings columns, exclude_columns, key;
    struct strings as; /* a name for each column that is delivered, in order */
    bool has_key;
    struct map add_columns;         /* a name to a template */
    struct strings keyed_additions; /* those by which an existing target tells its rows apart */
};

struct routes {
    struct route *items;
    size_t count;
    struct strings patterns; /* of them all */
    char *text;              /* the same, to notice a change; NULL for none */
};

/* Both take a struct routes. Reading replaces what it held. */
bool routes_read(void *routes, const cJSON *json, struct error *err);
void routes_free(void *routes);

/* The first that names the table, or NULL. */
const struct route *routes_find(const struct routes *routes, const char *db, const char *name,
                                bool fold_case);

static inline bool route_takes_targets_names(const struct route *route)
{
    return route->as.count == 1 && !strcmp(route->as.items[0], "*");
}

bool template_varies(const char *template);
/* For the caller to free. NULL passes through. */
char *template_fill(const char *template, const char *db, const char *name);

/* The members of each object in its list, ending with NULL. */
extern const char *const route_keys[];
