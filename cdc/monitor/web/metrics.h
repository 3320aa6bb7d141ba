/* metrics.h: reports in Prometheus's text format. */
#pragma once

#include "cdc/monitor/report.h"
#include "cdc/monitor/web/server.h"

/* All zeros is empty. */
struct exposition {
    struct map families; /* the text of each metric, since its samples have to stand together */
    const struct report *report;
    struct buffer *out;
    const char *metric;
};

void metrics_add_report(struct exposition *page, const struct report *report);
void metrics_add_figure(struct exposition *page, const char *metric, const char *label,
                        const char *name, double value, const char *help);
/* Joins the metrics into a reply, and frees the page. */
struct reply metrics_finish(struct exposition *page);
