/* restart.c: decides when a request or a freeze ends the attempt.
 *
 * Requests and trips are applied by the next attempt's start, where the source and the pipeline
 * agree on them. That costs nothing, except during an *open copy*: the sink has part of a table
 * that has no key to resume by, so a new attempt would send a `t` and copy all of it again.
 *
 * The restart is therefore postponed until no copy is open. Meanwhile the pipeline does in place
 * whatever needs nothing of the source: it freezes tables, releases held changes, controls tasks
 * and discards dirty records. A resnapshot, an accept, a replay and the end of a thaw wait for the
 * restart. A reset and a move concern every table, and do not wait. Nor does a request go on
 * waiting once that would change its outcome.
 *
 * A trip is also carried out in place while the job only follows the binlog, since one migration
 * can trip a guard on hundreds of tables. The restart then waits until the source does more than
 * that.
 *
 * Invariant: the source does not learn of a freeze in place, and the attempt ends before the round
 * does, or before the next begins. So the source never begins or finishes a repair by an outdated
 * set of frozen tables. */
#include "cdc/pipeline/loop.h"
#include "cdc/route/marks.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/model/selection.h"
#include "common/model/staleness.h"
#include "common/mysql/key.h"

static bool says_unplaced(const struct record *record)
{
    struct coverage copied = {0};
    cJSON *json = cJSON_Parse(record->value);
    coverage_from_json(&copied, json);
    bool is_unplaced = copied.unplaced;
    coverage_clear(&copied);
    cJSON_Delete(json);
    return is_unplaced;
}

void restart_track_copies(struct loop *loop, struct routed_batch *routed)
{
    const struct batch *batch = routed->batch;
    struct table *scanned =
        batch->count && batch->changes->op == OP_READ && !key_is_usable(batch->changes->table)
            ? batch->changes->table
            : NULL;
    routed->is_amid_copy = loop->open_copies.count;
    for (const struct record *record = batch->records; record; record = record->next) {
        const char *id = text_after(record->key, RECORD_TABLE);
        bool is_open = id && map_get(&loop->open_copies, id);
        if (is_open && !says_unplaced(record))
            table_release(map_remove(&loop->open_copies, id));
        else if (!is_open && scanned && text_equal(id, scanned->id) && says_unplaced(record))
            map_put(&loop->open_copies, id, table_retain(scanned));
    }
    routed->is_amid_copy |= loop->open_copies.count > 0;
}

static bool adds_to_discarded_hold(const struct loop *loop, const struct batch *batch)
{
    for (size_t i = 0; loop->discarding.count && i < batch->count; i++)
        if (map_get(&loop->discarding, batch->changes[i].table->id))
            return true;
    return false;
}

/* A table that is being repaired cannot be accepted, and each batch of its copy has its record. */
static bool marks_accepted_table(const struct loop *loop, const struct batch *batch)
{
    bool marks = false;
    for (const struct record *record = batch->records; loop->accepting.count && record && !marks;
         record = record->next) {
        cJSON *json = text_after(record->key, RECORD_TABLE) ? cJSON_Parse(record->value) : NULL;
        struct repair repair = {0};
        repair_from_json(&repair, json, false);
        marks =
            repair.pending && !repair.method &&
            patterns_match(&loop->accepting, json_get_string(json, "db"),
                           json_get_string(json, "name"), loop->attempt->freezer.pools.fold_case);
        repair_free(&repair);
        cJSON_Delete(json);
    }
    return marks;
}

/* Every round, and every end of a repair, begins with a barrier or a change of activity. */
static bool only_follows_binlog(const struct batch *batch)
{
    return !batch->barrier && !batch->activity;
}

/* A sink that defers its answers can cause a freeze in place after the copy has ended, when the
 * batch in hand may already end a load or begin a repair. The source has also judged any rename by
 * the tables that were frozen when the attempt began. And a discard or an accept is not meant for
 * what comes after it. */
bool restart_before_batch(struct loop *loop, const struct batch *batch)
{
    const struct freezer *freezer = &loop->attempt->freezer;
    bool is_due = !batch->is_released &&
                  ((loop->wants_restart &&
                    ((!loop->open_copies.count && !loop->open_since_us) ||
                     freezer_concerns_rename(freezer, batch) ||
                     adds_to_discarded_hold(loop, batch) || marks_accepted_table(loop, batch))) ||
                   (loop->has_frozen_while_streaming &&
                    (!only_follows_binlog(batch) || freezer_concerns_rename(freezer, batch))));
    loop->must_restart |= is_due;
    return is_due;
}

/* Whether the source treats the table's changes alike, frozen or not, for as long as it only
 * follows the binlog. Without guards it reports a bulk loss of rows only for a frozen table. A
 * thaw, a replay and a load each need a start that knows the frozen tables. */
static bool can_keep_streaming(const struct loop *loop, const struct routed_batch *tripped)
{
    const struct freezer *freezer = &loop->attempt->freezer;
    return loop->written.status.phase == PHASE_STREAMING && only_follows_binlog(tripped->batch) &&
           loop->pipeline->job->guards.count && !loop->pipeline->sink->is_loading &&
           !freezer_is_thawing(freezer) && !freezer->awaits_replay;
}

static void hold_from(struct loop *loop, struct routed_batch *routed, size_t source)
{
    for (; routed; routed = routed->next, source = 0) {
        freezer_mark_held(&loop->attempt->freezer, routed, source);
        routed_batch_drop_held(routed);
        routed_batch_adapt_to_sink(routed, loop->pipeline->sink);
    }
}

/* Released changes cannot go back into the hold, the source must know of a freeze to judge a
 * rename, and only a sink that defers its answers can take back what it has been given. */
static bool can_hold(const struct loop *loop, const struct routed_batch *routed, size_t source)
{
    const struct batch *batch = routed->batch;
    for (size_t i = 0; i < batch->count; i++)
        if (batch->changes[i].origin->renames)
            return false;
    size_t last = routed->written - 1;
    return !batch->is_released && (loop->pipeline->sink->defers_answers || !routed->written ||
                                   (routed->tags ? routed->tags[last].source : last) < source);
}

bool restart_freeze_in_place(struct loop *loop, struct routed_batch *batches,
                             struct routed_batch *tripped, size_t source)
{
    cJSON *cause = loop->attempt->quality.freeze;
    source = batch_cut_point(tripped->batch, source);
    if (!cause || !(tripped->is_amid_copy || can_keep_streaming(loop, tripped)) ||
        !can_hold(loop, tripped, source))
        return false;
    /* The guards skip a frozen table, so they would not raise its earlier alerts again. */
    for (struct routed_batch *routed = batches; routed != tripped->next; routed = routed->next)
        loop_send_alerts(loop, routed);
    freezer_apply_trip(&loop->attempt->freezer, cause);
    freezer_note_change(&loop->attempt->freezer, &loop->attempt->quality.evaluator);
    loop->wants_restart |= tripped->is_amid_copy;
    loop->has_frozen_while_streaming |= !tripped->is_amid_copy;
    hold_from(loop, tripped, source);
    for (struct pending_checkpoint *later = loop->offered; later; later = later->next)
        if (later->first != batches)
            hold_from(loop, later->first, 0);
    if (loop->open.first != batches)
        hold_from(loop, loop->open.first, 0);
    hold_from(loop, loop->unwritten, 0);
    loop_hint_commit(loop, HINT_COMMIT_AND_WAIT);
    return true;
}

enum timing { TIMING_IN_PLACE, TIMING_POSTPONED, TIMING_RESTART_NOW };

static bool names_open_copies(const struct loop *loop, const struct strings *patterns)
{
    MAP_EACH(entry, &loop->open_copies) {
        const struct table *table = entry->value;
        if (!patterns_match(patterns, table->db, table->name,
                            loop->attempt->freezer.pools.fold_case))
            return false;
    }
    return true;
}

static bool names_frozen_table(const struct pools *pools, const struct strings *patterns)
{
    MAP_EACH(entry, &pools->holds) {
        const struct table *table = ((const struct hold *)entry->value)->table;
        if (patterns_match(patterns, table->db, table->name, pools->fold_case))
            return true;
    }
    return false;
}

static enum timing time_freeze_request(const struct loop *loop, const struct freeze_request *asked,
                                       bool would_overtake)
{
    /* A thaw leaves a table alone that another pool has frozen, so it must come first. */
    if (asked->verb <= VERB_ADD)
        return would_overtake && names_frozen_table(&loop->attempt->freezer.pools, &asked->tables)
                   ? TIMING_RESTART_NOW
                   : TIMING_IN_PLACE;
    if (asked->how < THAW_RESNAPSHOT && !would_overtake)
        return TIMING_IN_PLACE;
    /* While the hold store is full, the copy cannot end without this thaw. */
    return loop->has_announced_wait ? TIMING_RESTART_NOW : TIMING_POSTPONED;
}

static void note_discard(struct loop *loop, const struct freeze_request *asked)
{
    const struct pool *pool = pools_find(&loop->attempt->freezer.pools, asked->pool);
    if (asked->how != THAW_DISCARD || !pool)
        return;
    MAP_EACH(entry, &pool->tables)
        map_put(&loop->discarding, entry->key, loop);
}

/* `request` holds a single one. Only a freeze may overtake an earlier request that is postponed. */
static enum timing choose_timing(struct loop *loop, const struct requests *request,
                                 bool would_overtake)
{
    if (request->reset || request->move || names_open_copies(loop, &request->resnapshot))
        return TIMING_RESTART_NOW;
    for (size_t i = 0; i < request->accept.count; i++)
        strings_include(&loop->accepting, request->accept.items[i]);
    if (!request->freeze_requests.count)
        return request->dirty_request_count && request->dirty_requests->discards && !would_overtake
                   ? TIMING_IN_PLACE
                   : TIMING_POSTPONED;
    struct freeze_request asked = freeze_request_from_text(request->freeze_requests.items[0]);
    enum timing timing = time_freeze_request(loop, &asked, would_overtake);
    note_discard(loop, &asked);
    freeze_request_free(&asked);
    return timing;
}

/* Copies the records of those requests to `chosen` that are to be applied in place. */
static void choose_requests(struct loop *loop, const struct map *waiting, struct map *chosen)
{
    bool has_postponed_thaw = false, has_postponed_replay = false;
    MAP_EACH(record, waiting) {
        struct map alone = {0};
        struct requests request = {0};
        map_put(&alone, record->key, record->value);
        requests_read(&request, &alone);
        bool *has_postponed =
            request.freeze_requests.count ? &has_postponed_thaw : &has_postponed_replay;
        enum timing timing = choose_timing(loop, &request, *has_postponed);
        if (timing == TIMING_IN_PLACE)
            map_put(chosen, record->key, record->value);
        *has_postponed |= timing == TIMING_POSTPONED && !request.resnapshot.count;
        loop->must_restart |= timing == TIMING_RESTART_NOW;
        loop->wants_restart |= timing != TIMING_IN_PLACE;
        requests_free(&request);
        map_free(&alone, NULL);
    }
}

/* All earlier changes commit first, and the requests with a checkpoint of their own. */
static bool apply_in_place(struct loop *loop, struct state *state, const struct map *chosen,
                           struct error *err)
{
    struct pipeline_attempt *attempt = loop->attempt;
    struct requests requests = {0};
    struct map records = {0};
    struct freeze_context context = {0};
    requests_read(&requests, chosen);
    bool ok = loop_commit(loop, true, err) &&
              state_load_without_definitions(state, &records, err) &&
              freezer_apply_requests(&attempt->freezer, &requests.freeze_requests, &records,
                                     &context, err) &&
              quality_apply_requests(&attempt->quality, &requests, err);
    if (ok) {
        if (requests.freeze_requests.count) {
            freezer_note_change(&attempt->freezer, &attempt->quality.evaluator);
            loop->wants_restart = true;
        }
        struct batch *batch = queue_take_spare(attempt->queue);
        requests_settle(&requests, batch);
        batch->barrier = BARRIER_PLAIN;
        ok = loop_deliver(loop, batch, err);
    }
    freeze_context_free(&context);
    map_free(&records, free);
    requests_free(&requests);
    return ok;
}

static bool take_requests(struct loop *loop, struct error *err)
{
    struct map waiting = {0}, chosen = {0};
    struct state *state = state_observe(loop->pipeline->job->state, err);
    bool ok = state && state_load_requests(state, &waiting, err);
    choose_requests(loop, &waiting, &chosen);
    if (ok && !loop->must_restart && chosen.count < waiting.count &&
        !loop->has_logged_postponement) {
        const struct table *table = loop->open_copies.entries->value;
        log_info("a request waits until %s.%s is copied, which has no key to resume by", table->db,
                 table->name);
        loop->has_logged_postponement = true;
    }
    ok = ok && (loop->must_restart || !chosen.count || apply_in_place(loop, state, &chosen, err));
    map_free(&chosen, NULL);
    map_free(&waiting, free);
    state_close(state);
    return ok;
}

/* A restart within a source transaction drops what has been written of it. A request is worth that
 * only if the transaction is a long one, such as the mass delete that a freeze is to hold back. */
static bool poll_within_transaction(struct loop *loop)
{
    enum { PATIENCE_US = 2000000 };
    loop->must_restart |= !loop->open_copies.count && !loop->wants_restart &&
                          clock_steady_us() > loop->open_since_us + PATIENCE_US &&
                          checkpoint_writer_saw_request(loop->writer);
    return true;
}

bool restart_poll(struct loop *loop, struct error *err)
{
    if (loop->open_since_us)
        return poll_within_transaction(loop);
    bool has_request = checkpoint_writer_saw_request(loop->writer);
    if (loop->open_copies.count)
        return !has_request || loop->must_restart || take_requests(loop, err);
    loop->must_restart |=
        (has_request || loop->wants_restart) && loop->written.status.phase != PHASE_FINISHED;
    return true;
}
