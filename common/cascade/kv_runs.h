/* kv_runs.h: postpones writes whose keys are scattered over a large space.
 *
 * Merging each write buffer of such keys into the space would rewrite all of it every time, as when
 * a large table is copied and its foreign key has nothing to do with its primary key. So they are
 * stored as sorted *runs* instead, until those are large enough to be worth a rewrite, or the space
 * is needed for something else. Run N of a space is stored as the space whose number is N higher.
 * Each of its values starts with a byte that says whether the entry is a tombstone. */
#pragma once

#include "common/cascade/kv_file.h"

enum { MOST_RUNS = 511 };

/* All zeros is a space of which nothing is known yet. */
struct kv_runs {
    bool is_counted;
    int64_t count;
    size_t bytes;
    size_t rewritten_bytes; /* what the latest merge into the space itself had to read */
};

/* Chooses where a flush of so many bytes is merged: into the space, once its runs are, or into a
 * new run. */
bool kv_runs_choose(struct kv_runs *runs, struct kv_file *file, int64_t space, size_t bytes,
                    bool needs_lookup, int64_t *chosen, struct error *err);
/* Like kv_merge_add, for a merge into a run. A value whose bytes are NULL makes a tombstone. */
void kv_run_add(struct kv_merge *merge, struct span key, struct span value);
/* Merges any runs into the space. */
bool kv_runs_merge(struct kv_runs *runs, struct kv_file *file, int64_t space, struct error *err);
