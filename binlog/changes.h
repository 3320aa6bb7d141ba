/* changes.h: turns one committed rows event into the changes that the sink should get. */
#pragma once

#include "binlog/mapping.h"

/* Adds all of the event's changes to the batch, or on failure none. */
bool changes_add(struct source *source, const struct mapping *mapping, const struct event *event,
                 const struct origin *origin, struct buffer *scratch, struct batch *batch,
                 struct error *err);
