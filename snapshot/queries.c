#include "snapshot/queries.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/mysql/catalog.h"
#include "snapshot/query_session.h"
#include "snapshot/reader.h"

/* For the caller to free. `range` is a further condition, or NULL. */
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
static struct table *describe(struct line *line, const struct query *query, const char *select,
                              struct error *err)
{
    char *sql = compose(query, select, NULL);
    struct table *definition =
        line_ready(line, query, err)
            ? reader_describe(line->connection, query->db, query->name, sql, err)
            : NULL;
    free(sql);
    if (!definition && err->kind == ERROR_FATAL)
        err->kind = ERROR_SETUP;
    return definition;
}

bool queries_describe(const struct job *job, struct source *source, struct map *listing,
                      struct error *err)
{
    struct line line = {.job = job, .source = source};
    bool ok = source->lacks_binlog = true;
    for (size_t i = 0; ok && i < job->source.queries.count; i++) {
        const struct query *query = &job->source.queries.items[i];
        struct table *definition = describe(&line, query, query->select, err),
                     *split = definition && query->split_by
                                  ? describe(&line, query, query->split_by, err)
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
    source->has_worked |= line.connection != NULL;
    line_close(&line);
    return ok;
}

struct part {
    const struct query *query;
    char *sql;
    bool is_last; /* of its query's */
};

struct canvass {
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

static void add_part(struct canvass *canvass, const struct query *query, const char *range,
                     bool is_last)
{
    *APPEND(canvass->parts, canvass->count) =
        (struct part){query, compose(query, query->select, range), is_last};
}

/* They stay equal unless the column holds integers. */
static bool find_bounds(struct line *line, const struct query *query, int64_t bounds[2],
                        struct error *err)
{
    struct buffer select = {0};
    buffer_printf(&select, "MIN(%s), MAX(%s)", query->split_by, query->split_by);
    char *sql = compose(query, buffer_text(&select), NULL);
    MYSQL_RES *rows =
        line_ready(line, query, err) ? connection_query(line->connection, err, "%s", sql) : NULL;
    MYSQL_ROW row = rows ? mysql_fetch_row(rows) : NULL;
    for (int i = 0; row && row[0] && IS_NUM(mysql_fetch_field_direct(rows, 0)->type) && i < 2; i++)
        bounds[i] = strtoll(row[i], NULL, 10);
    mysql_free_result(rows);
    buffer_free(&select);
    free(sql);
    return rows || blame(query, err);
}

/* The first and the last are open, so that every row is in one. */
static bool split(struct canvass *canvass, struct line *line, const struct query *query,
                  struct error *err)
{
    enum { PARTS_FOR_EACH_CHANNEL = 4 };
    uint64_t queries = canvass->job->source.queries.count,
             share = ((uint64_t)canvass->job->speed.channel + queries - 1) / queries;
    int64_t bounds[2] = {0};
    if (query->split_by && share > 1 && !find_bounds(line, query, bounds, err))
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
        add_part(canvass, query, buffer_text(&range), i + 1 == count);
    }
    if (!step)
        add_part(canvass, query, NULL, true);
    buffer_free(&range);
    return true;
}

static bool queue_rows(struct canvass *canvass, struct reader *reader, const struct origin *origin,
                       bool is_last, struct error *err)
{
    struct queue *queue = canvass->source->queue;
    for (bool more = true; more;) {
        struct batch *batch = queue_take_empty(queue);
        if (!reader_fill(reader, origin, batch, &more, err)) {
            queue_recycle(queue, batch);
            return false;
        }
        pthread_mutex_lock(&canvass->mutex);
        canvass->progress.rows += batch->count;
        canvass->progress.tables += !more && is_last;
        batch->scan = canvass->progress;
        queue_push(queue, batch);
        pthread_mutex_unlock(&canvass->mutex);
    }
    return true;
}

static bool run_part(struct canvass *canvass, struct line *line, const struct part *part,
                     unsigned channel, struct error *err)
{
    const struct query *query = part->query;
    struct table *described =
        registry_find(&canvass->source->registry, query->db, query->name)->definition;
    struct reader *reader = line_ready(line, query, err)
                                ? reader_ask(line->connection, described, part->sql, err)
                                : NULL;
    struct origin origin = canvass->origin;
    origin.channel = channel;
    bool ok = reader && queue_rows(canvass, reader, &origin, part->is_last, err);
    if (reader && !ok) /* or closing would read all the rest */
        cancel_request(line->connection->cancel);
    if (reader)
        reader_close(reader);
    return ok || blame(query, err);
}

struct asker {
    struct canvass *canvass;
    unsigned channel;
    pthread_t thread;
};

/* NULL once there is none, or any has failed. `failure` is the last one's, or NULL. */
static const struct part *next_part(struct canvass *canvass, const struct error *failure)
{
    pthread_mutex_lock(&canvass->mutex);
    if (failure && !canvass->has_failed)
        canvass->error = *failure;
    canvass->has_failed |= failure != NULL;
    const struct part *part = !canvass->has_failed && canvass->next < canvass->count
                                  ? &canvass->parts[canvass->next++]
                                  : NULL;
    pthread_mutex_unlock(&canvass->mutex);
    if (failure)
        cancel_request(canvass->source->cancel);
    return part;
}

static void *ask(void *argument)
{
    struct asker *asker = argument;
    struct canvass *canvass = asker->canvass;
    struct line line = {.job = canvass->job, .source = canvass->source};
    struct error err;
    mysql_thread_init();
    for (const struct part *part = next_part(canvass, NULL); part;)
        part =
            next_part(canvass, run_part(canvass, &line, part, asker->channel, &err) ? NULL : &err);
    line_close(&line);
    mysql_thread_end();
    return NULL;
}

static bool run_parts(struct canvass *canvass, struct error *err)
{
    size_t most = (size_t)canvass->job->speed.channel,
           count = canvass->count < most ? canvass->count : most;
    struct asker *askers = memory_zeroed(count, sizeof *askers);
    for (size_t i = 0; i < count; i++) {
        askers[i] = (struct asker){.canvass = canvass, .channel = (unsigned)i + 1};
        thread_start(&askers[i].thread, ask, &askers[i]);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(askers[i].thread, NULL);
    free(askers);
    if (canvass->has_failed)
        *err = canvass->error;
    return !canvass->has_failed;
}

bool queries_run(const struct job *job, struct source *source, struct error *err)
{
    const struct queries *queries = &job->source.queries;
    struct canvass canvass = {
        .job = job,
        .source = source,
        .origin = {.file = "", .time_ms = clock_wall_ms(), .rewind_point = &rewind_point_anywhere},
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .progress.tables_expected = queries->count};
    struct line line = {.job = job, .source = source};
    bool ok = true;
    for (size_t i = 0; ok && i < queries->count; i++)
        ok = split(&canvass, &line, &queries->items[i], err);
    line_close(&line);
    ok = ok && run_parts(&canvass, err);
    for (size_t i = 0; i < canvass.count; i++)
        free(canvass.parts[i].sql);
    free(canvass.parts);
    return ok;
}
