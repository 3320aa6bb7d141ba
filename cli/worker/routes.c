#include "cli/worker/routes.h"

#include "cdc/monitor/web/job_routes.h"
#include "cdc/monitor/web/metrics.h"
#include "cdc/monitor/web/page.h"
#include "common/base/text.h"

void showcase_put(struct showcase *showcase, struct portrait *portrait)
{
    pthread_mutex_lock(&showcase->mutex);
    struct portrait *unseen = showcase->latest;
    showcase->latest = portrait;
    pthread_mutex_unlock(&showcase->mutex);
    portrait_free(unseen);
}

static const struct portrait *look(struct showcase *showcase)
{
    pthread_mutex_lock(&showcase->mutex);
    struct portrait *latest = showcase->latest;
    showcase->latest = NULL;
    pthread_mutex_unlock(&showcase->mutex);
    if (latest) {
        portrait_free(showcase->shown);
        showcase->shown = latest;
    }
    return showcase->shown;
}

void showcase_free(struct showcase *showcase)
{
    portrait_free(showcase->latest);
    portrait_free(showcase->shown);
}

static struct reply readiness_reply(const struct portrait *portrait)
{
    if (!portrait->is_ready)
        return reply_plain(HTTP_UNAVAILABLE, "the worker is not in its group");
    for (size_t i = 0; i < portrait->count; i++) {
        struct vitals vitals;
        vitals_load(&vitals, portrait->sketches[i].directory);
        if (!vitals.is_ready || portrait->sketches[i].standing != STANDING_RUNNING)
            return reply_plain(HTTP_UNAVAILABLE, "a job is not connected; see /status");
    }
    return reply_plain(HTTP_OK, "ready");
}

static struct reply metrics_reply(const struct portrait *portrait)
{
    const struct {
        const char *metric, *help;
        size_t value;
    } own[] = {{"worker_ready", "Whether the worker is in its group.", portrait->is_ready},
               {"worker_jobs", "Jobs that this worker has.", portrait->count},
               {"worker_members", "Workers in the group.", portrait->workers},
               {"worker_bad_files", "Job files that cannot be run.", portrait->faults.count},
               {"worker_differing_folders", "Other workers whose folders differ.",
                portrait->differences.count}};
    struct exposition page = {0};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        metrics_add_figure(&page, own[i].metric, "group", portrait->group, (double)own[i].value,
                           own[i].help);
    for (const struct sketch *sketch = portrait->sketches;
         sketch < portrait->sketches + portrait->count; sketch++) {
        struct report report = {.skips_dirty = true};
        portrait_report(portrait, sketch, &report);
        metrics_add_report(&page, &report);
        metrics_add_figure(&page, "restarts_total", "name", sketch->name, (double)sketch->restarts,
                           "Times that the worker has started the job after a failure.");
        report_close(&report);
    }
    return metrics_finish(&page);
}

static struct reply job_reply(const struct portrait *portrait, const char *rest)
{
    char *name = string_slice(rest, strcspn(rest, "/"));
    const struct sketch *sketch = portrait_find(portrait, name);
    int route = text_index(route_paths, rest + strlen(name));
    free(name);
    if (!sketch || route < 0)
        return reply_plain(HTTP_NOT_FOUND, sketch ? "a job's page is at /jobs/NAME/"
                                                  : "this worker has no such job; see /");
    struct report report = {.skips_dirty = route != ROUTE_STATUS};
    portrait_report(portrait, sketch, &report);
    struct reply reply = report_reply(&report, (enum route_path)route);
    report_close(&report);
    return reply;
}

struct reply showcase_reply(void *showcase, const char *path)
{
    const struct portrait *portrait = look(showcase);
    if (text_after(path, "/jobs/"))
        return job_reply(portrait, text_after(path, "/jobs/"));
    if (text_equal(path, "/jobs"))
        return reply_json(portrait_to_json(portrait, false));
    switch (text_index(route_paths, path)) {
    case ROUTE_PAGE:
        return page_reply(PAGE_OF_WORKER);
    case ROUTE_HEALTH:
        return reply_plain(HTTP_OK, "alive");
    case ROUTE_READINESS:
        return readiness_reply(portrait);
    case ROUTE_STATUS:
        return reply_json(portrait_to_json(portrait, true));
    case ROUTE_METRICS:
        return metrics_reply(portrait);
    default:
        return reply_plain(HTTP_NOT_FOUND, "the routes are /, /metrics, /status, /healthz, "
                                           "/readyz, /jobs and /jobs/NAME/");
    }
}
