/* target.h: a table of the target database, as its catalog describes it. */
#pragma once

#include "common/model/table.h"
#include "sinks/database/names.h"
#include "sinks/database/target_column.h"

struct unique {
    char *name;
    struct strings columns;
    bool is_primary;
    bool can_match; /* an upsert can go by it: it has only columns, and always holds */
};

/* All zeros is a table that does not exist. */
struct description {
    bool exists;
    bool is_transactional;
    bool is_plain;         /* it is laid out as the job makes tables, so it is not from a dump */
    bool has_foreign_keys; /* to it or from it, that would still be checked */
    uint64_t layout_hash;  /* covers all that a table made like it would have */
    struct target_column *target_columns;
    size_t target_column_count;
    struct unique *uniques;
    size_t unique_count;
    struct table *definition; /* that the target columns borrow from, or NULL */
};

/* Why the server would not alter a table: for some of its rows, or whatever those are. */
enum refusal { REFUSAL_NONE, REFUSAL_ROWS, REFUSAL_DEFINITION };

struct target {
    char *db, *name;
    char *label;       /* db.name, for messages */
    char *id;          /* as SQL: the table that is written, which may be its staging table */
    char *stored_name; /* of that table, without quotes */
    char *successor;   /* the name of a table that is written instead; see rebuild_merged.h */
    struct description is;
    unsigned generation; /* of that description */
    bool is_described;
    bool is_new;            /* it has just been made, and no row has come yet */
    bool was_rebuilt_empty; /* by this attempt's start, so that doing it again would not help */
    bool is_staging_copy;   /* it takes a new copy of another table; see staging.h */

    struct table **sources; /* whose rows go here, as of the job's start; only their names count */
    size_t source_count;
    bool is_new_to_job;
    bool had_foreign_rows;      /* when the source dropped it; see mirror.h */
    struct map emptied_sources; /* the ids of those whose rows have gone since; see keyless.h */

    bool has_been_judged;   /* its triggers have been compared with the source's */
    uint64_t triggers_hash; /* of those that were accepted */
    atomic_bool is_inspection_overdue;
    struct spot_check *spot_check; /* see spot_check.h; or NULL */
    char *_Atomic own_rows;        /* see own_rows.h */

    enum refusal refusal;            /* of the last ALTER */
    bool may_reshape;                /* its source has changed in ways that no event describes */
    atomic_bool is_occupied;         /* a copied row has met one with its key */
    struct table_batch *table_batch; /* its latest, valid only in the transaction numbered below */
    uint64_t transaction;
    /* Before the transaction of that number, a script searches for old rows that a write has left,
     * and for new rows that it has skipped. Only a writer that runs alone uses these. */
    uint64_t searches_old_until, searches_new_until;
};

void description_free(struct description *description);
void target_free(void *target);
void target_forget_sources(struct target *target);

/* By the exact name if there is one, else without regard to case, and else by its substitute. Or
 * NULL. */
const struct target_column *target_find_column(const struct target *target, const char *name);
const struct unique *target_primary(const struct target *target);
/* Whether it is on just the columns of the table's key. */
bool unique_is_key(const struct unique *unique, const struct table *table);
