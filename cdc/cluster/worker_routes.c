#include "cdc/cluster/worker_routes.h"

#include "cdc/monitor/web/job_routes.h"
#include "cdc/monitor/web/metrics.h"
#include "cdc/monitor/web/page.h"
#include "common/base/text.h"

void status_cache_put(struct status_cache *status_cache, struct worker_status *worker_status)
{
    pthread_mutex_lock(&status_cache->mutex);
    struct worker_status *unseen = status_cache->latest;
    status_cache->latest = worker_status;
    pthread_mutex_unlock(&status_cache->mutex);
    worker_status_free(unseen);
}

static const struct worker_status *latest_status(struct status_cache *status_cache)
{
    pthread_mutex_lock(&status_cache->mutex);
    struct worker_status *latest = status_cache->latest;
    status_cache->latest = NULL;
    pthread_mutex_unlock(&status_cache->mutex);
    if (latest) {
        worker_status_free(status_cache->shown);
        status_cache->shown = latest;
    }
    return status_cache->shown;
}

void status_cache_free(struct status_cache *status_cache)
{
    worker_status_free(status_cache->latest);
    worker_status_free(status_cache->shown);
}

static struct reply readiness_reply(const struct worker_status *worker_status)
{
    if (!worker_status->is_ready)
        return reply_plain(HTTP_UNAVAILABLE, "the worker is not in its group");
    for (size_t i = 0; i < worker_status->count; i++) {
        struct live_stats live_stats;
        live_stats_load(&live_stats, worker_status->job_statuses[i].directory);
        if (!live_stats.is_ready || worker_status->job_statuses[i].state != MANAGED_RUNNING)
            return reply_plain(HTTP_UNAVAILABLE, "a job is not connected; see /status");
    }
    return reply_plain(HTTP_OK, "ready");
}

static struct reply metrics_reply(const struct worker_status *worker_status)
{
    const struct {
        const char *metric, *help;
        size_t value;
    } own[] = {
        {"worker_ready", "Whether the worker is in its group.", worker_status->is_ready},
        {"worker_jobs", "Jobs that this worker has.", worker_status->count},
        {"worker_members", "Workers in the group.", worker_status->workers},
        {"worker_bad_files", "Job files that cannot be run.", worker_status->bad_files.count},
        {"worker_differing_folders", "Other workers whose folders differ.",
         worker_status->differences.count}};
    struct exposition page = {0};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        metrics_add_figure(&page, own[i].metric, "group", worker_status->group,
                           (double)own[i].value, own[i].help);
    for (const struct job_status *job_status = worker_status->job_statuses;
         job_status < worker_status->job_statuses + worker_status->count; job_status++) {
        struct report report = {.skips_dirty = true};
        worker_status_report(worker_status, job_status, &report);
        metrics_add_report(&page, &report);
        metrics_add_figure(&page, "restarts_total", "name", job_status->name,
                           (double)job_status->restarts,
                           "Times that the worker has started the job after a failure.");
        report_close(&report);
    }
    return metrics_finish(&page);
}

static struct reply job_reply(const struct worker_status *worker_status, const char *rest)
{
    char *name = string_slice(rest, strcspn(rest, "/"));
    const struct job_status *job_status = worker_status_find(worker_status, name);
    int route = text_index(route_paths, rest + strlen(name));
    free(name);
    if (!job_status || route < 0)
        return reply_plain(HTTP_NOT_FOUND, job_status ? "a job's page is at /jobs/NAME/"
                                                      : "this worker has no such job; see /");
    struct report report = {.skips_dirty = route != ROUTE_STATUS};
    worker_status_report(worker_status, job_status, &report);
    struct reply reply = report_reply(&report, (enum route_path)route);
    report_close(&report);
    return reply;
}

struct reply status_cache_reply(void *status_cache, const char *path)
{
    const struct worker_status *worker_status = latest_status(status_cache);
    if (text_after(path, "/jobs/"))
        return job_reply(worker_status, text_after(path, "/jobs/"));
    if (text_equal(path, "/jobs"))
        return reply_json(worker_status_to_json(worker_status, false));
    switch (text_index(route_paths, path)) {
    case ROUTE_PAGE:
        return page_reply(PAGE_OF_WORKER);
    case ROUTE_HEALTH:
        return reply_plain(HTTP_OK, "alive");
    case ROUTE_READINESS:
        return readiness_reply(worker_status);
    case ROUTE_STATUS:
        return reply_json(worker_status_to_json(worker_status, true));
    case ROUTE_METRICS:
        return metrics_reply(worker_status);
    default:
        return reply_plain(HTTP_NOT_FOUND, "the routes are /, /metrics, /status, /healthz, "
                                           "/readyz, /jobs and /jobs/NAME/");
    }
}
