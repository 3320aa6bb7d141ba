#include "cdc/capture/round.h"

#include "binlog/catalog_load.h"
#include "binlog/locate.h"
#include "binlog/stream.h"
#include "cdc/capture/cascade_fill.h"
#include "cdc/capture/copy_scope.h"
#include "cdc/capture/deferral.h"
#include "cdc/capture/repair.h"
#include "common/base/log.h"
#include "common/cascade/upkeep.h"
#include "common/model/records.h"
#include "common/mysql/catalog.h"
#include "common/mysql/charsets.h"
#include "snapshot/scan.h"

struct round {
    struct capture *capture;
    struct source *source;
    struct boundary boundary;
    bool is_first;
    struct map locked; /* the ids of the tables to lock, if the boundary takes table locks */
    struct scan_target *targets;
    size_t target_count;
    bool is_fill; /* it reads its targets into the cascade store, and copies nothing */
    struct cascade_scan cascades;
};

static bool touched(void *history, const struct table_state *table_state,
                    const struct position *since, bool *answer, struct error *err)
{
    return history_touched(history, table_state->db, table_state->name, since, answer, err);
}

/* The scan gets a source of its own, since the tail is using the job's. */
static bool scan_beside_tail(struct round *round, struct scan_plan *plan, struct error *err)
{
    struct source *source = round->source;
    struct source side = source_sibling(source);
    if (!(side.control = source_connect(source, err)))
        return false;
    plan->context = history_new(&side);
    struct scan *scan = scan_start(&side, &round->boundary, plan);
    /* An event that concerns a deferred table ends the round early, and is read again after it. */
    bool followed =
        capture_follow(round->capture, &(struct tail_limit){.flag = scan_has_ended(scan)}, err) ||
        err->kind == ERROR_MUST_CATCH_UP;
    if (!followed)
        cancel_request(source->cancel);
    scan_wind_down(scan);
    struct error scan_error;
    bool scanned = scan_finish(scan, &scan_error);
    if (!scanned && (followed || err->kind == ERROR_CANCELLED))
        *err = scan_error;
    history_free(plan->context);
    source_close(&side);
    return followed && scanned;
}

static int larger_first(const void *a, const void *b)
{
    const struct scan_target *left = a, *right = b;
    if (left->rows != right->rows)
        return left->rows < right->rows ? 1 : -1;
    return strcmp(left->table_state->id, right->table_state->id);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct scan_target *)a)->table_state->id,
                  ((const struct scan_target *)b)->table_state->id);
}

static bool is_to_announce(const struct source *source, const struct table_state *table_state)
{
    return coverage_is_empty(&table_state->copied) && !table_state->repair.signal.is_incremental &&
           !source_is_frozen(source, table_state->db, table_state->name);
}

static bool announce_table(struct round *round, const struct catalog_prefetch *prefetch,
                           const struct table_state *table_state, struct error *err)
{
    struct source *source = round->source;
    char *statement = NULL;
    if (!catalog_print(source, prefetch, table_state, &statement, err))
        return false;
    struct batch *batch = source_fresh_batch(source);
    struct origin origin =
        source_origin(source, &round->boundary.position, round->boundary.time_ms);
    origin.announces = true;
    origin.statement = arena_string(&batch->arena, statement);
    origin.old_table = table_new(table_state->db, table_state->name);
    batch_add(batch, (struct change){table_state->definition,
                                     batch_begin_run(batch, table_state->definition, &origin),
                                     .op = OP_SCHEMA});
    queue_push(source->queue, batch);
    table_release(origin.old_table);
    free(statement);
    return true;
}

/* Sends each table's CREATE TABLE before its rows, for formats whose readers expect that. They go
 * by name, as Debezium's do, and this leaves the round's targets in that order. */
static bool announce_tables(struct round *round, struct error *err)
{
    qsort(round->targets, round->target_count, sizeof *round->targets, by_name);
    struct catalog_prefetch prefetch = {0};
    for (size_t i = 0; i < round->target_count; i++)
        if (is_to_announce(round->source, round->targets[i].table_state))
            catalog_prefetch_add(&prefetch, round->targets[i].table_state);
    bool ok = catalog_prefetch_read(&prefetch, round->source, err);
    for (size_t i = 0; ok && i < round->target_count; i++) {
        const struct table_state *table_state = round->targets[i].table_state;
        ok = !map_get(&prefetch.answers, table_state->id) ||
             announce_table(round, &prefetch, table_state, err);
    }
    catalog_prefetch_free(&prefetch);
    return ok;
}

/* The tail publishes every new row of a filtered outbox, and so would a copy at a later boundary.
 */
static bool has_filtered_outbox(const struct round *round)
{
    for (size_t i = 0; i < round->target_count; i++)
        if (round->targets[i].is_filtered && round->targets[i].table_state->is_outbox)
            return true;
    return false;
}

/* The opening batch commits before any row goes out. It leaves a record that stays only if the
 * scan is cut off, when the sink may have rows that no checkpoint knows of. */
static bool scan(struct round *round, struct batch *opening, struct error *err)
{
    struct capture *capture = round->capture;
    struct queue *queue = round->source->queue;
    if (!round->boundary.is_table_lock && deferral_is_useful(capture))
        deferral_add(capture, round->targets, round->target_count, opening);
    if (capture->sink_keeps_uncommitted && !round->is_fill)
        batch_put_record(opening, RECORD_SCANNING, "", cJSON_CreateObject());
    if (capture->locking.chosen == LOCKING_NONE && capture->locking.wanted != LOCKING_NONE)
        batch_put_record(opening, RECORD_UNLOCKED, "", cJSON_CreateObject());
    opening->scan = capture->progress;
    opening->barrier = BARRIER_PLAIN;
    queue_push(queue, opening);
    const struct format_type *format = capture->job->sink.format;
    if (format->announces_tables && capture->job->sink.schema_changes && !round->is_fill &&
        !announce_tables(round, err))
        return false;
    if (has_filtered_outbox(round) && !round->is_first && capture->job->mode != MODE_SNAPSHOT)
        log_warning("the filtered copy of an outbox is not at the job's first boundary, so it may "
                    "repeat the events of rows that were inserted since");
    /* Large tables go first, so that none is left to a single channel at the end. */
    qsort(round->targets, round->target_count, sizeof *round->targets, larger_first);
    /* Without the cascade store, each pause in a copy can end in a cascade that starts it again. */
    const struct source *source = round->source;
    bool keeps_views = job_only_appends(capture->job) || round->is_fill ||
                       has_filtered_outbox(round) ||
                       (source->cascades.has_missed && !source_stores_cascades(source));
    struct scan_plan plan = {.marks_ends = format->marks_snapshot_ends && !round->is_fill,
                             .only_stores = round->is_fill,
                             .targets = round->targets,
                             .target_count = round->target_count,
                             .chunk_rows = (uint64_t)capture->job->snapshot.chunk_rows,
                             .view_s = keeps_views ? INT32_MAX : capture->job->snapshot.view_s,
                             .progress = &capture->progress,
                             .touched = touched,
                             .context = capture->history};
    bool ok = round->source->deferral
                  ? scan_beside_tail(round, &plan, err)
                  : scan_finish(scan_start(round->source, &round->boundary, &plan), err);
    struct batch *closing = queue_take(queue);
    batch_put_record(closing, RECORD_SCANNING, "", NULL);
    if (ok && round->is_fill)
        cascade_fill_finish(&round->cascades, capture, closing);
    for (size_t i = 0; ok && i < round->target_count; i++)
        copy_scope_settle(&round->targets[i], closing);
    queue_push(queue, closing);
    return ok;
}

/* Handles a table that cannot be read in this round. If DDL has touched it since the boundary, it
 * waits for the next round. Otherwise it is gone, or the user may not see it. */
static bool skip_unreadable(struct round *round, struct table_state *table_state,
                            struct batch *batch, struct error *err)
{
    bool met_ddl;
    if (!touched(round->capture->history, table_state, &round->boundary.position, &met_ddl, err))
        return false;
    if (!met_ddl && round->is_first) { /* it may have been dropped just before the boundary */
        if (!catalog_probe_unlisted(round->source, table_state->db, table_state->name, &(bool){0},
                                    err))
            return false;
        registry_remove(&round->source->registry, table_state, batch);
    }
    return met_ddl || round->is_first ||
           error_set(err, ERROR_SETUP,
                     "%s.%s is still to be copied, but cannot be seen. Run: GRANT SELECT ON %s TO "
                     "%s; or leave it out with --exclude",
                     table_state->db, table_state->name, table_state->id,
                     round->source->control->account);
}

static void estimate_progress(struct capture *capture, const struct map *listing)
{
    struct scan_progress *progress = &capture->progress;
    const struct table_registry *registry = &capture->source.registry;
    progress->tables_expected = registry->tables.count;
    progress->tables = registry->tables.count - registry_count_unfinished(registry);
    progress->rows_expected = 0;
    MAP_EACH(entry, listing)
        progress->rows_expected += ((const struct listed *)entry->value)->rows;
}

static bool choose_targets(struct round *round, const struct map *listing, struct batch *batch,
                           struct error *err)
{
    const struct map *tables = &round->source->registry.tables;
    round->targets = memory_zeroed(tables->count, sizeof *round->targets);
    for (size_t i = tables->count; i--;) {
        struct table_state *table_state = tables->entries[i].value;
        const struct listed *listed = map_get(listing, table_state->id);
        repair_end_if_keyless(round->capture, table_state, batch);
        if (!table_state_is_unfinished(table_state))
            continue;
        table_state->rows_scanned =
            coverage_is_empty(&table_state->copied) ? 0 : table_state->rows_scanned;
        table_state->rows_expected = listed ? listed->rows : 0;
        table_state_save(table_state, batch);
        if (!listed || !table_state->definition) {
            if (!skip_unreadable(round, table_state, batch, err))
                return false;
        } else if (!charsets_bind(round->source, table_state->definition, err)) {
            return false;
        } else if (listed->has_read_view && (round->capture->locking.chosen != LOCKING_TABLES ||
                                             map_get(&round->locked, table_state->id))) {
            struct scan_target *target = &round->targets[round->target_count++];
            *target = (struct scan_target){table_state, .rows = listed->rows};
            if (!copy_scope_apply(round->source, target, batch, err))
                return false;
        }
    }
    return true;
}

/* The first boundary becomes the job's position, and fixes the first set of tables. The tail finds
 * those that are created later. */
static bool begin_at_boundary(struct round *round, const struct map *listing, struct batch *batch,
                              struct error *err)
{
    struct source *source = round->source;
    MAP_EACH(entry, listing) {
        const struct table *table = ((const struct listed *)entry->value)->table;
        table_state_save(registry_add(&source->registry, table->db, table->name, true), batch);
    }
    if (source->lacks_binlog)
        return true;
    source->resume_offset = (struct resume_offset){.transaction = round->boundary.position};
    gtids_copy(&source->gtids, &round->boundary.gtids);
    if (!stream_probe(source, &source->resume_offset, err) ||
        (!source->gtids.is_known &&
         !locate_gtids_before(source, &round->boundary.position, &source->gtids, err)))
        return false;
    source_save_resume_offset(source, batch);
    return true;
}

static bool redefine(struct source *source, const struct catalog_prefetch *prefetch,
                     struct table_state *table_state, struct error *err)
{
    struct table *current;
    if (!catalog_define(source, prefetch, table_state, &current, err))
        return false;
    struct batch *batch = source_fresh_batch(source);
    if (!current || !table_keys_agree(table_state->definition, current) ||
        source->recodes(source->job, table_state->definition, current, source->server.fold_names))
        source_restart_copy(source, table_state, NULL, batch);
    table_state_define(table_state, current, batch);
    queue_push(source->queue, batch);
    return true;
}

/* Without the binlog, only the catalog can show that a table's key has changed, which makes its
 * copied key ranges meaningless, or that the format would write its other rows in another way. */
static bool redefine_unfinished(struct source *source, struct error *err)
{
    struct catalog_prefetch prefetch = {0};
    MAP_EACH(entry, &source->registry.tables) {
        const struct table_state *table_state = entry->value;
        if (table_state_is_unfinished(table_state) && table_state->definition)
            catalog_prefetch_add(&prefetch, table_state);
    }
    bool ok = catalog_prefetch_read(&prefetch, source, err);
    MAP_EACH(entry, &prefetch.answers)
        ok = ok && redefine(source, &prefetch, map_get(&source->registry.tables, entry->key), err);
    catalog_prefetch_free(&prefetch);
    return ok;
}

/* Has the definition read again from the catalog before a copy begins. A scan depends on
 * collations, which only the catalog gives in full. A table that has just been read into the
 * cascade store has had that done. */
static void forget_if_unbegun(struct table_state *table_state, struct batch *batch)
{
    const struct stored_table *stored = table_state->stored;
    if (table_state->definition && coverage_is_empty(&table_state->copied) &&
        (!stored || stored->is_outdated || stored->follows_copy))
        table_state_define(table_state, NULL, batch);
}

/* Begins the repairs that this boundary can serve. Under the global lock those include any that
 * have come due since it was asked for. */
static bool begin_repairs(struct round *round, const struct map *listing, struct batch *batch,
                          struct error *err)
{
    struct capture *capture = round->capture;
    MAP_EACH(entry, &round->source->registry.tables) {
        struct table_state *table_state = entry->value;
        const struct listed *listed = map_get(listing, entry->key);
        bool met_ddl;
        if (listed && listed->has_read_view &&
            (capture->locking.chosen != LOCKING_TABLES || map_get(&round->locked, entry->key)))
            repair_begin(capture, table_state, batch);
        if (listed || !table_state->repair.is_scheduled || !table_state_is_table(table_state))
            continue;
        if (!touched(capture->history, table_state, &round->boundary.position, &met_ddl, err))
            return false;
        if (!met_ddl)
            repair_put_off_unseen(capture, table_state, batch);
    }
    return true;
}

/* Fills come first, since a copy is exact only if the cascades that lead to it can be worked out.
 */
static bool choose_work(struct round *round, const struct map *listing, struct batch *batch,
                        struct error *err)
{
    struct capture *capture = round->capture;
    if ((round->is_fill = cascade_fill_is_due(capture)))
        return cascade_fill_plan(&round->cascades, capture,
                                 capture->locking.chosen == LOCKING_TABLES ? &round->locked : NULL,
                                 &round->targets, &round->target_count, err);
    return choose_targets(round, listing, batch, err) &&
           cascade_follow_copy(&round->cascades, capture, round->targets, round->target_count,
                               batch, err);
}

static bool plan_view_round(struct round *round, struct batch *batch, struct error *err)
{
    struct map listing = {0};
    bool ok = catalog_list(round->source, true, &listing, err) &&
              (round->is_first ? begin_at_boundary : begin_repairs)(round, &listing, batch, err);
    MAP_EACH(entry, &round->source->registry.tables)
        forget_if_unbegun(entry->value, batch);
    ok = ok && capture_load_catalog(round->capture, batch, err);
    if (ok)
        copy_scope_follow_filtered(round->source, batch);
    ok = ok && cascade_store_collect_garbage(round->source, err) &&
         choose_work(round, &listing, batch, err);
    estimate_progress(round->capture, &listing);
    catalog_list_free(&listing);
    return ok;
}

static void note_lock(struct round *round)
{
    struct capture *capture = round->capture;
    uint64_t lock_us = (uint64_t)round->boundary.lock_us;
    capture->lock_us = lock_us > capture->lock_us ? lock_us : capture->lock_us;
    capture->progress.lock_us = capture->lock_us;
    struct buffer lock = {0};
    if (capture->locking.chosen == LOCKING_NONE)
        buffer_add_text(&lock, "no lock was taken");
    else
        buffer_printf(&lock, "%s held for %.1f ms",
                      capture->locking.chosen == LOCKING_GLOBAL ? "the global read lock was"
                                                                : "the tables' read locks were",
                      (double)lock_us / 1e3);
    log_info("copying as of %s on %zu channel%s; %s",
             round->source->lacks_binlog ? "now" : position_text(&round->boundary.position).text,
             round->boundary.view_count, round->boundary.view_count == 1 ? "" : "s",
             buffer_text(&lock));
    buffer_free(&lock);
}

/* Disposes of the batch of a round that failed before its scan, and returns false. The records of a
 * first boundary are valid only as a whole, so they are dropped. */
static bool abandon(struct round *round, struct batch *batch)
{
    if (round->is_first)
        queue_recycle(round->source->queue, batch);
    else
        queue_push(round->source->queue, batch);
    return false;
}

static bool take_boundary(struct round *round, const struct map *listing, struct error *err)
{
    MAP_EACH(entry, listing)
        if (((const struct listed *)entry->value)->has_read_view &&
            table_state_awaits_copy(map_get(&round->source->registry.tables, entry->key)))
            map_put(&round->locked, entry->key, round);
    struct capture *capture = round->capture;
    cascade_fill_list(capture, &round->locked);
    return boundary_take(&round->boundary, round->source, &capture->locking, &round->locked,
                         (size_t)capture->job->speed.channel, err);
}

static bool copy_in_views(struct round *round, const struct map *listing, struct error *err)
{
    struct capture *capture = round->capture;
    round->is_first = !round->source->resume_offset.transaction.file[0];
    /* Most of the catching up comes first, so that the views are not held open for it. */
    if (!round->is_first && !capture_follow_to_now(capture, err))
        return false;
    if (!round->is_first && !capture_has_scanning(capture))
        return true;
    if (!take_boundary(round, listing, err))
        return cascade_fill_put_off(capture, err) || repair_put_off(capture, NULL, err);
    if (round->boundary.is_void)
        return true;
    note_lock(round);
    if ((!round->is_first && !capture_follow_to(capture, &round->boundary.position, err)) ||
        (round->source->lacks_binlog && !redefine_unfinished(round->source, err)))
        return false;
    struct batch *batch = source_fresh_batch(round->source);
    return plan_view_round(round, batch, err) ? scan(round, batch, err) : abandon(round, batch);
}

/* Copies a table that has no read view. The other tables stay where they are in the binlog, and
 * this one's changes count from its own boundary. But if the sink already has rows of it, or DDL on
 * it lies in between, the tail is first played up to that boundary. */
static bool copy_under_lock(struct round *round, const struct listed *listed, struct error *err)
{
    struct capture *capture = round->capture;
    struct source *source = round->source;
    bool is_locked =
        boundary_lock_table(&round->boundary, source, &capture->locking, listed->table, err);
    struct table_state *table_state = map_get(&source->registry.tables, listed->table->id);
    if (!is_locked)
        return table_state && repair_put_off(capture, table_state, err);
    bool met_ddl;
    if (round->boundary.is_void || !table_state_awaits_copy(table_state))
        return true;
    if (!touched(capture->history, table_state, &source->resume_offset.transaction, &met_ddl, err))
        return false;
    if (capture->locking.chosen != LOCKING_NONE)
        log_warning("%s.%s is not in InnoDB and has no read view, so its writers wait while it is "
                    "copied under its own read lock",
                    table_state->db, table_state->name);
    if ((met_ddl || table_state_follows_any(table_state)) &&
        !capture_follow_to(capture, &round->boundary.position, err))
        return false;
    table_state = map_get(&source->registry.tables, listed->table->id);
    if (!table_state_awaits_copy(table_state))
        return true;
    struct batch *batch = source_fresh_batch(source);
    repair_begin(capture, table_state, batch);
    if (!table_state_is_unfinished(table_state)) {
        queue_push(source->queue, batch);
        return true;
    }
    struct catalog_load load = {source, capture->history, &source->resume_offset.transaction,
                                batch};
    forget_if_unbegun(table_state, batch);
    if (!catalog_load_tables(&load, &table_state, 1, err) ||
        (!table_state->definition && !skip_unreadable(round, table_state, batch, err)) ||
        (table_state->definition && !charsets_bind(source, table_state->definition, err)))
        return abandon(round, batch);
    repair_end_if_keyless(capture, table_state, batch);
    if (!table_state_is_unfinished(table_state)) {
        queue_push(source->queue, batch);
        return true;
    }
    table_state->since = round->boundary.position;
    round->targets = memory_zeroed(1, sizeof *round->targets);
    round->targets[0] = (struct scan_target){table_state, .rows = listed->rows};
    round->target_count = table_state->definition != NULL;
    if (round->target_count && !copy_scope_apply(source, round->targets, batch, err))
        return abandon(round, batch);
    return scan(round, batch, err);
}

bool round_run(struct capture *capture, const struct map *listing, const struct listed *listed,
               struct error *err)
{
    struct round round = {.capture = capture, .source = &capture->source};
    bool ok = listed ? copy_under_lock(&round, listed, err) : copy_in_views(&round, listing, err);
    boundary_release(&round.boundary);
    history_disconnect(capture->history);
    cascade_scan_free(&round.cascades, round.targets, round.target_count);
    for (size_t i = 0; i < round.target_count; i++) {
        free(round.targets[i].nulled);
        free(round.targets[i].failure);
    }
    free(round.targets);
    map_free(&round.locked, NULL);
    return ok;
}
