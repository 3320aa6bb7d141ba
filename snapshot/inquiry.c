#include "snapshot/inquiry.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/mysql/catalog.h"
#include "snapshot/line.h"
#include "snapshot/reader.h"

/* For the caller to free. `range` is a further condition, or NULL. */
static char *compose(const struct inquiry *inquiry, const char *select, const char *range)
{
    if (inquiry->sql)
        return string_copy(inquiry->sql);
    struct buffer sql = {0};
    buffer_printf(&sql, "SELECT %s FROM %s", select ? select : "*", inquiry->from);
    if (inquiry->where)
        buffer_printf(&sql, " WHERE (%s\n)", inquiry->where); /* it may end in a comment */
    if (range)
        buffer_printf(&sql, " %s (%s)", inquiry->where ? "AND" : "WHERE", range);
    return buffer_take(&sql);
}

static bool blame(const struct inquiry *inquiry, struct error *err)
{
    return err->kind != ERROR_CANCELLED &&
           error_wrap(err, "the query for %s.%s", inquiry->db, inquiry->name);
}

/* NULL on failure. */
static struct table *describe(struct line *line, const struct inquiry *inquiry, const char *select,
                              struct error *err)
{
    char *sql = compose(inquiry, select, NULL);
    struct table *definition =
        line_ready(line, inquiry, err)
            ? reader_describe(line->connection, inquiry->db, inquiry->name, sql, err)
            : NULL;
    free(sql);
    if (!definition && err->kind == ERROR_FATAL)
        err->kind = ERROR_SETUP;
    return definition;
}

bool inquiries_describe(const struct job *job, struct source *source, struct map *listing,
                        struct error *err)
{
    struct line line = {.job = job, .source = source};
    bool ok = source->is_blind = true;
    for (size_t i = 0; ok && i < job->source.inquiries.count; i++) {
        const struct inquiry *inquiry = &job->source.inquiries.items[i];
        struct table *definition = describe(&line, inquiry, inquiry->select, err),
                     *split = definition && inquiry->split_by
                                  ? describe(&line, inquiry, inquiry->split_by, err)
                                  : NULL;
        ok = (definition && (split || !inquiry->split_by)) || blame(inquiry, err);
        table_release(split);
        if (!definition)
            break;
        struct listed *listed = memory_zeroed(1, sizeof *listed);
        *listed = (struct listed){.table = table_new(inquiry->db, inquiry->name), .is_table = true};
        map_put(listing, listed->table->id, listed);
        roster_add(&source->roster, inquiry->db, inquiry->name, true)->definition = definition;
    }
    source->has_worked |= line.connection != NULL;
    line_close(&line);
    return ok;
}

struct part {
    const struct inquiry *inquiry;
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

static void add_part(struct canvass *canvass, const struct inquiry *inquiry, const char *range,
                     bool is_last)
{
    *APPEND(canvass->parts, canvass->count) =
        (struct part){inquiry, compose(inquiry, inquiry->select, range), is_last};
}

/* They stay equal unless the column holds integers. */
static bool find_bounds(struct line *line, const struct inquiry *inquiry, int64_t bounds[2],
                        struct error *err)
{
    struct buffer select = {0};
    buffer_printf(&select, "MIN(%s), MAX(%s)", inquiry->split_by, inquiry->split_by);
    char *sql = compose(inquiry, buffer_text(&select), NULL);
    MYSQL_RES *rows =
        line_ready(line, inquiry, err) ? connection_query(line->connection, err, "%s", sql) : NULL;
    MYSQL_ROW row = rows ? mysql_fetch_row(rows) : NULL;
    for (int i = 0; row && row[0] && IS_NUM(mysql_fetch_field_direct(rows, 0)->type) && i < 2; i++)
        bounds[i] = strtoll(row[i], NULL, 10);
    mysql_free_result(rows);
    buffer_free(&select);
    free(sql);
    return rows || blame(inquiry, err);
}

/* The first and the last are open, so that every row is in one. */
static bool split(struct canvass *canvass, struct line *line, const struct inquiry *inquiry,
                  struct error *err)
{
    enum { PARTS_FOR_EACH_CHANNEL = 4 };
    uint64_t queries = canvass->job->source.inquiries.count,
             share = ((uint64_t)canvass->job->speed.channel + queries - 1) / queries;
    int64_t bounds[2] = {0};
    if (inquiry->split_by && share > 1 && !find_bounds(line, inquiry, bounds, err))
        return false;
    uint64_t count = share * PARTS_FOR_EACH_CHANNEL,
             step = ((uint64_t)bounds[1] - (uint64_t)bounds[0]) / count;
    const char *column = inquiry->split_by;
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
        add_part(canvass, inquiry, buffer_text(&range), i + 1 == count);
    }
    if (!step)
        add_part(canvass, inquiry, NULL, true);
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
    const struct inquiry *inquiry = part->inquiry;
    struct table *described =
        roster_find(&canvass->source->roster, inquiry->db, inquiry->name)->definition;
    struct reader *reader = line_ready(line, inquiry, err)
                                ? reader_ask(line->connection, described, part->sql, err)
                                : NULL;
    struct origin origin = canvass->origin;
    origin.channel = channel;
    bool ok = reader && queue_rows(canvass, reader, &origin, part->is_last, err);
    if (reader && !ok) /* or closing would read all the rest */
        cancel_request(line->connection->cancel);
    if (reader)
        reader_close(reader);
    return ok || blame(inquiry, err);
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

bool inquiries_run(const struct job *job, struct source *source, struct error *err)
{
    const struct inquiries *inquiries = &job->source.inquiries;
    struct canvass canvass = {
        .job = job,
        .source = source,
        .origin = {.file = "", .time_ms = clock_wall_ms(), .waypoint = &waypoint_anywhere},
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .progress.tables_expected = inquiries->count};
    struct line line = {.job = job, .source = source};
    bool ok = true;
    for (size_t i = 0; ok && i < inquiries->count; i++)
        ok = split(&canvass, &line, &inquiries->items[i], err);
    line_close(&line);
    ok = ok && run_parts(&canvass, err);
    for (size_t i = 0; i < canvass.count; i++)
        free(canvass.parts[i].sql);
    free(canvass.parts);
    return ok;
}
