/* queries.h: the job's `source.queries`, as written. snapshot/inquiry.c runs them. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

/* What is not given is NULL or empty. It has either `sql`, or `from` with the rest of that line. */
struct inquiry {
    char *db, *name; /* under which routes, transforms and reports know its rows */
    char *sql;
    char *from, *select, *where, *split_by;
    struct strings servers; /* host:port, of which the first that answers is used */
    char *database;         /* the session's */
};

struct inquiries {
    struct inquiry *items;
    size_t count;
};

enum { MOST_INQUIRIES = 10000 };

/* Both take a struct inquiries. Reading replaces what it held. */
bool inquiries_read(void *inquiries, const cJSON *json, struct error *err);
void inquiries_free(void *inquiries);

/* The members of each object in its list, ending with NULL. */
extern const char *const inquiry_keys[];
