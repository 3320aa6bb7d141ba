/* roster.h: the tables that a job captures, and how much of each the sink holds.
 *
 * Invariant: for every copied range, the sink holds the rows as they were at the job's bookmark
 * (or at the table's `since`, if that is later). The roster runs ahead of the sink by what is in
 * the queue, so every change to it travels as a record in the batch that makes it true. */
#pragma once

#include "cdc/base/map.h"
#include "cdc/model/batch.h"
#include "cdc/model/coverage.h"

struct tracked {
    char *db, *name, *id;
    struct table *definition; /* NULL while it is not known */
    struct coverage copied;
    struct position since; /* of a table copied under its own lock: earlier rows are in the copy */
    char *stale;           /* why the sink may differ from the source, or NULL */
};

struct roster {
    struct map tables; /* by id */
};

struct tracked *roster_find(const struct roster *roster, const char *db, const char *name);

/* Returns the existing entry, or a new one of which nothing is copied. */
struct tracked *roster_add(struct roster *roster, const char *db, const char *name);

/* Frees the entry, and removes its records with the batch. */
void roster_remove(struct roster *roster, struct tracked *tracked, struct batch *batch);

size_t roster_count_unfinished(const struct roster *roster);

/* From a map of state records. */
bool roster_load(struct roster *roster, const struct map *records, struct error *err);
void roster_free(struct roster *roster);

/* Records everything but the definition. */
void tracked_save(const struct tracked *tracked, struct batch *batch);

/* Takes the definition over, which may be NULL, and records it. */
void tracked_define(struct tracked *tracked, struct table *definition, struct batch *batch);

/* Adds a `t` event. It must be the batch's first change, so that all before it can commit. */
void tracked_add_truncate(const struct tracked *tracked, const struct origin *origin,
                          struct batch *batch);
