/* series.h: the numbered objects that one output of the file sink becomes.
 *
 * A series has the output's name, which is a path below the sink's folder and may have a {date}.
 * Its numbers only rise, also when a snapshot replaces its objects or the job is reset. So no key
 * is used twice: a reader that remembers keys misses none, and a process that has been paused
 * cannot delete its successor's objects. */
#pragma once

#include "common/model/selection.h"
#include "sinks/s3/bucket.h"

struct series {
    char *name;
    uint64_t next;
    uint64_t replaces_below; /* objects with lower numbers are still to be deleted; or 0 */
    bool is_held;            /* its uploads and that deletion wait for the end of a load */
    bool has_lost_upload;
    bool is_former;   /* the job has been reset, and only `next` counts */
    char *db, *table; /* one of its source tables, in a job that holds its objects; or NULL */

    /* These are what the last scan has found. */
    uint64_t highest;
    char *highest_key;
    struct strings replaced; /* the keys below replaces_below */
};

/* Whether it has no object, other than those that are to be deleted. */
static inline bool series_is_empty(const struct series *series)
{
    return series->next == 1 || series->next == series->replaces_below;
}

/* Whether the selection, which may be NULL, has its source table. */
static inline bool series_is_selected(const struct series *series,
                                      const struct selection *selection)
{
    return selection && series->db && series->table &&
           selection_has(selection, series->db, series->table);
}

struct series *series_new(const char *name);
void series_free(void *series);

/* Converts from and to its state record, which the caller frees. */
struct series *series_from_record(const char *name, const char *record);
char *series_to_record(const struct series *series);

/* Returns the key of that number, for the caller to free. */
char *series_key(const char *folder, const char *name, uint64_t number);
/* Returns the series among those, by name, that has this path below the folder; or NULL. */
struct series *series_of_path(const struct map *all, const char *path, uint64_t *number);

/* Lists the bucket for the objects of those series, by name. It waits for the pool's other tasks
 * too. */
bool series_scan(const struct map *wanted, const char *folder, struct s3_client *client,
                 struct request_pool *pool, struct error *err);
