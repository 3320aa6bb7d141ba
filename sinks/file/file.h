/* file.h: the sink for plain files. */
#pragma once

#include "sinks/sinks.h"

/* NULL on failure. */
struct sink *file_sink_open(const struct sink_request *request, struct error *err);
