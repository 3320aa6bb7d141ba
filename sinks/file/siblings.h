/* siblings.h: the files of earlier runs, for a path with {run} in it. */
#pragma once

#include "common/config/job.h"
#include "sinks/file/names.h"

/* Each does nothing for any other path. */
bool siblings_check(const struct sink_settings *settings, const struct naming *naming,
                    struct error *err);
bool siblings_remove(const struct sink_settings *settings, const struct naming *naming,
                     struct error *err);
