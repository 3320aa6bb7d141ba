#include "common/base/clock.h"
#include "common/base/thread.h"
#include "snapshot/scan_internal.h"

#include <assert.h>
#include <stdlib.h>

void scan_fail_locked(struct scan *scan, const struct error *err)
{
    if (!scan->failed || scan->error.kind == ERROR_CANCELLED)
        scan->error = *err;
    scan->failed = true;
    cancel_request(scan->source->cancel);
}

void scan_fail(struct scan *scan, const struct error *err)
{
    pthread_mutex_lock(&scan->mutex);
    scan_fail_locked(scan, err);
    pthread_mutex_unlock(&scan->mutex);
}

/* A copy that has begun keeps its order. An outbox's events are published in ascending order,
 * whatever its index has. */
static void choose_order(struct table_state *table_state)
{
    if (!table_state->copied.count)
        table_state->copied.order = table_state->is_outbox
                                        ? (struct key_order){0}
                                        : key_index_order(table_state->definition);
}

static void plan_table_scans(struct scan *scan)
{
    const struct scan_plan *plan = scan->plan;
    while (!scan->failed && scan->table_scan_count < plan->target_count) {
        struct scan_target *target = &plan->targets[scan->table_scan_count];
        struct table_scan *table_scan = &scan->table_scans[scan->table_scan_count++];
        table_scan->target = target;
        table_scan->table_state = target->table_state;
        table_scan->stored_rows = target->stored_rows;
        table_scan->has_rows = !coverage_is_empty(&target->table_state->copied);
        choose_order(target->table_state);
        scan->failed = !splitter_init(&table_scan->splitter, scan->source->control,
                                      target->table_state->definition, &target->table_state->copied,
                                      target->rows, plan->chunk_rows, &scan->error);
    }
}

struct scan *scan_start(struct source *source, const struct boundary *boundary,
                        const struct scan_plan *plan)
{
    assert(boundary->view_count <= 64); /* a set of channels is one word */
    struct scan *scan = memory_zeroed(1, sizeof *scan);
    *scan = (struct scan){
        .source = source,
        .boundary = boundary,
        .plan = plan,
        .origin = source_origin(source, &boundary->position, boundary->time_ms),
        .touched_mutex = PTHREAD_MUTEX_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .channels = memory_zeroed(boundary->view_count, sizeof(struct channel)),
        .running = boundary->view_count,
        .table_scans = memory_zeroed(plan->target_count, sizeof(struct table_scan)),
    };
    condition_init(&scan->changed);
    plan_table_scans(scan);
    for (size_t i = 0; i < boundary->view_count; i++) {
        struct connection *view = boundary->views[i];
        scan->channels[i] = (struct channel){.scan = scan,
                                             .view = view,
                                             .bit = UINT64_C(1) << i,
                                             .session = mysql_thread_id(view->mysql)};
        thread_start(&scan->channels[i].thread, channel_run, &scan->channels[i]);
    }
    thread_start(&scan->watchdog, scan_watchdog_run, scan);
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
    pthread_join(scan->watchdog, NULL);
    for (size_t i = 0; i < scan->boundary->view_count; i++)
        pthread_join(scan->channels[i].thread, NULL);
    for (size_t i = 0; i < scan->table_scan_count; i++)
        splitter_free(&scan->table_scans[i].splitter);
    bool ok = !scan->failed;
    if (!ok)
        *err = scan->error;
    pthread_cond_destroy(&scan->changed);
    free(scan->table_scans);
    free(scan->channels);
    free(scan);
    return ok;
}
