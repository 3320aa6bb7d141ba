#include "cli/rounds.h"

#include "binlog/stream.h"
#include "binlog/survey.h"
#include "cdc/base/clock.h"
#include "cdc/base/log.h"
#include "cdc/model/records.h"
#include "cdc/mysql/catalog.h"
#include "cdc/mysql/charsets.h"
#include "cdc/mysql/key.h"
#include "snapshot/scan.h"

enum { ROUND_PAUSE_MS = 250, LONGEST_ROUND_PAUSE_MS = 10000 };

struct round {
    struct capture *capture;
    struct source *source;
    struct boundary boundary;
    bool is_first;
    struct scan_target *targets;
    size_t target_count;
};

static bool is_unfinished(const struct tracked *tracked)
{
    return tracked && !coverage_is_whole(&tracked->copied);
}

/* Without a key to say which rows the sink has, it has to drop them all. */
static void restart_unplaceable(struct source *source)
{
    MAP_EACH(entry, &source->roster.tables) {
        struct tracked *tracked = entry->value;
        if (!tracked->copied.unplaced ||
            (tracked->definition && key_is_usable(tracked->definition)))
            continue;
        log_warning("%s.%s has no key to resume by, so its copy starts again after a t event",
                    tracked->db, tracked->name);
        struct batch *batch = source_fresh_batch(source);
        struct origin origin =
            source_origin(source, &source->bookmark.transaction, clock_wall_ms());
        origin.restarts_copy = true;
        tracked_add_truncate(tracked, &origin, batch);
        coverage_clear(&tracked->copied);
        tracked_save(tracked, batch);
        queue_push(source->queue, batch);
    }
}

static bool touched(void *history, const struct tracked *tracked, const struct position *since,
                    bool *answer, struct error *err)
{
    return history_touched(history, tracked->db, tracked->name, since, answer, err);
}

/* The opening batch commits before any row goes out. It leaves a record that stays only if the
 * scan is cut off, when the sink may have rows that no checkpoint knows of. */
static bool scan(struct round *round, struct batch *opening, struct error *err)
{
    struct capture *capture = round->capture;
    struct queue *queue = round->source->queue;
    if (capture->sink_keeps_strays)
        batch_put_record(opening, RECORD_SCANNING, "", cJSON_CreateObject());
    opening->scan = capture->progress;
    opening->commit_at_once = true;
    queue_push(queue, opening);

    struct scan_plan plan = {.targets = round->targets,
                             .target_count = round->target_count,
                             .chunk_rows = (uint64_t)capture->job->snapshot.chunk_rows,
                             .progress = &capture->progress,
                             .touched = touched,
                             .context = capture->history};
    bool ok = scan_run(round->source, &round->boundary, &plan, err);
    struct batch *closing = queue_take(queue);
    batch_put_record(closing, RECORD_SCANNING, "", NULL);
    queue_push(queue, closing);
    return ok;
}

/* A table that cannot be read now must have met DDL since the boundary, and waits for the next. */
static bool set_aside(struct round *round, struct tracked *tracked, struct batch *batch,
                      struct error *err)
{
    bool met_ddl;
    if (!touched(round->capture->history, tracked, &round->boundary.position, &met_ddl, err))
        return false;
    if (!met_ddl && round->is_first) /* it went just before the boundary */
        roster_remove(&round->source->roster, tracked, batch);
    return met_ddl || round->is_first ||
           error_set(err, ERROR_SETUP,
                     "%s.%s is still to be copied, but cannot be seen. Run: GRANT SELECT ON %s TO "
                     "%s; or leave it out with --exclude",
                     tracked->db, tracked->name, tracked->id, round->source->control->account);
}

static int larger_first(const void *a, const void *b)
{
    const struct scan_target *left = a, *right = b;
    if (left->rows != right->rows)
        return left->rows < right->rows ? 1 : -1;
    return strcmp(left->tracked->id, right->tracked->id);
}

static void expect(struct capture *capture, const struct map *listing)
{
    struct scan_progress *progress = &capture->progress;
    const struct roster *roster = &capture->source.roster;
    progress->tables_expected = roster->tables.count;
    progress->tables = roster->tables.count - roster_count_unfinished(roster);
    progress->rows_expected = 0;
    MAP_EACH(entry, listing)
        progress->rows_expected += ((const struct listed *)entry->value)->rows;
}

static bool choose_targets(struct round *round, const struct map *listing, struct batch *batch,
                           struct error *err)
{
    const struct map *tables = &round->source->roster.tables;
    round->targets = memory_zeroed(tables->count, sizeof *round->targets);
    for (size_t i = tables->count; i--;) {
        struct tracked *tracked = tables->entries[i].value;
        const struct listed *listed = map_get(listing, tracked->id);
        if (!is_unfinished(tracked))
            continue;
        tracked_save(tracked, batch);
        if (!listed || !tracked->definition) {
            if (!set_aside(round, tracked, batch, err))
                return false;
        } else if (!charsets_bind(round->source, tracked->definition, err)) {
            return false;
        } else if (listed->has_read_view) {
            round->targets[round->target_count++] = (struct scan_target){tracked, listed->rows};
        }
    }
    /* So that no large table is left to one channel at the end. */
    qsort(round->targets, round->target_count, sizeof *round->targets, larger_first);
    return true;
}

static bool plan_view_round(struct round *round, struct batch *batch, struct error *err)
{
    struct source *source = round->source;
    struct map listing = {0};
    struct bookmark first = {.transaction = round->boundary.position};
    bool ok = catalog_list(source, true, &listing, err) &&
              (!round->is_first || stream_probe(source, &first, err));
    if (round->is_first) { /* later, the tail meets every new table */
        MAP_EACH(entry, &listing) {
            const struct table *table = ((const struct listed *)entry->value)->table;
            roster_add(&source->roster, table->db, table->name, true);
        }
        source->bookmark = first;
        source_save_bookmark(source, batch);
    }
    ok = ok && capture_survey(round->capture, batch, err) &&
         choose_targets(round, &listing, batch, err);
    expect(round->capture, &listing);
    catalog_list_free(&listing);
    return ok;
}

static void note_lock(struct round *round)
{
    struct capture *capture = round->capture;
    uint64_t lock_us = (uint64_t)round->boundary.lock_us;
    capture->lock_us = lock_us > capture->lock_us ? lock_us : capture->lock_us;
    capture->progress.lock_us = capture->lock_us;
    log_info("copying as of %s on %zu channel%s; the global read lock was held for %.1f ms",
             position_text(&round->boundary.position).text, round->boundary.view_count,
             round->boundary.view_count == 1 ? "" : "s", (double)lock_us / 1e3);
}

/* What a failed plan put in the batch is true of the first boundary only if all of it is there. */
static bool abandon(struct round *round, struct batch *batch)
{
    if (round->is_first)
        queue_recycle(round->source->queue, batch);
    else
        queue_push(round->source->queue, batch);
    return false;
}

static bool copy_in_views(struct round *round, struct error *err)
{
    struct capture *capture = round->capture;
    const struct job *job = capture->job;
    round->is_first = !round->source->bookmark.transaction.file[0];
    /* Most of the catching up comes first, so that the views are not held open for it. */
    if ((!round->is_first && !capture_follow_to_now(capture, err)) ||
        !boundary_take(&round->boundary, round->source, (size_t)job->speed.channel,
                       job->snapshot.lock_wait_s, err))
        return false;
    note_lock(round);
    if (!round->is_first && !capture_follow(capture, &round->boundary.position, err))
        return false;
    struct batch *batch = queue_take(round->source->queue);
    return plan_view_round(round, batch, err) ? scan(round, batch, err) : abandon(round, batch);
}

/* The other tables stay where they are in the binlog, and this one starts from its own boundary.
 * That will not do if rows of it are in the sink already, or DDL on it lies in between. */
static bool copy_under_lock(struct round *round, const struct listed *listed, struct error *err)
{
    struct capture *capture = round->capture;
    struct source *source = round->source;
    struct tracked *tracked = map_get(&source->roster.tables, listed->table->id);
    bool gone, met_ddl;
    if (!boundary_lock_table(&round->boundary, source, tracked, capture->job->snapshot.lock_wait_s,
                             &gone, err) ||
        !touched(capture->history, tracked, &source->bookmark.transaction, &met_ddl, err))
        return false;
    if (gone)
        return true;
    log_warning("%s.%s is not in InnoDB and has no read view, so its writers wait while it is "
                "copied under its own read lock",
                tracked->db, tracked->name);
    if ((met_ddl || !coverage_is_empty(&tracked->copied)) &&
        !capture_follow(capture, &round->boundary.position, err))
        return false;
    tracked = map_get(&source->roster.tables, listed->table->id);
    if (!is_unfinished(tracked))
        return true;
    struct batch *batch = queue_take(source->queue);
    struct survey survey = {source, capture->history, &source->bookmark.transaction, batch};
    if (!survey_tables(&survey, &tracked, 1, err) ||
        (!tracked->definition && !set_aside(round, tracked, batch, err)) ||
        (tracked->definition && !charsets_bind(source, tracked->definition, err)))
        return abandon(round, batch);
    tracked->since = round->boundary.position;
    round->targets = memory_zeroed(1, sizeof *round->targets);
    round->targets[0] = (struct scan_target){tracked, listed->rows};
    round->target_count = tracked->definition != NULL;
    return scan(round, batch, err);
}

/* `listed` is the table to lock, or NULL for all those that have a read view. */
static bool run_round(struct capture *capture, const struct listed *listed, struct error *err)
{
    struct round round = {.capture = capture, .source = &capture->source};
    bool ok = listed ? copy_under_lock(&round, listed, err) : copy_in_views(&round, err);
    boundary_release(&round.boundary);
    history_rest(capture->history);
    free(round.targets);
    return ok;
}

static bool needs_views(const struct source *source, const struct map *listing)
{
    MAP_EACH(entry, &source->roster.tables) {
        const struct listed *listed = map_get(listing, entry->key);
        if (is_unfinished(entry->value) && (!listed || listed->has_read_view))
            return true;
    }
    return !source->bookmark.transaction.file[0];
}

static bool run_each_kind(struct capture *capture, struct error *err)
{
    struct source *source = &capture->source;
    struct map listing = {0};
    restart_unplaceable(source);
    bool ok = source_revive(source, err) && catalog_list(source, false, &listing, err) &&
              (!needs_views(source, &listing) || run_round(capture, NULL, err));
    if (ok)
        restart_unplaceable(source);
    MAP_EACH(entry, &listing) {
        const struct listed *listed = entry->value;
        if (ok && !listed->has_read_view &&
            is_unfinished(map_get(&source->roster.tables, entry->key)))
            ok = run_round(capture, listed, err);
    }
    catalog_list_free(&listing);
    return ok;
}

bool rounds_run(struct capture *capture, struct error *err)
{
    for (int64_t pause_ms = ROUND_PAUSE_MS; capture_has_copying(capture); pause_ms *= 2) {
        if (!run_each_kind(capture, err))
            return false;
        size_t left = roster_count_unfinished(&capture->source.roster);
        if (!left)
            break;
        log_info("%zu table%s left for a new boundary, because of DDL or a lock", left,
                 left == 1 ? " is" : "s are");
        pause_ms = pause_ms < LONGEST_ROUND_PAUSE_MS ? pause_ms : LONGEST_ROUND_PAUSE_MS;
        if (!cancel_sleep(capture->source.cancel, pause_ms, err))
            return false;
    }
    return true;
}
