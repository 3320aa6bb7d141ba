/* metrics.h: a report in Prometheus's text format. */
#pragma once

#include "cli/report/report.h"

void metrics_add(const struct report *report, struct buffer *out);
