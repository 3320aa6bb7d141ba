/* lanes.h: runs segments in the target, each on a thread and a connection of its own.
 *
 * Invariant: segments commit in the order they were submitted, and none after one has failed. Those
 * that hold only copied rows run side by side until then; any other runs alone. Once it is a
 * segment's turn and its rows are written, it waits for the records to commit with. */
#pragma once

#include "sinks/database/segment.h"
#include "sinks/database/store.h"

struct lanes;

/* The store must outlive them, and have its claim before the first segment. */
struct lanes *lanes_new(const struct job *job, struct store *store);
/* Cuts off whatever is running. */
void lanes_free(struct lanes *lanes);

/* False while it would have to wait for one that is not approved. */
bool lanes_have_room(struct lanes *lanes, const struct segment *segment);
/* Waits until the segment can start, and exchanges it for an empty one. */
bool lanes_submit(struct lanes *lanes, struct segment *segment, struct error *err);
bool lanes_are_approved(struct lanes *lanes);
/* Gives the oldest that is not approved, if it is written; else NULL. */
bool lanes_written(struct lanes *lanes, bool waits, struct segment **segment, struct error *err);
/* Lets that one commit. */
void lanes_approve(struct lanes *lanes);
/* Rolls back all that are not approved. False if one of them must not be written again. */
bool lanes_retract(struct lanes *lanes);
/* These two are thread-safe. The first waits for all that have been approved so far, and the second
 * is false once any has failed. */
bool lanes_await(struct lanes *lanes, struct error *err);
bool lanes_check(struct lanes *lanes, struct error *err);
