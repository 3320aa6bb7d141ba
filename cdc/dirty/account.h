/* account.h: one table's row counts, over the job's whole life.
 *
 * One more account, without names, has the sums of the dropped tables that have been forgotten. */
#pragma once

#include "common/base/json.h"
#include "common/base/map.h"
#include "common/state/counts.h"

/* The id and the label of that account. No table's can be the same, since those have a dot. */
#define DROPPED_ID "(dropped)"

struct account {
    char *db, *name, *id;
    struct counts counts;
    uint64_t copied, copied_dirty; /* the rows that copies read, and the dirty ones among them */
    uint64_t tailed;               /* the rows that the tail read */
    uint64_t net;                  /* see common/model/row_count.h */
    bool is_inherited;     /* version 0.1.0 saved it, so `net` is worked out from `counts` */
    struct budget *budget; /* the error limit that applies to the table; set by accounting.c */

    /* These are only in the dropped tables' account. Its `copied` and `tailed` too leave out the
     * tables that had an error limit of their own. */
    uint64_t dropped_tables;
    uint64_t read_apart; /* the events of those tables */
};

/* Finds the table's account in a map by table id, and adds it if it is missing. */
struct account *account_of(struct map *accounts, const char *db, const char *name);
/* Likewise for the dropped tables' account. */
struct account *account_of_dropped(struct map *accounts);
/* Adds the accounts that a map of state records holds. */
void accounts_load(struct map *accounts, const struct map *records);
void account_free(void *account);

/* db.name, or DROPPED_ID; for the caller to free. */
char *account_label(const struct account *account);
cJSON *account_to_json(const struct account *account);
