/* skipped_event.h: stops the job at an event that it cannot follow, unless --go-past names that
 * event. */
#pragma once

#include "common/mysql/source.h"

/* `err` says why the event at `place` cannot be followed. Returns true, after a warning, if
 * --go-past names it. Otherwise adds to the message how to use that option, and that the job will
 * then do `consequence`. */
bool skipped_event_accept(const struct source *source, const struct position *place,
                          const char *consequence, struct error *err);
