/* channel.c: the thread that copies tables on one of a scan's connections.
 *
 * A channel takes a table, pins it, and reads chunks of it until none is left. To *pin* a table is
 * to read from it within the view's transaction, which takes a metadata lock and so holds DDL off.
 * Rolling back to a savepoint releases that lock on MySQL, but not on MariaDB. */
#include "common/base/text.h"
#include "common/mysql/key.h"
#include "snapshot/reader.h"
#include "snapshot/scan_internal.h"

#include <assert.h>
#include <stdlib.h>

static void null_columns(const struct scan_target *target, struct batch *batch)
{
    for (size_t i = 0; i < target->nulled_count; i++)
        for (size_t row = 0; row < batch->count; row++)
            ((struct value *)batch->changes[row].after)[target->nulled[i]] =
                (struct value){.state = VALUE_NULL};
}

static bool stream_rows(struct channel *channel, struct table_state *table_state,
                        struct reader *reader, struct range *chunk, struct error *err)
{
    struct scan *scan = channel->scan;
    struct table *table = table_state->definition;
    struct origin origin = scan->origin;
    origin.channel = (unsigned)__builtin_ctzll(channel->bit) + 1;
    origin.is_incremental = table_state->repair.signal.is_incremental;
    origin.is_resent = table_state->repair.signal.where != NULL;
    for (bool more = true; more;) {
        struct batch *batch = queue_take_empty(scan->source->queue);
        if (!reader_fill(reader, &origin, batch, &channel->reservation, &more, err)) {
            queue_recycle(scan->source->queue, batch);
            return false;
        }
        null_columns(channel->table_scan->target, batch);
        char *last = more && key_is_usable(table)
                         ? key_of_row(table, batch->changes[batch->count - 1].after)
                         : NULL;
        const char *through = more ? last : chunk->through;
        /* A format that marks the last row has each batch held back until the next comes. */
        bool keeps_reservation =
            scan->plan->marks_ends && (!batch->count || batch_bytes(batch) >= LARGE_ROW_BYTES);
        delivery_add(scan, channel->table_scan,
                     (struct scanned_batch){batch, chunk->after, through, !more || last});
        if (!keeps_reservation)
            queue_release(&channel->reservation);
        string_replace(&chunk->after, through);
        free(last);
    }
    return true;
}

/* Whether the last error means that DDL came first or is waiting. The table is then left for the
 * next boundary. */
static bool must_yield(const struct connection *view)
{
    return view->error_number == SERVER_TABLE_CHANGED || view->error_number == SERVER_DEADLOCK ||
           view->error_number == SERVER_LOCK_TIMEOUT;
}

static bool copy_chunk(struct channel *channel, struct table_state *table_state,
                       struct range *chunk, struct error *err)
{
    struct reader *reader = reader_open_range(channel->view, table_state->definition,
                                              channel->table_scan->splitter.order, chunk,
                                              channel->table_scan->target->where, "", err);
    if (!reader)
        return false;
    bool ok = stream_rows(channel, table_state, reader, chunk, err);
    if (!ok && !must_yield(channel->view)) /* otherwise closing would read the remaining rows */
        cancel_request(channel->view->cancel);
    reader_close(reader);
    return ok;
}

static bool copy_chunks(struct channel *channel, struct table_scan *table_scan, struct error *err)
{
    for (;;) {
        struct range chunk;
        bool found;
        if (!splitter_next(&table_scan->splitter, channel->view, &chunk, &found, err))
            return false;
        if (!found)
            return true;
        bool ok = copy_chunk(channel, table_scan->table_state, &chunk, err);
        range_free(&chunk);
        if (!ok)
            return false;
    }
}

/* Pins the table, and sets *usable unless DDL has touched it since the boundary. A view can miss
 * such DDL without any error, so the binlog is searched for it. */
static bool pin(struct channel *channel, const struct table_state *table_state, bool *usable,
                struct error *err)
{
    struct scan *scan = channel->scan;
    bool pinned = connection_run(channel->view, err, "SAVEPOINT unpinned") &&
                  connection_run(channel->view, err, "SELECT * FROM %s LIMIT 0", table_state->id);
    if (!pinned && !connection_found_nothing(channel->view))
        return connection_needs(channel->view, "SELECT", table_state->id, err);
    bool touched = false;
    pthread_mutex_lock(&scan->touched_mutex);
    bool ok = scan->plan->touched(scan->plan->context, table_state, &scan->boundary->position,
                                  &touched, err);
    pthread_mutex_unlock(&scan->touched_mutex);
    *usable = pinned && !touched;
    return ok && (pinned || touched);
}

static bool unpin(struct channel *channel, struct table_scan *table_scan, struct error *err)
{
    struct scan *scan = channel->scan;
    if (!connection_run(channel->view, err, "ROLLBACK TO SAVEPOINT unpinned"))
        return false;
    pthread_mutex_lock(&scan->mutex);
    if (!scan->source->server.mariadb)
        table_scan->pinned_by &= ~channel->bit;
    pthread_mutex_unlock(&scan->mutex);
    return true;
}

/* Fails as cancelled if the view is lost. */
static bool copy_table(struct channel *channel, struct table_scan *table_scan, struct error *err)
{
    struct connection *view = channel->view;
    if (channel->scan->boundary->is_table_lock)
        return copy_chunks(channel, table_scan, err);
    bool usable = false;
    view->error_number = 0;
    bool ok = pin(channel, table_scan->table_state, &usable, err) &&
              (!usable || copy_chunks(channel, table_scan, err));
    if (view->error_number == SERVER_DEADLOCK) /* which rolls the transaction back */
        return error_set(err, ERROR_CANCELLED, "the view is lost");
    return (ok || must_yield(view)) && unpin(channel, table_scan, err);
}

/* Once every table has been taken up, a channel helps with any that is still under way. */
static struct table_scan *table_scan_to_help(struct scan *scan)
{
    for (size_t i = 0; i < scan->table_scan_count; i++)
        if (!scan->table_scans[i].closed)
            return &scan->table_scans[i];
    return NULL;
}

static struct table_scan *table_scan_to_take(struct scan *scan)
{
    for (; scan->next_table_scan < scan->table_scan_count; scan->next_table_scan++) {
        struct table_scan *table_scan = &scan->table_scans[scan->next_table_scan];
        /* While the scan winds down, a table without a usable key is not begun: it would keep the
         * views open until all of it is copied. */
        table_scan->closed |=
            scan->winds_down && !key_is_usable(table_scan->table_state->definition);
        if (table_scan->closed)
            continue;
        /* One channel copies an outbox, so that its events stay in order. */
        table_scan->closed = !key_has_ranges(table_scan->table_state->definition) ||
                             table_scan->table_state->is_outbox;
        scan->next_table_scan += !splitter_expects_cuts(&table_scan->splitter);
        return table_scan;
    }
    return table_scan_to_help(scan);
}

static void quit_table_scan(struct channel *channel)
{
    assert(!channel->table_scan || channel->table_scan->workers);
    if (channel->table_scan && !--channel->table_scan->workers)
        delivery_flush(channel->scan, channel->table_scan);
    channel->table_scan = NULL;
    queue_release(&channel->reservation);
}

static struct table_scan *next_table_scan(struct channel *channel)
{
    struct scan *scan = channel->scan;
    pthread_mutex_lock(&scan->mutex);
    if (channel->table_scan)
        channel->table_scan->closed = true;
    quit_table_scan(channel);
    struct table_scan *table_scan = channel->table_scan =
        scan->failed ? NULL : table_scan_to_take(scan);
    if (table_scan) {
        table_scan->pinned_by |= channel->bit;
        table_scan->workers++;
    }
    pthread_mutex_unlock(&scan->mutex);
    return table_scan;
}

static void leave(struct channel *channel)
{
    struct scan *scan = channel->scan;
    /* MariaDB keeps every pin until now, and a view left open holds back the server's purge. */
    connection_run(channel->view, &(struct error){0}, "ROLLBACK");
    pthread_mutex_lock(&scan->mutex);
    for (size_t i = 0; i < scan->table_scan_count; i++)
        scan->table_scans[i].pinned_by &= ~channel->bit;
    quit_table_scan(channel);
    channel->has_ended = true;
    if (scan->running == 1)
        delivery_finish(scan);
    scan->has_ended = !--scan->running;
    pthread_cond_signal(&scan->changed);
    pthread_mutex_unlock(&scan->mutex);
}

/* Anyone who can write to the signal table can send a condition, so one that the server refuses
 * must not stop the job at each start. */
static bool blame_signal(struct scan *scan, struct table_scan *table_scan, const struct error *err)
{
    if (!table_scan->table_state->repair.signal.where ||
        (err->kind != ERROR_SETUP && err->kind != ERROR_FATAL))
        return false;
    pthread_mutex_lock(&scan->mutex);
    string_replace(&table_scan->target->failure, err->message);
    table_scan->closed = true;
    pthread_mutex_unlock(&scan->mutex);
    return true;
}

void *channel_run(void *argument)
{
    struct channel *channel = argument;
    struct error err;
    struct table_scan *table_scan;
    mysql_thread_init();
    channel->reservation = (struct reservation){.queue = channel->scan->source->queue};
    while ((table_scan = next_table_scan(channel)) && copy_table(channel, table_scan, &err))
        continue;
    /* A channel that was cancelled alone does not fail the scan. The rest of its table is left for
     * the next boundary. */
    if (table_scan && !blame_signal(channel->scan, table_scan, &err) &&
        (err.kind != ERROR_CANCELLED || cancel_is_requested(channel->scan->source->cancel))) {
        error_wrap(&err, "copying %s.%s%s", table_scan->table_state->db,
                   table_scan->table_state->name,
                   table_scan->target->is_filtered ? " by its filter in snapshot.filters" : "");
        scan_fail(channel->scan, &err);
    }
    leave(channel);
    mysql_thread_end();
    return NULL;
}
