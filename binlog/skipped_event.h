/* skipped_event.h: the one way past an event that the job cannot follow: the user's say-so. */
#pragma once

#include "common/mysql/source.h"

/* `err` says why the event at `place` cannot be followed. True, after a warning, if --go-past
 * names it. Otherwise adds to the message how to, and that the job will then do `consequence`. */
bool skipped_event_accept(const struct source *source, const struct position *place,
                          const char *consequence, struct error *err);
