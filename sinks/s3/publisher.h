/* publisher.h: turns finished parts into objects, each exactly once.
 *
 * A part is sent as a multipart upload, which no reader can see. The next commit of the state has
 * its id, and only then is it completed. A second commit then forgets it. A start completes what
 * the state lists, and aborts the other uploads of the job's series. A process that has been fenced
 * cannot commit, so it can complete only what its successor would.
 *
 * After a crash between the two commits, an upload and its object may both be gone. Either a reader
 * has taken the object, or the upload was aborted, as by a lifecycle rule. S3 gives the same
 * answers in both cases, so such an upload counts as lost, and the job copies its tables again.
 *
 * Invariant: no upload that the state lists is aborted, and no other is completed. A job without
 * state skips the commits. */
#pragma once

#include "common/model/selection.h"
#include "sinks/s3/series.h"

struct publisher {
    const struct job *job;
    struct s3_client *client;
    struct request_pool *pool;
    const char *folder;
    bool has_state;
    bool holds;        /* objects wait for the end of the load */
    bool is_discarded; /* the state is about to be reset */

    struct map series;  /* by name */
    struct map former;  /* the series from before a reset, by name */
    struct map uploads; /* by key; those that are not known to be completed */
    struct map dropped; /* uploads to abort after the next commit */
    struct map changed; /* the keys of the records that are out of date */
    bool has_losses;    /* some series has lost an upload; publisher_prepare forgets that */
    struct strings found_keys, found_ids; /* the open uploads from before this process's claim */
};

/* Aborts the uploads that no commit can have listed. The pool must have been freed. */
void publisher_free(struct publisher *publisher);

bool publisher_owns_record(const char *key);
void publisher_load(struct publisher *publisher, const struct map *records);
/* Adds its changed records, as text to free, for a commit that must follow at once. */
void publisher_save(struct publisher *publisher, struct map *changes);
/* Forgets everything but each series' next number, for a reset. */
void publisher_clear(struct publisher *publisher);

/* Notes the bucket's open uploads. It must precede the claim, so that none is a successor's. */
bool publisher_find_uploads(struct publisher *publisher, struct error *err);

/* In the next three, `planned` maps the names of series to one of their source tables each. */

/* Fails if sink.writeMode does not let the job begin those series that are new to it. */
bool publisher_check_free(struct publisher *publisher, const struct map *planned,
                          struct error *err);
/* Has a load replace the earlier objects of the planned series, and of those whose table the
 * selection has, unless that is NULL. It forgets the other series, and leaves their objects. */
void publisher_begin_load(struct publisher *publisher, const struct map *planned,
                          const struct selection *selection);
/* Begins the series that are new, and drops the found uploads that the state does not list. */
bool publisher_prepare(struct publisher *publisher, const struct map *planned, struct error *err);

/* Takes the file and its path over, and uploads it in the background as the series' next object.
 * `dated_name` is the series' name with any {date} filled in. */
bool publisher_add(struct publisher *publisher, const char *name, const char *dated_name,
                   char *path, uint64_t bytes, struct error *err);
/* Has the series begin again from nothing. False unless it is held. */
bool publisher_empty(struct publisher *publisher, const char *name);
/* Finds out whether the held uploads are all still open, and notes those that are not as lost. */
bool publisher_check_held(struct publisher *publisher, struct error *err);
/* Holds every series, if the job holds any. */
void publisher_hold(struct publisher *publisher);
void publisher_release(struct publisher *publisher, struct series *series);

/* Follows a commit. Completes the uploads that are not held, and deletes what they replace. */
bool publisher_publish(struct publisher *publisher, struct error *err);
/* Follows the commit after that, and aborts the uploads that are no longer needed. */
bool publisher_tidy(struct publisher *publisher, struct error *err);

bool publisher_has_lost(const struct publisher *publisher, const char *name);
