/* side_replication.h: copies the rows of a job's side files into the state that its sink holds, so
 * that the job can move to another worker or disk.
 *
 * Dirty records, held changes and task states live in SQLite files in the state directory. Whenever
 * one commits, each changed row is staged as a state record (side_rows.h), and the next checkpoint
 * takes the staged records to the sink. One more record names the job's *home*, the directory that
 * last had the files (home.h). A job that starts in any other directory removes the side files
 * there, and restores them from the records. Rows beyond the size limits stay behind, with a
 * warning.
 *
 * Invariant: a checkpoint includes whatever the side files have committed before it, so the
 * replicated rows are as fresh as the other state records.
 *
 * Each function accepts a NULL replication, and then does nothing. */
#pragma once

#include "common/state/side_file.h"
#include <stdint.h>

enum { SIDE_REPLICATION_TABLE_BYTES = 32 << 20 };

struct side_replication_options {
    const char *directory; /* borrowed */
    bool has_worker;
    bool leaves_holds;
    size_t record_bytes; /* a larger row is not replicated */
    /* Without this or a worker, it replicates only if an earlier run has begun to. */
    bool is_always_wanted;
};

struct side_replication *side_replication_new(const struct side_replication_options *options);
void side_replication_free(struct side_replication *replication);

/* Sets *left_ms to when the job moved to another directory, according to the sink's records, or to
 * 0 if this directory is its home. */
bool side_replication_left_ms(const struct side_replication *replication, const struct map *records,
                              int64_t *left_ms, struct error *err);
/* Takes the replicated rows out of the sink's records, once this process owns the job. If the job
 * has run elsewhere, this removes the side files, so none may be open. `local` holds the
 * directory's own records. */
bool side_replication_receive(struct side_replication *replication, struct map *records,
                              const struct map *local, struct error *err);

/* Restores the received rows into a side file that has just been opened, and replicates its changes
 * from then on. */
bool side_replication_attach(struct side_replication *replication, struct side_file *file,
                             struct error *err);

bool side_replication_has_staged(const struct side_replication *replication);
/* side_replication_mark counts the changes staged so far, and side_replication_has_reached says
 * whether the sink has committed that many. A run outside a worker has no successor to wait for, so
 * its mark is 0. Any thread may call these. */
uint64_t side_replication_mark(const struct side_replication *replication);
bool side_replication_has_reached(const struct side_replication *replication, uint64_t mark);
/* Adds the staged records to those of the next commit, and lends their values. They are added to
 * every commit until side_replication_confirm is called. */
void side_replication_add_staged(struct side_replication *replication, struct map *records);
void side_replication_confirm(struct side_replication *replication);
