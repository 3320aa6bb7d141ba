/* warehouse.h: the target database as the pipeline's thread sees it: its tables, the job's notes,
 * and the connections for all but rows. */
#pragma once

#include "sinks/database/store.h"

struct warehouse {
    const struct job *job;
    const struct driver *driver;
    struct hookup hookup;
    struct link *control, *errand;
    struct store store;
    struct map notes;   /* as read at the start, and changed since */
    struct map targets; /* by the id that a struct table of that name has */
    bool is_staging;    /* every table is written under another name */

    /* These describe the source, as of the job's start. */
    struct strings source_databases;
    bool folds_source_names;
    bool is_on_source; /* the target is the source's own server */
};

/* Connects to nothing yet. */
void warehouse_init(struct warehouse *house, const struct job *job, struct cancel *cancel);
void warehouse_free(struct warehouse *house);

/* For what is quick, and for what may take hours. NULL on failure. */
struct link *warehouse_control(struct warehouse *house, struct error *err);
struct link *warehouse_errand(struct warehouse *house, struct error *err);

/* Without asking the server. */
struct target *warehouse_find(struct warehouse *house, const char *db, const char *name);
/* With its description. NULL on failure. */
struct target *warehouse_target(struct warehouse *house, const struct table *table,
                                struct error *err);
/* These two are for after a change, while no transaction of rows is open. */
bool warehouse_describe(struct warehouse *house, struct target *target, struct error *err);
void warehouse_forget(struct warehouse *house, bool is_staging);

/* As SQL, for the caller to free: the table itself, or with "new" or "old" one for swapping it. */
char *warehouse_id(const struct warehouse *house, const struct target *target, const char *role);

/* Fails if the server would shorten a name of the table's. */
bool warehouse_check_names(const struct warehouse *house, const struct table *table,
                           struct error *err);
/* Makes the database or schema, if there is none. */
bool warehouse_make_home(struct link *link, const char *db, struct error *err);
/* A staging table is made like the one that it stands for, if that exists. */
bool warehouse_create(struct warehouse *house, struct target *target, const struct table *table,
                      struct error *err);

/* The key of a note about a table, for the caller to free. */
char *note_key(const char *kind, const struct target *target);
/* Commits a note at once; NULL removes it. */
bool warehouse_note(struct warehouse *house, const char *key, const char *value, struct error *err);
