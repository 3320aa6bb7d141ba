/* Invariant: a batch's rows and the record of the range that they fill enter the queue together,
 * so any commit leaves the sink with exactly the recorded ranges. */
#include "snapshot/scan.h"

#include "cdc/base/thread.h"
#include "snapshot/reader.h"
#include "snapshot/splitter.h"

struct task {
    struct tracked *tracked;
    struct splitter splitter;
    bool closed; /* no further channel should take it up */
};

struct scan {
    struct source *source;
    const struct boundary *boundary;
    const struct scan_plan *plan;
    struct origin origin;
    pthread_mutex_t proof_mutex;

    pthread_mutex_t mutex; /* guards the rest, the roster and the progress */
    struct task *tasks;
    size_t task_count, next_task;
    bool failed;
    struct error error;
};

struct channel {
    struct scan *scan;
    struct connection *view;
    pthread_t thread;
    bool view_is_lost;
};

/* Queues the batch, and counts the keys above *done, up to `through`, as copied. */
static void deliver(struct scan *scan, struct tracked *tracked, struct batch *batch, char **done,
                    const char *through, bool is_placed)
{
    struct scan_progress *progress = scan->plan->progress;
    pthread_mutex_lock(&scan->mutex);
    bool was_whole = coverage_is_whole(&tracked->copied);
    if (!batch->count && !*done && !through && coverage_is_empty(&tracked->copied))
        tracked->sink_is_empty = true;
    if (is_placed)
        coverage_add(&tracked->copied, *done, through);
    else
        tracked->copied.unplaced = true;
    tracked_save(tracked, batch);
    progress->rows += batch->count;
    progress->tables += !was_whole && coverage_is_whole(&tracked->copied);
    batch->scan = *progress;
    queue_push(scan->source->queue, batch);
    pthread_mutex_unlock(&scan->mutex);
    string_replace(done, through);
}

static bool fill(struct scan *scan, struct reader *reader, struct table *table, struct batch *batch,
                 bool *more, struct error *err)
{
    struct change change = {
        .table = table, .origin = batch_begin_run(batch, table, &scan->origin), .op = OP_READ};
    do {
        if (!reader_next(reader, &batch->arena, &change.after, err))
            return false;
        *more = change.after != NULL;
        if (*more)
            batch_add(batch, change);
    } while (*more && !batch_is_full(batch));
    return cancel_check(scan->source->cancel, err);
}

static bool stream_rows(struct scan *scan, struct tracked *tracked, struct reader *reader,
                        struct range *chunk, struct error *err)
{
    struct table *table = tracked->definition;
    for (bool more = true; more;) {
        struct batch *batch = queue_take(scan->source->queue);
        if (!fill(scan, reader, table, batch, &more, err)) {
            queue_recycle(scan->source->queue, batch);
            return false;
        }
        char *last = more && key_is_usable(table)
                         ? key_of_row(table, batch->changes[batch->count - 1].after)
                         : NULL;
        deliver(scan, tracked, batch, &chunk->after, more ? last : chunk->through, !more || last);
        free(last);
    }
    return true;
}

/* These mean that DDL came first or is waiting its turn, and a new boundary will do. */
static bool must_yield(const struct connection *view)
{
    return view->error_number == SERVER_TABLE_CHANGED || view->error_number == SERVER_DEADLOCK ||
           view->error_number == SERVER_LOCK_TIMEOUT;
}

static bool copy_chunk(struct channel *channel, struct tracked *tracked, struct range *chunk,
                       struct error *err)
{
    struct buffer clause = {0};
    if (key_is_usable(tracked->definition))
        key_add_range_clause(&clause, tracked->definition, chunk);
    struct reader *reader =
        reader_open(channel->view, tracked->definition, false, buffer_text(&clause), err);
    buffer_free(&clause);
    if (!reader)
        return false;
    bool ok = stream_rows(channel->scan, tracked, reader, chunk, err);
    if (!ok && !must_yield(channel->view)) /* or closing would read all the rest */
        cancel_request(channel->scan->source->cancel);
    reader_close(reader);
    return ok;
}

static bool copy_chunks(struct channel *channel, struct task *task, struct error *err)
{
    for (;;) {
        struct range chunk;
        bool found;
        if (!splitter_next(&task->splitter, channel->view, &chunk, &found, err))
            return false;
        if (!found)
            return true;
        bool ok = copy_chunk(channel, task->tracked, &chunk, err);
        range_free(&chunk);
        if (!ok)
            return false;
    }
}

/* Reading a table holds DDL off it. What came before that, a view can miss without any error, so
 * the binlog has to tell. */
static bool pin(struct channel *channel, const struct tracked *tracked, bool *usable,
                struct error *err)
{
    struct scan *scan = channel->scan;
    bool pinned = connection_run(channel->view, err, "SAVEPOINT unpinned") &&
                  connection_run(channel->view, err, "SELECT * FROM %s LIMIT 0", tracked->id);
    if (!pinned && !connection_found_nothing(channel->view))
        return connection_needs(channel->view, "SELECT", tracked->id, err);
    bool touched = false;
    pthread_mutex_lock(&scan->proof_mutex);
    bool ok =
        scan->plan->touched(scan->plan->context, tracked, &scan->boundary->position, &touched, err);
    pthread_mutex_unlock(&scan->proof_mutex);
    *usable = pinned && !touched;
    return ok && (pinned || touched);
}

static bool copy_table(struct channel *channel, struct task *task, struct error *err)
{
    struct connection *view = channel->view;
    if (channel->scan->boundary->is_table_lock)
        return copy_chunks(channel, task, err);
    bool usable = false;
    view->error_number = 0;
    bool ok =
        pin(channel, task->tracked, &usable, err) && (!usable || copy_chunks(channel, task, err));
    if (!ok && !must_yield(view))
        return false;
    /* A deadlock rolls the transaction back, and the view with it. */
    channel->view_is_lost = view->error_number == SERVER_DEADLOCK;
    return channel->view_is_lost || connection_run(view, err, "ROLLBACK TO SAVEPOINT unpinned");
}

/* Once every table has been taken up, a channel helps with any that is still under way. */
static struct task *task_to_help(struct scan *scan)
{
    for (size_t i = 0; i < scan->task_count; i++)
        if (!scan->tasks[i].closed)
            return &scan->tasks[i];
    return NULL;
}

static struct task *next_task(struct scan *scan, struct task *finished)
{
    pthread_mutex_lock(&scan->mutex);
    if (finished)
        finished->closed = true;
    while (scan->next_task < scan->task_count && scan->tasks[scan->next_task].closed)
        scan->next_task++;
    struct task *task;
    if (scan->next_task < scan->task_count) {
        task = &scan->tasks[scan->next_task];
        task->closed = !splitter_can_cut(&task->splitter);
        scan->next_task += !splitter_expects_cuts(&task->splitter);
    } else {
        task = task_to_help(scan);
    }
    pthread_mutex_unlock(&scan->mutex);
    return task;
}

static void report_failure(struct scan *scan, const struct error *err)
{
    pthread_mutex_lock(&scan->mutex);
    if (!scan->failed || scan->error.kind == ERROR_CANCELLED)
        scan->error = *err;
    scan->failed = true;
    pthread_mutex_unlock(&scan->mutex);
    cancel_request(scan->source->cancel);
}

static void *run_channel(void *argument)
{
    struct channel *channel = argument;
    struct error err;
    mysql_thread_init();
    for (struct task *task = NULL;
         !channel->view_is_lost && (task = next_task(channel->scan, task));) {
        if (!copy_table(channel, task, &err)) {
            error_wrap(&err, "copying %s.%s", task->tracked->db, task->tracked->name);
            report_failure(channel->scan, &err);
            break;
        }
    }
    /* MariaDB keeps every pin until now, and a view left open holds back the server's purge. */
    connection_run(channel->view, &err, "ROLLBACK");
    mysql_thread_end();
    return NULL;
}

static void run_channels(struct scan *scan)
{
    struct channel *channels = memory_zeroed(scan->boundary->view_count, sizeof *channels);
    for (size_t i = 0; i < scan->boundary->view_count; i++) {
        channels[i] = (struct channel){.scan = scan, .view = scan->boundary->views[i]};
        thread_start(&channels[i].thread, run_channel, &channels[i]);
    }
    for (size_t i = 0; i < scan->boundary->view_count; i++)
        pthread_join(channels[i].thread, NULL);
    free(channels);
}

bool scan_run(struct source *source, const struct boundary *boundary, const struct scan_plan *plan,
              struct error *err)
{
    struct scan scan = {
        .source = source,
        .boundary = boundary,
        .plan = plan,
        .origin = source_origin(source, &boundary->position, boundary->time_ms),
        .proof_mutex = PTHREAD_MUTEX_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .tasks = memory_zeroed(plan->target_count, sizeof(struct task)),
    };
    while (!scan.failed && scan.task_count < plan->target_count) {
        const struct scan_target *target = &plan->targets[scan.task_count];
        struct task *task = &scan.tasks[scan.task_count++];
        task->tracked = target->tracked;
        scan.failed =
            !splitter_init(&task->splitter, source->control, target->tracked->definition,
                           &target->tracked->copied, target->rows, plan->chunk_rows, &scan.error);
    }
    if (!scan.failed)
        run_channels(&scan);
    for (size_t i = 0; i < scan.task_count; i++)
        splitter_free(&scan.tasks[i].splitter);
    free(scan.tasks);
    *err = scan.error;
    return !scan.failed;
}
