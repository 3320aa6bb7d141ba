/* delivery.c: queues the rows that the channels have read.
 *
 * Invariant: a batch's rows and the record of the range that they fill enter the queue together,
 * so any commit leaves the sink with exactly the recorded ranges. */
#include "common/model/records.h"
#include "common/mysql/key.h"
#include "snapshot/crew.h"

struct range_waypoint {
    struct waypoint waypoint; /* whose record is the table's, as it was before the batch */
    const char *after;
    struct scan_progress progress;
};

static void rewind_to(struct batch *batch, const struct change *next)
{
    const struct range_waypoint *at = (const struct range_waypoint *)next->origin->waypoint;
    const struct record *record = at->waypoint.last_record;
    batch->scan = at->progress;
    batch->scan.rows += batch->count;
    if (!batch->count)
        return;
    struct map records = {0};
    struct roster roster = {0};
    map_put(&records, record->key, (char *)record->value);
    roster_load(&roster, &records, &(struct error){0});
    struct tracked *tracked = map_get(&roster.tables, next->table->id);
    char *last = key_is_usable(next->table) ? key_of_row(next->table, next[-1].after) : NULL;
    if (last)
        coverage_add(&tracked->copied, at->after, last);
    else
        tracked->copied.unplaced = true;
    tracked_save(tracked, batch);
    free(last);
    roster_free(&roster);
    map_free(&records, NULL);
}

static void mark_waypoint(const struct scan *scan, const struct tracked *tracked,
                          struct batch *batch, const char *after)
{
    tracked_save(tracked, batch);
    struct range_waypoint at = {{rewind_to, batch->last_record}, after, *scan->plan->progress};
    ((struct origin *)batch->changes->origin)->waypoint = arena_copy(&batch->arena, &at, sizeof at);
}

static void push(struct scan *scan, struct batch *batch)
{
    batch->scan = *scan->plan->progress;
    queue_push(scan->source->queue, batch);
}

static void mark_ends(struct scan *scan, struct stint *stint, struct batch *batch, bool completes)
{
    if (!stint->has_rows)
        batch->changes->marks |=
            MARK_FIRST_OF_TABLE | (scan->plan->progress->rows ? 0 : MARK_FIRST_OF_ALL);
    stint->has_rows = true;
    if (completes)
        batch->changes[batch->count - 1].marks |= MARK_LAST_OF_TABLE;
}

static void deliver(struct scan *scan, struct stint *stint, struct haul haul)
{
    struct scan_progress *progress = scan->plan->progress;
    struct tracked *tracked = stint->tracked;
    struct batch *batch = haul.batch;
    if (batch->count)
        mark_waypoint(scan, tracked, batch, haul.after);
    bool was_whole = coverage_is_whole(&tracked->copied);
    if (!batch->count && !haul.after && !haul.through && coverage_is_empty(&tracked->copied))
        tracked->sink_is_empty = true;
    if (haul.is_placed)
        coverage_add(&tracked->copied, haul.after, haul.through);
    else
        tracked->copied.unplaced = true;
    tracked->rows_scanned += batch->count;
    tracked_save(tracked, batch);
    bool completes = !was_whole && coverage_is_whole(&tracked->copied);
    bool is_marked = scan->plan->marks_ends && batch->count;
    if (is_marked)
        mark_ends(scan, stint, batch, completes);
    scan->has_delivered = true;
    progress->rows += batch->count;
    progress->tables += completes;
    if (is_marked && scan->parting)
        push(scan, scan->parting);
    if (is_marked)
        scan->parting = completes ? batch : NULL;
    if (!is_marked || !completes)
        push(scan, batch);
}

void delivery_add(struct scan *scan, struct stint *stint, struct haul haul)
{
    struct haul *latest = &stint->latest;
    haul.after = arena_string(&haul.batch->arena, haul.after);
    haul.through = arena_string(&haul.batch->arena, haul.through);
    pthread_mutex_lock(&scan->mutex);
    if (scan->plan->marks_ends && haul.batch->count) {
        delivery_flush(scan, stint);
        *latest = haul;
    } else if (latest->batch && !latest->is_placed) { /* the end of a table without a key */
        latest->is_placed = true;
        queue_recycle(scan->source->queue, haul.batch);
    } else {
        deliver(scan, stint, haul);
    }
    pthread_mutex_unlock(&scan->mutex);
}

void delivery_flush(struct scan *scan, struct stint *stint)
{
    if (stint->latest.batch)
        deliver(scan, stint, stint->latest);
    stint->latest.batch = NULL;
}

void delivery_finish(struct scan *scan)
{
    const struct scan_progress *progress = scan->plan->progress;
    if (!scan->parting)
        return;
    if (progress->tables == progress->tables_expected)
        scan->parting->changes[scan->parting->count - 1].marks |= MARK_LAST_OF_ALL;
    push(scan, scan->parting);
}
