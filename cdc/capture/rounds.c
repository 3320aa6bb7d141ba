#include "cdc/capture/rounds.h"

#include "cdc/capture/cascade_fill.h"
#include "cdc/capture/deferral.h"
#include "cdc/capture/repair.h"
#include "cdc/capture/replay.h"
#include "cdc/capture/round.h"
#include "common/base/log.h"
#include "common/mysql/key.h"

enum { ROUND_PAUSE_MS = 250, LONGEST_ROUND_PAUSE_MS = 10000 };

/* An interrupted copy of a table without a usable key cannot tell which rows the sink has, so the
 * table is emptied and copied again. Version 0.1.0 did not use a key with a SET, so its state may
 * be of such a copy. */
static void restart_unplaceable(struct source *source)
{
    MAP_EACH(entry, &source->registry.tables) {
        struct table_state *table_state = entry->value;
        if (!table_state->copied.unplaced ||
            (table_state->definition && key_is_usable(table_state->definition) &&
             !key_has_set(table_state->definition)))
            continue;
        log_warning("%s.%s has no key to resume by, so its copy starts again%s", table_state->db,
                    table_state->name,
                    source_can_empty(source, table_state) && !table_state->is_outbox
                        ? " after a t event"
                        : "");
        struct batch *batch = source_fresh_batch(source);
        source_restart_copy(source, table_state, NULL, batch);
        queue_push(source->queue, batch);
    }
}

/* Brings every table to the resume offset, after a scan has ended or has been cut off. */
static bool settle_tables(struct capture *capture, struct error *err)
{
    restart_unplaceable(&capture->source);
    if (!deferral_catch_up(capture, err))
        return false;
    repair_finish(capture);
    return true;
}

static bool run_round(struct capture *capture, const struct map *listing,
                      const struct listed *listed, struct error *err)
{
    return round_run(capture, listing, listed, err) && settle_tables(capture, err);
}

static bool needs_views(const struct capture *capture, const struct map *listing)
{
    const struct source *source = &capture->source;
    MAP_EACH(entry, &source->registry.tables) {
        const struct listed *listed = map_get(listing, entry->key);
        if (table_state_awaits_copy(entry->value) && (!listed || listed->has_read_view))
            return true;
    }
    return !source->resume_offset.transaction.file[0] || cascade_fill_is_due(capture);
}

static bool run_each_kind(struct capture *capture, struct error *err)
{
    struct source *source = &capture->source;
    struct map listing = {0};
    bool ok = source_revive(source, err) && catalog_list(source, false, &listing, err) &&
              (!needs_views(capture, &listing) || run_round(capture, &listing, NULL, err));
    MAP_EACH(entry, &listing) {
        const struct listed *listed = entry->value;
        bool has_begun = source->lacks_binlog || source->resume_offset.transaction.file[0];
        if (ok && has_begun && !listed->has_read_view &&
            table_state_awaits_copy(map_get(&source->registry.tables, entry->key)))
            ok = run_round(capture, &listing, listed, err);
    }
    catalog_list_free(&listing);
    return ok;
}

/* Follows the binlog to its end before a thaw begins. Whatever the user did to repair a frozen
 * table is then in its hold, where it can be netted and does not trip a guard. */
static bool catch_up_for_thaw(struct capture *capture, struct error *err)
{
    struct source *source = &capture->source;
    if (capture->job->mode != MODE_SNAPSHOT && source->resume_offset.transaction.file[0] &&
        !capture_follow_to_now(capture, err))
        return false;
    struct batch *batch = source_fresh_batch(source);
    batch->barrier = BARRIER_THAW_START;
    queue_push(source->queue, batch);
    return true;
}

bool rounds_run(struct capture *capture, struct error *err)
{
    capture->source.is_copying = true;
    return settle_tables(capture, err) && (!capture->thaws || catch_up_for_thaw(capture, err)) &&
           (!capture->replays || replay_run(capture, err)) && rounds_copy(capture, err);
}

bool rounds_copy(struct capture *capture, struct error *err)
{
    capture->source.is_copying = true;
    for (int64_t pause_ms = ROUND_PAUSE_MS;;) {
        if (!repair_schedule(capture, err) || !cascade_fill_choose_lock(capture, err))
            return false;
        if (!capture_has_scanning(capture))
            break;
        if (capture_has_copying(capture))
            capture_announce(capture, ACTIVITY_SNAPSHOT);
        uint64_t rows_before = capture->progress.rows, fills_before = capture->fills;
        if (!run_each_kind(capture, err))
            return false;
        size_t left = registry_count_unfinished(&capture->source.registry);
        if (!capture_has_scanning(capture))
            break;
        if (left && capture->fills == fills_before)
            log_info("%zu table%s left for a new boundary", left, left == 1 ? " is" : "s are");
        if (capture->progress.rows != rows_before || capture->fills != fills_before) {
            pause_ms = ROUND_PAUSE_MS;
            continue;
        }
        if (!capture_pause(capture, pause_ms, err))
            return false;
        pause_ms = 2 * pause_ms < LONGEST_ROUND_PAUSE_MS ? 2 * pause_ms : LONGEST_ROUND_PAUSE_MS;
    }
    capture->source.is_copying = false;
    return true;
}
