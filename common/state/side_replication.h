/* side_replication.h: has the rows of a job's side files travel in its Kafka state, so that it can
 * move.
 *
 * Invariant: a checkpoint takes along whatever the side files have committed before it. So the rows
 * in the sink are as fresh as its other records, and a directory that is not the job's last home
 * is filled from them. Each function takes NULL, which carries nothing. */
#pragma once

#include "common/state/side_file.h"
#include <stdint.h>

enum { SIDE_REPLICATION_TABLE_BYTES = 32 << 20 };

struct side_replication_terms {
    const char *directory; /* borrowed */
    bool is_wanted;        /* otherwise it only goes on where an earlier run has begun */
    bool leaves_holds;
    size_t record_bytes; /* a larger row stays behind */
};

struct side_replication *side_replication_new(const struct side_replication_terms *terms);
void side_replication_free(struct side_replication *replication);

/* Sets *left_ms, by the sink's records, to when the job came to another directory, or to 0 if it is
 * at home here. */
bool side_replication_left_ms(const struct side_replication *replication, const struct map *records,
                              int64_t *left_ms, struct error *err);
/* Takes its own out of the sink's records, once the job is claimed. If the job has been elsewhere,
 * that removes the side files, so none may be open. `local` are the directory's records. */
bool side_replication_receive(struct side_replication *replication, struct map *records,
                              const struct map *local, struct error *err);

/* For a side file that has been opened: adds the rows that have come, and starts to watch it. */
bool side_replication_take_on(struct side_replication *replication, struct side_file *file,
                              struct error *err);

bool side_replication_has_news(const struct side_replication *replication);
/* How far the side files have got, and whether the sink has committed all up to there. For a run
 * that has no worker, and so no successor, it always has. From any thread. */
uint64_t side_replication_mark(const struct side_replication *replication);
bool side_replication_has_reached(const struct side_replication *replication, uint64_t mark);
/* Adds the records for the next commit, and lends their values. They come again until confirmed. */
void side_replication_pack(struct side_replication *replication, struct map *records);
void side_replication_confirm(struct side_replication *replication);
