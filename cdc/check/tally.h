/* tally.h: finds the keys whose rows differ between two sides, in a temporary file. So the sides
 * may come in any order, and memory does not grow with them. */
#pragma once

#include "sinks/database/digest.h"

struct tally;

/* NULL on failure. */
struct tally *tally_new(struct error *err);
void tally_free(struct tally *tally); /* takes NULL */

enum side { SIDE_TARGET = -1, SIDE_SOURCE = 1 };

/* A failure is reported by the next call that can. */
void tally_add(struct tally *tally, enum side side, const struct digest *digest);
/* Keeps what differs among the rows added so far as that of a table, and forgets the rest. */
bool tally_close_table(struct tally *tally, size_t table, uint64_t *differences, struct error *err);
/* Takes back a key's difference, or with NULL all of the table's. Gives how many there were. */
uint64_t tally_excuse(struct tally *tally, size_t table, const struct buffer *key);

enum difference { DIFFERENCE_MISSING, DIFFERENCE_EXTRA, DIFFERENCE_CHANGED };

bool tally_list(struct tally *tally, size_t table,
                void (*take)(void *context, enum difference difference, const char *key),
                void *context, struct error *err);
