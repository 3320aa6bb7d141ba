/* account.h: what has become of one table's events, over the job's whole life. */
#pragma once

#include "common/base/json.h"
#include "common/base/map.h"
#include "common/state/counts.h"

struct account {
    char *db, *name, *id;
    struct counts counts;
    uint64_t copied, copied_dirty; /* those of all that, and of the dirty, that a copy read */
    uint64_t tailed;               /* the rows that the tail read */
    struct budget *budget;         /* for books.c */
};

/* In a map by the table's id. It is added if need be. */
struct account *account_of(struct map *accounts, const char *db, const char *name);
/* Adds those of a map of state records. */
void accounts_load(struct map *accounts, const struct map *records);
void account_free(void *account);

cJSON *account_to_json(const struct account *account);
