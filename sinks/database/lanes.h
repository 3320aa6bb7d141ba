/* lanes.h: runs segments in the target, each on a thread and a connection of its own.
 *
 * Invariant: segments commit in the order they were submitted, and none after one has failed. Those
 * that hold only copied rows run side by side until then; any other runs alone. */
#pragma once

#include "sinks/database/segment.h"
#include "sinks/database/store.h"

struct lanes;

/* The store must outlive them, and have its claim before the first segment. */
struct lanes *lanes_new(const struct job *job, const struct store *store);
/* Cuts off whatever is running. */
void lanes_free(struct lanes *lanes);

/* Waits until the segment can start, and exchanges it for an empty one. */
bool lanes_submit(struct lanes *lanes, struct segment *segment, struct error *err);
/* These two are thread-safe, and false once a segment has failed. The first waits for all that have
 * been submitted so far. */
bool lanes_await(struct lanes *lanes, struct error *err);
bool lanes_check(struct lanes *lanes, struct error *err);
