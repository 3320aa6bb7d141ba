/* siblings.h: the files of earlier runs, for a path with {run} in it. */
#pragma once

#include "common/config/job.h"
#include "sinks/file/names.h"

/* For sink.writeMode new, the first fails if there are such files; for truncate, the second removes
 * them. Neither does anything for a path without {run}. */
bool siblings_check(const struct sink_settings *settings, const struct naming *naming,
                    struct error *err);
bool siblings_remove(const struct sink_settings *settings, const struct naming *naming,
                     struct error *err);
