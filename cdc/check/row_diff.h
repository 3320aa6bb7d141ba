/* row_diff.h: finds the keys whose rows differ between the source and the target.
 *
 * Each row's key and hash go into a temporary SQLite file, with +1 for the source and -1 for the
 * target. A key differs if any of its hashes does not sum to zero. So rows may come in any order,
 * and memory does not grow with their number. */
#pragma once

#include "sinks/tables/reader.h"

struct row_diff;

/* NULL on failure. */
struct row_diff *row_diff_new(struct error *err);
void row_diff_free(struct row_diff *row_diff); /* takes NULL */

enum side { SIDE_TARGET = -1, SIDE_SOURCE = 1 };

/* A failure is reported by the next call that takes an error. */
void row_diff_add(struct row_diff *row_diff, enum side side, const struct digest *digest);
/* Compares the rows added since the last call, and keeps their differences under the table's
 * number. */
bool row_diff_close_table(struct row_diff *row_diff, size_t table, uint64_t *differences,
                          struct error *err);
/* Removes a key's difference, or with NULL all of the table's. Returns how many there were. */
uint64_t row_diff_remove(struct row_diff *row_diff, size_t table, const struct buffer *key);

enum difference { DIFFERENCE_MISSING, DIFFERENCE_EXTRA, DIFFERENCE_CHANGED };

bool row_diff_list(struct row_diff *row_diff, size_t table,
                   void (*take)(void *context, enum difference difference, const char *key),
                   void *context, struct error *err);
