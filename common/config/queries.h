/* queries.h: the job's `source.queries`, as written. snapshot/queries.c runs them. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

/* What is not given is NULL or empty. It has either `sql`, or `from` and the parts beside it. */
struct query {
    char *db, *name; /* under which routes, transforms and reports know its rows */
    char *sql;
    char *from, *select, *where, *split_by;
    struct strings servers; /* host:port, of which the first that answers is used */
    char *database;         /* the session's default database */
};

struct queries {
    struct query *items;
    size_t count;
};

enum { MOST_QUERIES = 10000 };

/* Both take a struct queries. Reading replaces what it held. */
bool queries_read(void *queries, const cJSON *json, struct error *err);
void queries_free(void *queries);

/* The keys that each object of the list may have, ending with NULL. */
extern const char *const query_keys[];
