#include "snapshot/queries.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/mysql/catalog.h"
#include "snapshot/query_session.h"
#include "snapshot/reader.h"

/* The SQL of a query or of one part, for the caller to free. `range` is a further condition, or
 * NULL. */
static char *compose(const struct query *query, const char *select, const char *range)
{
    if (query->sql)
        return string_copy(query->sql);
    struct buffer sql = {0};
    buffer_printf(&sql, "SELECT %s FROM %s", select ? select : "*", query->from);
    if (query->where)
        buffer_printf(&sql, " WHERE (%s\n)", query->where); /* it may end in a comment */
    if (range)
        buffer_printf(&sql, " %s (%s)", query->where ? "AND" : "WHERE", range);
    return buffer_take(&sql);
}

static bool blame(const struct query *query, struct error *err)
{
    return err->kind != ERROR_CANCELLED &&
           error_wrap(err, "the query for %s.%s", query->db, query->name);
}

/* NULL on failure. */
static struct table *describe(struct query_session *session, const struct query *query,
                              const char *select, struct error *err)
{
    char *sql = compose(query, select, NULL);
    struct table *definition =
        query_session_connect(session, query, err)
            ? reader_describe(session->connection, query->db, query->name, sql, err)
            : NULL;
    free(sql);
    if (!definition && err->kind == ERROR_FATAL)
        err->kind = ERROR_SETUP;
    return definition;
}

bool queries_describe(const struct job *job, struct source *source, struct map *listing,
                      struct error *err)
{
    struct query_session session = query_session_new(job, source);
    bool ok = source->lacks_binlog = true;
    for (size_t i = 0; ok && i < job->source.queries.count; i++) {
        const struct query *query = &job->source.queries.items[i];
        struct table *definition = describe(&session, query, query->select, err),
                     *split = definition && query->split_by
                                  ? describe(&session, query, query->split_by, err)
                                  : NULL;
        ok = (definition && (split || !query->split_by)) || blame(query, err);
        table_release(split);
        if (!definition)
            break;
        struct listed *listed = memory_zeroed(1, sizeof *listed);
        *listed = (struct listed){.table = table_new(query->db, query->name), .is_table = true};
        map_put(listing, listed->table->id, listed);
        registry_add(&source->registry, query->db, query->name, true)->definition = definition;
    }
    source->has_worked |= session.connection != NULL;
    query_session_close(&session);
    return ok;
}

struct part {
    const struct query *query;
    char *sql;
    bool is_last; /* it is its query's last part */
};

/* What the channels share while they run a job's queries. */
struct query_run {
    const struct job *job;
    struct source *source;
    struct origin origin;
    struct part *parts;
    size_t count;

    pthread_mutex_t mutex; /* guards the rest */
    size_t next;
    struct scan_progress progress;
    bool has_failed;
    struct error error;
};

static void add_part(struct query_run *run, const struct query *query, const char *range,
                     bool is_last)
{
    *APPEND(run->parts, run->count) =
        (struct part){query, compose(query, query->select, range), is_last};
}

/* Finds the least and greatest values of the split column. The bounds are left as they are unless
 * it holds numbers. */
static bool find_bounds(struct query_session *session, const struct query *query, int64_t bounds[2],
                        struct error *err)
{
    char *select = string_printf("MIN(%s), MAX(%s)", query->split_by, query->split_by);
    char *sql = compose(query, select, NULL);
    MYSQL_RES *rows = query_session_connect(session, query, err)
                          ? connection_query(session->connection, err, "%s", sql)
                          : NULL;
    MYSQL_ROW row = rows ? mysql_fetch_row(rows) : NULL;
    for (int i = 0; row && row[0] && IS_NUM(mysql_fetch_field_direct(rows, 0)->type) && i < 2; i++)
        bounds[i] = strtoll(row[i], NULL, 10);
    mysql_free_result(rows);
    free(select);
    free(sql);
    return rows || blame(query, err);
}

/* Adds a query's parts. The first and the last ranges are open-ended, so that every row is in
 * one. */
static bool split(struct query_run *run, struct query_session *session, const struct query *query,
                  struct error *err)
{
    enum { PARTS_FOR_EACH_CHANNEL = 4 };
    uint64_t queries = run->job->source.queries.count,
             share = ((uint64_t)run->job->speed.channel + queries - 1) / queries;
    int64_t bounds[2] = {0};
    if (query->split_by && share > 1 && !find_bounds(session, query, bounds, err))
        return false;
    uint64_t count = share * PARTS_FOR_EACH_CHANNEL,
             step = ((uint64_t)bounds[1] - (uint64_t)bounds[0]) / count;
    const char *column = query->split_by;
    struct buffer range = {0};
    for (uint64_t i = 0; step && i < count; i++) {
        int64_t least = (int64_t)((uint64_t)bounds[0] + i * step),
                beyond = (int64_t)((uint64_t)least + step);
        range.length = 0;
        if (i)
            buffer_printf(&range, "%s >= %" PRId64, column, least);
        else
            buffer_printf(&range, "%s IS NULL", column);
        if (i + 1 < count)
            buffer_printf(&range, " %s %s < %" PRId64, i ? "AND" : "OR", column, beyond);
        add_part(run, query, buffer_text(&range), i + 1 == count);
    }
    if (!step)
        add_part(run, query, NULL, true);
    buffer_free(&range);
    return true;
}

static bool queue_rows(struct query_run *run, struct reader *reader, const struct origin *origin,
                       bool is_last, struct error *err)
{
    struct queue *queue = run->source->queue;
    struct reservation reservation = {.queue = queue};
    for (bool more = true; more;) {
        struct batch *batch = queue_take_empty(queue);
        if (!reader_fill(reader, origin, batch, &reservation, &more, err)) {
            queue_recycle(queue, batch);
            queue_release(&reservation);
            return false;
        }
        pthread_mutex_lock(&run->mutex);
        run->progress.rows += batch->count;
        run->progress.tables += !more && is_last;
        batch->scan = run->progress;
        queue_push(queue, batch);
        pthread_mutex_unlock(&run->mutex);
        queue_release(&reservation);
    }
    return true;
}

static bool run_part(struct query_run *run, struct query_session *session, const struct part *part,
                     unsigned channel, struct error *err)
{
    const struct query *query = part->query;
    struct table *described =
        registry_find(&run->source->registry, query->db, query->name)->definition;
    struct reader *reader = query_session_connect(session, query, err)
                                ? reader_open_query(session->connection, described, part->sql, err)
                                : NULL;
    struct origin origin = run->origin;
    origin.channel = channel;
    bool ok = reader && queue_rows(run, reader, &origin, part->is_last, err);
    if (reader && !ok) /* otherwise closing would read the remaining rows */
        cancel_request(session->connection->cancel);
    if (reader)
        reader_close(reader);
    return ok || blame(query, err);
}

struct query_channel {
    struct query_run *run;
    unsigned number;
    pthread_t thread;
};

/* The next part to run; NULL once none is left, or any has failed. `failure` is the error of the
 * caller's last part, or NULL. */
static const struct part *next_part(struct query_run *run, const struct error *failure)
{
    pthread_mutex_lock(&run->mutex);
    if (failure && !run->has_failed)
        run->error = *failure;
    run->has_failed |= failure != NULL;
    const struct part *part =
        !run->has_failed && run->next < run->count ? &run->parts[run->next++] : NULL;
    pthread_mutex_unlock(&run->mutex);
    if (failure)
        cancel_request(run->source->cancel);
    return part;
}

static void *run_channel(void *argument)
{
    struct query_channel *channel = argument;
    struct query_run *run = channel->run;
    struct query_session session = query_session_new(run->job, run->source);
    struct error err;
    mysql_thread_init();
    for (const struct part *part = next_part(run, NULL); part;)
        part = next_part(run, run_part(run, &session, part, channel->number, &err) ? NULL : &err);
    query_session_close(&session);
    mysql_thread_end();
    return NULL;
}

static bool run_parts(struct query_run *run, struct error *err)
{
    size_t most = (size_t)run->job->speed.channel, count = run->count < most ? run->count : most;
    struct query_channel *channels = memory_zeroed(count, sizeof *channels);
    for (size_t i = 0; i < count; i++) {
        channels[i] = (struct query_channel){.run = run, .number = (unsigned)i + 1};
        thread_start(&channels[i].thread, run_channel, &channels[i]);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(channels[i].thread, NULL);
    free(channels);
    if (run->has_failed)
        *err = run->error;
    return !run->has_failed;
}

bool queries_run(const struct job *job, struct source *source, struct error *err)
{
    const struct queries *queries = &job->source.queries;
    struct query_run run = {
        .job = job,
        .source = source,
        .origin = {.file = "", .time_ms = clock_wall_ms(), .rewind_point = &rewind_point_anywhere},
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .progress.tables_expected = queries->count};
    struct query_session session = query_session_new(job, source);
    bool ok = true;
    for (size_t i = 0; ok && i < queries->count; i++)
        ok = split(&run, &session, &queries->items[i], err);
    query_session_close(&session);
    ok = ok && run_parts(&run, err);
    for (size_t i = 0; i < run.count; i++)
        free(run.parts[i].sql);
    free(run.parts);
    return ok;
}
