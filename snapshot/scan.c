#include "common/base/clock.h"
#include "common/base/thread.h"
#include "snapshot/crew.h"

#include <stdlib.h>

void scan_fail(struct scan *scan, const struct error *err)
{
    pthread_mutex_lock(&scan->mutex);
    if (!scan->failed || scan->error.kind == ERROR_CANCELLED)
        scan->error = *err;
    scan->failed = true;
    pthread_mutex_unlock(&scan->mutex);
    cancel_request(scan->source->cancel);
}

static void plan_stints(struct scan *scan)
{
    const struct scan_plan *plan = scan->plan;
    while (!scan->failed && scan->stint_count < plan->target_count) {
        const struct scan_target *target = &plan->targets[scan->stint_count];
        struct stint *stint = &scan->stints[scan->stint_count++];
        stint->tracked = target->tracked;
        stint->has_rows = !coverage_is_empty(&target->tracked->copied);
        scan->failed =
            !splitter_init(&stint->splitter, scan->source->control, target->tracked->definition,
                           &target->tracked->copied, target->rows, plan->chunk_rows, &scan->error);
    }
}

struct scan *scan_start(struct source *source, const struct boundary *boundary,
                        const struct scan_plan *plan)
{
    struct scan *scan = memory_zeroed(1, sizeof *scan);
    *scan = (struct scan){
        .source = source,
        .boundary = boundary,
        .plan = plan,
        .origin = source_origin(source, &boundary->position, boundary->time_ms),
        .proof_mutex = PTHREAD_MUTEX_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .channels = memory_zeroed(boundary->view_count, sizeof(struct channel)),
        .running = boundary->view_count,
        .stints = memory_zeroed(plan->target_count, sizeof(struct stint)),
    };
    condition_init(&scan->changed);
    plan_stints(scan);
    for (size_t i = 0; i < boundary->view_count; i++) {
        struct connection *view = boundary->views[i];
        scan->channels[i] = (struct channel){.scan = scan,
                                             .view = view,
                                             .bit = UINT64_C(1) << i,
                                             .session = mysql_thread_id(view->mysql)};
        thread_start(&scan->channels[i].thread, channel_run, &scan->channels[i]);
    }
    thread_start(&scan->warden, warden_run, scan);
    return scan;
}

const atomic_bool *scan_has_ended(const struct scan *scan)
{
    return &scan->has_ended;
}

void scan_wind_down(struct scan *scan)
{
    pthread_mutex_lock(&scan->mutex);
    scan->winds_down = true;
    pthread_mutex_unlock(&scan->mutex);
}

bool scan_finish(struct scan *scan, struct error *err)
{
    pthread_join(scan->warden, NULL);
    for (size_t i = 0; i < scan->boundary->view_count; i++)
        pthread_join(scan->channels[i].thread, NULL);
    for (size_t i = 0; i < scan->stint_count; i++)
        splitter_free(&scan->stints[i].splitter);
    bool ok = !scan->failed;
    if (!ok)
        *err = scan->error;
    pthread_cond_destroy(&scan->changed);
    free(scan->stints);
    free(scan->channels);
    free(scan);
    return ok;
}
