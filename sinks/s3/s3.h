/* s3.h: the sink for objects in a bucket. */
#pragma once

#include "sinks/sinks.h"

/* NULL on failure. */
struct sink *s3_sink_open(const struct sink_request *request, struct error *err);
