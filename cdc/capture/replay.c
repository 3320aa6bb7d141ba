#include "cdc/capture/replay.h"

#include "cdc/dirty/dirty_store.h"
#include "cdc/dirty/key_encryption.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/identity.h"
#include "common/model/records.h"
#include "common/mysql/catalog.h"
#include "common/mysql/charsets.h"
#include "common/mysql/key.h"
#include "snapshot/boundary.h"
#include "snapshot/reader.h"

struct replay {
    struct capture *capture;
    struct source *source;
    struct dirty_store *dirty_store;
    struct map listing;
    struct map tables; /* the ids of those with records, each to its listing */
    bool follows;      /* the job has a binlog position, so later changes will follow */

    /* These belong to the table that is being replayed. */
    struct connection *view;
    const struct table_state *table_state;
    struct table *table;
    struct batch *batch;
};

static bool note_table(void *context, const struct dirty *dirty, struct error *err)
{
    (void)err;
    struct replay *replay = context;
    struct listed *listed = find_by_name(&replay->listing, dirty->db, dirty->table);
    if (listed)
        map_put(&replay->tables, listed->table->id, listed);
    return true;
}

static bool select_row(struct replay *replay, const struct value *key, const struct value **row,
                       struct error *err)
{
    struct buffer clause = {0};
    key_add_match(&clause, replay->table, key);
    struct reader *reader =
        reader_open(replay->view, replay->table, false, buffer_text(&clause), err);
    buffer_free(&clause);
    if (!reader)
        return false;
    bool ok =
        reader_next(reader, &replay->batch->arena, row, err) &&
        (!*row || reader_next(reader, &replay->batch->arena, &(const struct value *){NULL}, err));
    reader_close(reader);
    return ok;
}

/* A row that is not copied yet needs no replay, since the copy will bring it. */
static bool is_copied(struct replay *replay, const struct value *key, bool *answer,
                      struct error *err)
{
    const struct coverage *copied = &replay->table_state->copied;
    *answer = coverage_is_whole(copied);
    if (*answer || !key_is_usable(replay->table))
        return true;
    char *text = key_of_row(replay->table, key);
    bool ok = key_is_covered(replay->source->control, replay->table, text, copied, answer, err);
    free(text);
    return ok;
}

static void add_change(struct replay *replay, const struct dirty *dirty, const struct value *key,
                       const struct value *row)
{
    struct batch *batch = replay->batch;
    struct origin origin =
        source_origin(replay->source, &replay->source->resume_offset.transaction, clock_wall_ms());
    struct replayed replayed = {dirty->id, (enum row_error_stage)dirty->stage, dirty->is_copied,
                                (uint64_t)dirty->ordinal, false};
    origin.replayed = arena_copy(&batch->arena, &replayed, sizeof replayed);
    batch->is_irregular = true;
    /* Any other delete of the row has been delivered, or has a record of its own. */
    batch_add(batch, (struct change){.table = replay->table,
                                     .origin = batch_begin_run(batch, replay->table, &origin),
                                     .before = *dirty->op == OP_DELETE ? key : NULL,
                                     .after = row,
                                     .op = OP_READ});
}

static bool read_again(void *context, const struct dirty *dirty, struct error *err)
{
    struct replay *replay = context;
    if (!dirty->identity)
        return true;
    char *identity = key_encryption_open(&replay->capture->job->transforms, dirty->identity, err);
    if (!identity)
        return false;
    const struct value *key = identity_row(replay->table, identity, &replay->batch->arena), *row;
    free(identity);
    bool is_wanted = false;
    if ((key && !is_copied(replay, key, &is_wanted, err)) ||
        (is_wanted && !select_row(replay, key, &row, err)))
        return false;
    /* In an outbox, an update or a delete has no event to make up for. And if an event's row is
     * gone, its record is all that is left of it, and stays. */
    if (is_wanted && replay->table_state->is_outbox &&
        (*dirty->op == OP_UPDATE || *dirty->op == OP_DELETE))
        add_change(replay, dirty, key, NULL);
    else if (is_wanted && (row || !replay->table_state->is_outbox))
        add_change(replay, dirty, key, row);
    if (batch_is_full(replay->batch)) {
        queue_push(replay->source->queue, replay->batch);
        replay->batch = source_fresh_batch(replay->source);
    }
    return cancel_check(replay->source->cancel, err);
}

/* Reads from the table, whose metadata lock then holds DDL off, and checks in the binlog that no
 * DDL came between the boundary and that lock. */
static bool pin(struct replay *replay, struct error *err)
{
    const struct table_state *table_state = replay->table_state;
    bool is_pinned = connection_run(replay->view, err, "SELECT * FROM %s LIMIT 0", table_state->id),
         is_touched = false;
    if (!is_pinned && !connection_found_nothing(replay->view))
        return connection_needs(replay->view, "SELECT", table_state->id, err);
    if (replay->follows &&
        !history_touched(replay->capture->history, table_state->db, table_state->name,
                         &replay->source->resume_offset.transaction, &is_touched, err))
        return false;
    return (is_pinned && !is_touched) ||
           error_set(err, ERROR_TRANSIENT, "it has just been altered");
}

static bool replay_table(struct replay *replay, const char *id, struct error *err)
{
    const struct table_state *table_state = replay->table_state =
        map_get(&replay->source->registry.tables, id);
    if (!table_state || !table_state_is_table(table_state))
        return true;
    replay->table = replay->follows ? table_retain(table_state->definition) : NULL;
    bool ok =
        pin(replay, err) &&
        (replay->follows || catalog_define(replay->source, NULL, table_state, &replay->table, err));
    if (ok && replay->table && (ok = charsets_bind(replay->source, replay->table, err))) {
        struct dirty_filter filter = {
            .statuses = 1U << DIRTY_REPLAYING, .db = table_state->db, .table = table_state->name};
        replay->batch = source_fresh_batch(replay->source);
        ok = dirty_store_each(replay->dirty_store, &filter, true, read_again, replay, err);
        queue_push(replay->source->queue, replay->batch);
    }
    table_release(replay->table);
    return ok || error_wrap(err, "replaying %s.%s", table_state->db, table_state->name);
}

/* `locked` is the only one of `tables` if that has no read view, and otherwise NULL. */
static bool replay_at_boundary(struct replay *replay, const struct map *tables,
                               const struct table *locked, struct error *err)
{
    struct capture *capture = replay->capture;
    struct boundary boundary = {0};
    bool ok =
        capture_follow_to_now(capture, err) &&
        (locked ? boundary_lock_table(&boundary, replay->source, &capture->locking, locked, err)
                : boundary_take(&boundary, replay->source, &capture->locking, tables, 1, err)) &&
        (boundary.is_void || capture_follow_to(capture, &boundary.position, err));
    MAP_EACH(entry, tables) {
        replay->view = ok && !boundary.is_void ? boundary.views[0] : NULL;
        ok = ok && (!replay->view || replay_table(replay, entry->key, err));
    }
    boundary_release(&boundary);
    history_disconnect(capture->history);
    return ok;
}

static bool replay_at_boundaries(struct replay *replay, struct error *err)
{
    struct map viewed = {0};
    bool ok = true;
    MAP_EACH(entry, &replay->tables) {
        const struct listed *listed = entry->value;
        struct map alone = {0};
        map_put(listed->has_read_view ? &viewed : &alone, entry->key, entry->value);
        ok = ok && (!alone.count || replay_at_boundary(replay, &alone, listed->table, err));
        map_free(&alone, NULL);
    }
    ok = ok && (!viewed.count || replay_at_boundary(replay, &viewed, NULL, err));
    map_free(&viewed, NULL);
    return ok;
}

/* A job without a binlog position needs no boundary, since no change will follow. */
static bool replay_as_of_now(struct replay *replay, struct error *err)
{
    bool ok = (replay->view = reader_connect(replay->source, err)) != NULL;
    MAP_EACH(entry, &replay->tables)
        ok = ok && replay_table(replay, entry->key, err);
    connection_close(replay->view);
    return ok;
}

static bool replay_all(struct replay *replay, struct error *err)
{
    struct capture *capture = replay->capture;
    struct dirty_filter marked = {.statuses = 1U << DIRTY_REPLAYING, .but = replay->source->frozen};
    return (replay->dirty_store = dirty_store_open(capture->job->state, INT64_MAX, err)) &&
           source_revive(replay->source, err) &&
           catalog_list(replay->source, false, &replay->listing, err) &&
           dirty_store_each(replay->dirty_store, &marked, false, note_table, replay, err) &&
           (!replay->follows ? replay_as_of_now(replay, err)
                             : locking_choose(&capture->locking, replay->source, err) &&
                                   replay_at_boundaries(replay, err));
}

bool replay_run(struct capture *capture, struct error *err)
{
    struct source *source = &capture->source;
    struct replay replay = {capture, source, .follows = source->resume_offset.transaction.file[0]};
    bool ok = replay_all(&replay, err);
    dirty_store_close(replay.dirty_store);
    map_free(&replay.tables, NULL);
    catalog_list_free(&replay.listing);
    if (!ok && err->kind != ERROR_SETUP)
        return false;
    if (!ok) /* a request that cannot be met must not keep the job from running */
        log_error("the replay is given up: %s", err->message);
    struct batch *batch = source_fresh_batch(source);
    batch_put_record(batch, RECORD_REPLAYING, "", NULL);
    batch->barrier = BARRIER_REPLAY_END;
    batch->activity = capture_has_copying(capture) ? ACTIVITY_SNAPSHOT : ACTIVITY_STREAMING;
    queue_push(source->queue, batch);
    return true;
}
