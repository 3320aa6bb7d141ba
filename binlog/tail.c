/* Invariant: a batch's bookmark is exactly as far as its changes go, so a restart from any
 * committed batch neither skips nor repeats. */
#include "binlog/tail.h"

#include "binlog/changes.h"
#include "binlog/rows.h"
#include "binlog/schema.h"
#include "binlog/spool.h"
#include "binlog/stream.h"

enum { MAX_PREPARED_XA = 100000 };

enum stage {
    BETWEEN,   /* transactions */
    ANNOUNCED, /* by a GTID; a lone statement or a BEGIN follows */
    OPEN,
};

struct tail {
    struct source *source;
    struct history *history;
    struct stream stream;
    struct mappings mappings;
    struct spool spool;
    struct buffer scratch;
    struct map prepared; /* XA transactions that await their outcome, and touch no captured table */
    struct batch *batch; /* held only while one event is handled */

    /* The transaction in progress, which starts at the source's bookmark. */
    enum stage stage;
    struct announcement announcement;
    uint64_t events;
    bool may_be_undone;
};

static struct batch *batch_in_hand(struct tail *tail)
{
    if (!tail->batch)
        tail->batch = queue_take(tail->source->queue);
    return tail->batch;
}

/* The next read may block, so whatever is ready has to be within the pipeline's reach. */
static void hand_over(struct tail *tail)
{
    if (tail->batch)
        queue_offer(tail->source->queue, tail->batch);
    tail->batch = NULL;
}

static struct origin origin_of(const struct tail *tail, const struct event *event)
{
    const struct announcement *announced = &tail->announcement;
    return (struct origin){
        .file = tail->stream.framing.next.file,
        .offset = event->offset,
        .gtid = announced->gtid[0] ? announced->gtid : NULL,
        .time_ms = announced->commit_ms ? announced->commit_ms : event->time_s * INT64_C(1000),
        .server_id = event->server_id,
    };
}

static void mark_done(struct tail *tail, uint64_t events_done, int64_t time_ms)
{
    tail->source->bookmark.events_done = events_done;
    source_save_bookmark(tail->source, tail->batch);
    tail->batch->source_time_ms = time_ms;
}

static bool deliver_spooled(struct tail *tail, struct error *err)
{
    for (struct spooled item; spool_has_next(&tail->spool);) {
        if (!spool_next(&tail->spool, &item, err))
            return false;
        struct origin origin = origin_of(tail, &item.event);
        if (!changes_add(tail->source, item.mapping, &item.event, &origin, &tail->scratch,
                         batch_in_hand(tail), err))
            return error_wrap(err, "in the rows at offset %llu",
                              (unsigned long long)item.event.offset);
        mark_done(tail, item.ordinal, origin.time_ms);
        if (batch_is_full(tail->batch)) {
            hand_over(tail);
            if (!cancel_check(tail->source->cancel, err))
                return false;
        }
    }
    spool_clear(&tail->spool);
    return true;
}

/* Drops whatever is still spooled. */
static void end_transaction(struct tail *tail)
{
    spool_clear(&tail->spool);
    mappings_end_transaction(&tail->mappings);
    tail->stage = BETWEEN;
    tail->events = 0;
    tail->announcement.gtid[0] = '\0';
    tail->announcement.commit_ms = 0;
}

static bool commit(struct tail *tail, const struct event *event, struct error *err)
{
    if (!deliver_spooled(tail, err))
        return false;
    batch_in_hand(tail)->source_time_ms = origin_of(tail, event).time_ms;
    end_transaction(tail);
    return true;
}

static bool roll_back(struct tail *tail, struct error *err)
{
    if (tail->source->bookmark.events_done)
        return error_set(err, ERROR_FATAL,
                         "a large transaction was rolled back after part of it had been delivered. "
                         "Have every session use binlog_format ROW, and start again with a new "
                         "state directory");
    end_transaction(tail);
    return true;
}

static void begin(struct tail *tail, bool is_xa)
{
    /* These servers log a transaction that made a temporary table, even if it rolls back. */
    const struct framing *writer = &tail->stream.framing;
    tail->may_be_undone = is_xa || writer->mariadb || writer->version < 80000;
    tail->stage = OPEN;
}

static bool on_gtid(struct tail *tail, const struct event *event, struct error *err)
{
    if (tail->stage == OPEN)
        return event_damaged("a transaction starts before the last has ended", err);
    if (!announcement_read(&tail->announcement, event, err))
        return false;
    tail->stage = ANNOUNCED;
    if (tail->announcement.opens)
        begin(tail, tail->announcement.is_xa);
    return true;
}

/* Counts the event, and says whether an earlier run has delivered it. */
static bool count_event(struct tail *tail)
{
    return ++tail->events <= tail->source->bookmark.events_done;
}

static bool on_rows(struct tail *tail, const struct event *event, struct error *err)
{
    if (tail->stage != OPEN)
        return event_damaged("a rows event lies outside any transaction", err);
    const struct mapping *mapping = mappings_find(&tail->mappings, event, err);
    if (!mapping)
        return false;
    if (count_event(tail) || !mapping->tracked)
        return true;
    const struct position *since = &mapping->tracked->since;
    if (since->file[0] && position_compare(&tail->source->bookmark.transaction, since) < 0)
        return true;
    if (spool_is_full(&tail->spool) && !tail->may_be_undone && !deliver_spooled(tail, err))
        return false;
    return spool_add(&tail->spool, &(struct spooled){*event, mapping, tail->events}, err);
}

static bool apply_ddl(struct tail *tail, const struct logged_sql *sql, const struct event *event,
                      struct error *err)
{
    if (!deliver_spooled(tail, err))
        return false;
    hand_over(tail);
    tail->batch = source_fresh_batch(tail->source);
    struct origin origin = origin_of(tail, event);
    mappings_clear(&tail->mappings);
    schema_apply(tail->source, sql, &origin, tail->batch);
    mark_done(tail, tail->events, origin.time_ms);
    bool ok = history_define(tail->history, &tail->stream.framing.next, tail->batch, err);
    history_rest(tail->history);
    return ok;
}

static bool on_change_statement(struct tail *tail, const struct logged_sql *sql,
                                const struct event *event, struct error *err)
{
    bool concerns;
    if (sql->statement.opens_transaction)
        begin(tail, false);
    return count_event(tail) || (schema_judge(tail->source, &sql->statement, &concerns, err) &&
                                 (!concerns || apply_ddl(tail, sql, event, err)));
}

static bool refuse_xa(const char *what, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "%s. tailrace cannot follow two-phase XA transactions on captured tables; "
                     "start again with a new state directory while none is in use",
                     what);
}

static bool on_xa_prepare(struct tail *tail, const struct event *event, struct error *err)
{
    struct buffer id = {0};
    bool one_phase, ok = xa_prepare_read(event, &one_phase, &id, err);
    if (ok && !one_phase && !spool_is_empty(&tail->spool))
        ok = refuse_xa("an XA transaction is prepared", err);
    else if (ok && !one_phase && tail->prepared.count < MAX_PREPARED_XA)
        map_put(&tail->prepared, buffer_text(&id), tail);
    buffer_free(&id);
    return ok && commit(tail, event, err);
}

static bool on_statement(struct tail *tail, const struct logged_sql *sql, const struct event *event,
                         struct error *err)
{
    const struct statement *statement = &sql->statement;
    switch (statement->kind) {
    case STATEMENT_BEGIN:
    case STATEMENT_XA_START:
        begin(tail, statement->kind == STATEMENT_XA_START);
        return true;
    case STATEMENT_COMMIT:
        return commit(tail, event, err);
    case STATEMENT_ROLLBACK:
        return roll_back(tail, err);
    case STATEMENT_SAVEPOINT:
        tail->may_be_undone = true;
        spool_set_savepoint(&tail->spool, statement->name);
        return true;
    case STATEMENT_ROLLBACK_TO:
        return spool_roll_back_to(&tail->spool, statement->name, err);
    case STATEMENT_XA_COMMIT:
        return map_remove(&tail->prepared, statement->name) ||
               refuse_xa("an XA transaction commits that was prepared before this run began", err);
    case STATEMENT_XA_ROLLBACK:
        map_remove(&tail->prepared, statement->name);
        return true;
    case STATEMENT_DML:
    case STATEMENT_DDL:
        return on_change_statement(tail, sql, event, err);
    case STATEMENT_OTHER:
        break;
    }
    return true;
}

static bool on_query(struct tail *tail, const struct event *event, struct error *err)
{
    struct logged_sql sql;
    if (!logged_sql_read(&sql, tail->source, event, &tail->stream.framing, err))
        return false;
    bool ok = on_statement(tail, &sql, event, err);
    statement_free(&sql.statement);
    return ok && (tail->stage == OPEN || commit(tail, event, err));
}

static bool on_unreadable(const struct event *event, struct error *err)
{
    const char *cause = "tailrace does not know what it means";
    if (event->type == EVENT_INCIDENT)
        cause = "the server reports that changes are missing from the binlog";
    else if (event->type == EVENT_COMPRESSED_TRANSACTION)
        cause = "it is compressed; turn binlog_transaction_compression off";
    else if (event->type >= EVENT_MARIADB_COMPRESSED_FIRST &&
             event->type <= EVENT_MARIADB_COMPRESSED_LAST)
        cause = "it is compressed; turn log_bin_compress off";
    else if (event->ignorable)
        return true;
    return error_set(err, ERROR_FATAL,
                     "cannot go past an event of type %d: %s. Then start again with a new state "
                     "directory",
                     event->type, cause);
}

static bool on_event(struct tail *tail, const struct event *event, struct error *err)
{
    switch (event->type) {
    case EVENT_GTID:
    case EVENT_ANONYMOUS_GTID:
    case EVENT_MARIADB_GTID:
        return on_gtid(tail, event, err);
    case EVENT_QUERY:
    case EVENT_EXECUTE_LOAD:
        return on_query(tail, event, err);
    case EVENT_TABLE_MAP:
        return mappings_learn(&tail->mappings, tail->source, event, err);
    case EVENT_XID:
        return commit(tail, event, err);
    case EVENT_XA_PREPARE:
        return on_xa_prepare(tail, event, err);
    case EVENT_HEARTBEAT:
        batch_in_hand(tail)->source_time_ms = LAG_CAUGHT_UP;
        return true;
    case EVENT_FORMAT: /* a new file: a transaction left open was cut off by a crash */
        return tail->stage == BETWEEN || roll_back(tail, err);
    case EVENT_ROTATE:
    case EVENT_STOP:
    case EVENT_PREVIOUS_GTIDS:
    case EVENT_ROWS_QUERY:
    case EVENT_IGNORABLE:
    case EVENT_TRANSACTION_CONTEXT:
    case EVENT_VIEW_CHANGE:
    case EVENT_MARIADB_ANNOTATE_ROWS:
    case EVENT_MARIADB_CHECKPOINT:
    case EVENT_MARIADB_GTID_LIST:
    case EVENT_MARIADB_START_ENCRYPTION:
    case EVENT_INTVAR: /* this and the rest only go with a statement, which is judged itself */
    case EVENT_RAND:
    case EVENT_USER_VAR:
    case EVENT_BEGIN_LOAD:
    case EVENT_APPEND_BLOCK:
    case EVENT_DELETE_FILE:
        return true;
    default:
        return rows_operation(event->type) ? on_rows(tail, event, err) : on_unreadable(event, err);
    }
}

static bool step(struct tail *tail, struct error *err)
{
    struct source *source = tail->source;
    struct event event;
    if (!stream_next(&tail->stream, &event, err))
        return false;
    bool ok = on_event(tail, &event, err) || stream_blame(&tail->stream, event.offset, err);
    if (ok && tail->stage == BETWEEN &&
        position_compare(&tail->stream.framing.next, &source->bookmark.transaction) != 0) {
        source->bookmark = (struct bookmark){.transaction = tail->stream.framing.next,
                                             .file_time_s = tail->stream.framing.file_time_s};
        source_save_bookmark(source, batch_in_hand(tail));
        /* The socket may hold a long backlog, which shutting it down does not discard. */
        ok = cancel_check(source->cancel, err);
    }
    hand_over(tail);
    return ok;
}

static bool has_reached(const struct source *source, const struct position *until)
{
    return until && position_compare(&source->bookmark.transaction, until) >= 0;
}

bool tail_run(struct source *source, struct history *history, const struct tail_settings *settings,
              const struct position *until, struct error *err)
{
    if (has_reached(source, until))
        return true;
    struct tail *tail = memory_zeroed(1, sizeof *tail);
    tail->source = source;
    tail->history = history;
    spool_init(&tail->spool, settings->spool_directory);
    bool ok =
        stream_open(&tail->stream, source, &source->bookmark.transaction, settings->reader_id, err);
    while (ok && !(tail->stage == BETWEEN && has_reached(source, until)))
        ok = step(tail, err);
    stream_close(&tail->stream);
    mappings_clear(&tail->mappings);
    spool_free(&tail->spool);
    buffer_free(&tail->scratch);
    map_free(&tail->prepared, NULL);
    free(tail);
    return ok;
}
