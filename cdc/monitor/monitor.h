/* monitor.h: a thread that reads a run's gauges once a second, and leaves its live stats in the
 * state directory. It shares no lock with the pipeline, so it goes on while that is stuck. */
#pragma once

#include "cdc/monitor/live_stats.h"
#include "common/model/gauges.h"

struct monitor;

/* The gauges and the directory must outlive the monitor. */
struct monitor *monitor_start(const struct gauges *gauges, const char *directory);
void monitor_finish(struct monitor *monitor);

/* Any thread may call this. The totals are current, and the rates are of the last sample. */
void monitor_read(struct monitor *monitor, struct live_stats *live_stats);
