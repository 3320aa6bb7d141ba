/* roster.h: the server's tables as of the job's bookmark, and how much of each the sink holds.
 *
 * Invariant: for every copied range, the sink holds the rows as they were at the job's bookmark
 * (or at the table's `since`, if that is later; or if it is parked, at their bookmark). The roster
 * runs ahead of the sink by what is in the queue, so every change to it travels as a record in the
 * batch that makes it true. */
#pragma once

#include "common/model/batch.h"
#include "common/model/coverage.h"

/* What stands under a name on the server. */
enum occupant {
    OCCUPANT_TABLE,
    OCCUPANT_EMPTY_TABLE, /* no row has been logged since it was made or emptied */
    OCCUPANT_OTHER,       /* a view or a sequence */
    OCCUPANT_NONE,        /* the table was renamed away, and the sink still has its rows */
};

struct tracked {
    char *db, *name, *id;
    struct table *definition; /* NULL while it is not known */
    enum occupant occupant;
    bool is_captured;
    uint32_t hidden_from; /* the session whose temporary table has this name; or 0 */

    /* Only of a captured table. */
    struct coverage copied;
    uint64_t rows_scanned, rows_expected; /* of its latest copy, to show progress */
    bool sink_is_empty;                   /* known to be, that is */
    struct position since; /* of a table copied under its own lock: earlier rows are in the copy */
    bool is_parked;        /* the tail has gone ahead without it, while it is scanned */
    char *stale;           /* why the sink may differ from the source, or NULL */
    bool skips_misfits;    /* the user has agreed to lose its rows until they can be read again */
};

struct database {
    char *name;
    struct collation collation; /* for new tables */
    bool is_listed;             /* the roster has every table in it */
};

struct roster {
    struct map tables;     /* the captured ones, by id */
    struct map bystanders; /* the rest, since any may be copied or renamed into a captured name */
    struct map databases;  /* by name */
    /* The tables, by id and without columns, that were taken out of the job while the sink may
     * have had rows of them. DDL does not change this list, since it does not change those rows. */
    struct map removed;
};

/* Only among the captured tables, or among all. */
struct tracked *roster_find(const struct roster *roster, const char *db, const char *name);
struct tracked *roster_find_any(const struct roster *roster, const char *db, const char *name);

/* Returns the entry, which is new if need be. Nothing is copied of one that is newly captured. */
struct tracked *roster_add(struct roster *roster, const char *db, const char *name, bool captured);
struct database *roster_add_database(struct roster *roster, const char *name);

/* These free the entry, and remove its records with the batch. */
void roster_remove(struct roster *roster, struct tracked *tracked, struct batch *batch);
void roster_remove_database(struct roster *roster, const char *name, struct batch *batch);

/* These add a table to `removed` and take it out again, and record that with the batch. */
void roster_note_removed(struct roster *roster, const char *db, const char *name,
                         struct batch *batch);
void roster_forget_removed(struct roster *roster, const char *id, struct batch *batch);

size_t roster_count_unfinished(const struct roster *roster);
/* For --tables: fails unless it matches a captured table. */
bool roster_check_pattern(const struct roster *roster, const char *pattern, struct error *err);

/* Whether this is the name of a working table of gh-ost or pt-online-schema-change, and the table
 * that it serves is in the roster. */
bool roster_has_master_of(const struct roster *roster, const char *db, const char *name);

/* After changes to unknown tables have been missed. `detail` is for the log alone. */
void roster_mark_all_stale(struct roster *roster, const char *detail, struct batch *batch);
/* From a map of state records. */
bool roster_load(struct roster *roster, const struct map *records, struct error *err);
void roster_free(struct roster *roster);

static inline bool tracked_is_table(const struct tracked *tracked)
{
    return tracked->occupant == OCCUPANT_TABLE || tracked->occupant == OCCUPANT_EMPTY_TABLE;
}

/* Takes NULL. */
static inline bool tracked_is_unfinished(const struct tracked *tracked)
{
    return tracked && !coverage_is_whole(&tracked->copied);
}

/* Records everything but the definition. */
void tracked_save(const struct tracked *tracked, struct batch *batch);
void database_save(const struct database *database, struct batch *batch);

/* Takes the definition over, which may be NULL, and records it. */
void tracked_define(struct tracked *tracked, struct table *definition, struct batch *batch);

/* Notes that a row may have been written to the table. */
void tracked_note_rows(struct tracked *tracked, struct batch *batch);

/* Warns, and records why, if the table is captured. `detail` is for the log alone. */
void tracked_mark_stale(struct tracked *tracked, const char *why, const char *detail,
                        struct batch *batch);

/* Adds a `t` event if the sink has any of the table, and forgets that. */
void tracked_start_again(struct tracked *tracked, const struct origin *origin, struct batch *batch);
/* Adds a `t` event. It must be the batch's first change, so that all before it can commit. */
void tracked_add_truncate(const struct tracked *tracked, const struct origin *origin,
                          struct batch *batch);
