#include "cdc/monitor/web/job_routes.h"

#include "cdc/monitor/web/metrics.h"
#include "cdc/monitor/web/page.h"
#include "common/base/text.h"

const char *const route_paths[] = {"/",       "/healthz", "/readyz", "/history",
                                   "/status", "/metrics", NULL};

static struct reply history_reply(const struct live_stats *live_stats)
{
    cJSON *json = cJSON_CreateObject(), *lags = cJSON_AddArrayToObject(json, "lagMs"),
          *rates = cJSON_AddArrayToObject(json, "eventsPerSecond");
    for (const struct sample *sample = live_stats->samples;
         sample < live_stats->samples + live_stats->sample_count; sample++) {
        cJSON_AddItemToArray(lags, sample->lag_ms < 0 ? cJSON_CreateNull()
                                                      : cJSON_CreateNumber((double)sample->lag_ms));
        cJSON_AddItemToArray(rates, cJSON_CreateNumber((double)sample->events_per_s));
    }
    return reply_json(json);
}

struct reply report_reply(const struct report *report, enum route_path route)
{
    struct exposition metrics = {0};
    switch (route) {
    case ROUTE_PAGE:
        return page_reply(PAGE_OF_JOB);
    case ROUTE_HEALTH:
        return reply_plain(HTTP_OK, "alive");
    case ROUTE_READINESS:
        return report->live_stats.is_ready
                   ? reply_plain(HTTP_OK, "ready")
                   : reply_plain(HTTP_UNAVAILABLE,
                                 "the source or the sink is not connected; see /status");
    case ROUTE_HISTORY:
        return history_reply(&report->live_stats);
    case ROUTE_STATUS:
        return reply_json(report_to_json(report));
    default:
        metrics_add_report(&metrics, report);
        return metrics_finish(&metrics);
    }
}

struct reply own_job_reply(void *own_job, const char *path)
{
    const struct own_job *own = own_job;
    int route = text_index(route_paths, path);
    if (route < 0)
        return reply_plain(HTTP_NOT_FOUND,
                           "the routes are /, /metrics, /status, /history, /healthz and /readyz");
    struct report report = {.skips_dirty = route == ROUTE_METRICS};
    struct error err;
    monitor_read(own->monitor, &report.live_stats);
    struct reply reply =
        route < ROUTE_STATUS || report_open_own(&report, own->job, own->gauges->has_directory, &err)
            ? report_reply(&report, (enum route_path)route)
            : reply_plain(HTTP_UNAVAILABLE, err.message);
    report_close(&report);
    return reply;
}
