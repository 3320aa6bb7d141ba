#include "binlog/tail.h"

#include "binlog/xa.h"
#include "common/base/clock.h"

struct tail {
    struct source *source;
    struct stream stream;
    struct transaction transaction;
    struct prepared_set prepared;
    unsigned events;
};

static bool on_statement(struct tail *tail, const struct logged_sql *sql, const struct event *event,
                         struct error *err)
{
    struct transaction *transaction = &tail->transaction;
    const struct statement *statement = &sql->statement;
    switch (statement->kind) {
    case STATEMENT_BEGIN:
    case STATEMENT_XA_START:
        transaction->begin = event->offset;
        transaction->thread = sql->query.thread;
        transaction_begin(transaction, statement->kind == STATEMENT_XA_START);
        return true;
    case STATEMENT_COMMIT:
        return transaction_commit(transaction, event, err);
    case STATEMENT_ROLLBACK:
        return transaction_roll_back(transaction, event, err);
    case STATEMENT_XA_COMMIT:
        return xa_commit(transaction, &tail->prepared, statement->name, event, err);
    case STATEMENT_XA_ROLLBACK:
        prepared_free(prepared_take(&tail->prepared, statement->name));
        return true;
    default:
        return transaction_add_statement(transaction, sql, event, err);
    }
}

static bool on_query(struct tail *tail, const struct event *event, struct error *err)
{
    struct logged_sql sql;
    if (!logged_sql_read(&sql, tail->source, event, &tail->stream.framing, err))
        return false;
    bool ok = on_statement(tail, &sql, event, err);
    logged_sql_free(&sql);
    return ok &&
           (tail->transaction.stage == OPEN || transaction_commit(&tail->transaction, event, err));
}

static bool on_unreadable(struct tail *tail, const struct event *event, struct error *err)
{
    struct transaction *transaction = &tail->transaction;
    if (event->type == EVENT_INCIDENT)
        error_set(
            err, ERROR_FATAL,
            "the server has logged an incident: changes are missing from the binlog here. Its "
            "error log says why");
    else if (event->type == EVENT_MARIADB_PARTIAL_ROWS)
        error_set(
            err, ERROR_FATAL,
            "the server has split a rows event into Partial_rows events, which tailrace cannot "
            "join. Keep binlog_row_event_fragment_threshold above the size of the largest "
            "change to one row");
    else if (!event->ignorable)
        error_set(err, ERROR_FATAL,
                  "there is an event of type %d, which tailrace does not know and the server says "
                  "cannot be ignored. A newer tailrace may know it",
                  event->type);
    else
        return true;
    return transaction_skip_gap(transaction, event, err) &&
           (transaction->stage == OPEN || transaction_commit(transaction, event, err));
}

/* Reads the list of earlier GTIDs that begins each file. It makes the job's set known again after
 * transactions without GTIDs. */
static bool on_gtid_list(struct source *source, const struct event *event, struct error *err)
{
    if (!source->server.has_gtids || !event->in_file || source->deferral == DEFERRAL_CATCHING_UP)
        return true;
    struct gtids listed = {0};
    bool ok = gtid_list_read(&listed, event, err);
    if (ok && source->gtids.is_known)
        gtids_merge(&source->gtids, &listed);
    else if ((ok = ok && source_revive(source, err) &&
                   server_add_unlogged_gtids(&source->server, source->control, &listed, err)))
        gtids_copy(&source->gtids, &listed);
    gtids_free(&listed);
    return ok;
}

static bool on_event(struct tail *tail, const struct event *event, struct error *err)
{
    struct transaction *transaction = &tail->transaction;
    if (event->type == EVENT_TABLE_MAP || rows_operation(event->type))
        return transaction_add_rows(transaction, event, err);
    if (event_is_gtid(event))
        return transaction_add_gtid(transaction, event, err);
    if (event_lists_gtids(event))
        return on_gtid_list(tail->source, event, err);
    switch (event->type) {
    case EVENT_QUERY:
    case EVENT_EXECUTE_LOAD:
        return on_query(tail, event, err);
    case EVENT_XID:
        transaction->xid =
            cursor_uint(&(struct cursor){event->body.next, event->body.left, false}, 8);
        return transaction_commit(transaction, event, err);
    case EVENT_XA_PREPARE:
        return xa_prepare(transaction, &tail->prepared, event, err);
    case EVENT_HEARTBEAT:
    case EVENT_HEARTBEAT_V2:
        transaction_batch(transaction)->source_time_ms = LAG_CAUGHT_UP;
        return true;
    case EVENT_FORMAT: /* a new file: a transaction left open was cut off by a crash */
        if (event->in_file)
            tail->source->gtids.open[0] = '\0';
        return transaction->stage == BETWEEN || transaction_roll_back(transaction, event, err);
    case EVENT_ROTATE:
    case EVENT_STOP:
    case EVENT_ROWS_QUERY:
    case EVENT_IGNORABLE:
    case EVENT_TRANSACTION_CONTEXT:
    case EVENT_VIEW_CHANGE:
    case EVENT_MARIADB_ANNOTATE_ROWS:
    case EVENT_MARIADB_CHECKPOINT:
    case EVENT_MARIADB_START_ENCRYPTION:
    case EVENT_INTVAR: /* these only accompany a statement, which is checked itself */
    case EVENT_RAND:
    case EVENT_USER_VAR:
    case EVENT_BEGIN_LOAD:
    case EVENT_APPEND_BLOCK:
    case EVENT_DELETE_FILE:
        return true;
    default:
        return on_unreadable(tail, event, err);
    }
}

static bool is_between_transactions(const struct tail *tail)
{
    return tail->transaction.stage == BETWEEN && !unwrap_has_more(&tail->stream.unwrapper);
}

/* Calls source_watch now and then, since reading the clock at every event would cost too much. */
static bool watch_server(struct tail *tail, const struct event *event, struct error *err)
{
    enum { EVENTS_BETWEEN_LOOKS = 64 };
    if (++tail->events % EVENTS_BETWEEN_LOOKS && event->type != EVENT_HEARTBEAT &&
        event->type != EVENT_HEARTBEAT_V2)
        return true;
    /* The pipeline must not wait while the server is asked. */
    transaction_offer_batch(&tail->transaction);
    bool has_new_retention, ok = source_watch(tail->source, &has_new_retention, err);
    if (has_new_retention) {
        struct batch *batch = transaction_batch(&tail->transaction);
        batch->has_retention = true;
        batch->retention = tail->source->retention;
    }
    return ok;
}

static bool step(struct tail *tail, struct error *err)
{
    struct source *source = tail->source;
    const struct framing *framing = &tail->stream.framing;
    struct event event;
    if (!stream_next(&tail->stream, &event, err))
        return false;
    bool ok = on_event(tail, &event, err) || stream_blame(&tail->stream, event.offset, err);
    /* Taking a batch waits for the budget, which a further large event has to as well. */
    if (ok && stream_discard_large(&tail->stream))
        transaction_batch(&tail->transaction);
    if (ok && is_between_transactions(tail) &&
        position_compare(&framing->next, &source->resume_offset.transaction) != 0) {
        transaction_advance_offset(&tail->transaction);
        /* The socket may hold a long backlog, which shutting it down does not discard. */
        ok = cancel_check(source->cancel, err);
    }
    ok = ok && watch_server(tail, &event, err);
    transaction_offer_batch(&tail->transaction);
    return ok;
}

static bool has_reached(const struct source *source, const struct tail_limit *limit)
{
    const struct resume_offset *until = limit->until;
    if (until && position_compare(&source->resume_offset.transaction, &until->transaction) >=
                     (until->events_done > 0))
        return true;
    return (limit->flag && *limit->flag) || (limit->is_due && limit->is_due(limit->context)) ||
           (limit->deadline_ms && clock_steady_ms() >= limit->deadline_ms);
}

bool tail_run(struct source *source, struct history *history, const struct tail_settings *settings,
              const struct tail_limit *limit, struct error *err)
{
    if (has_reached(source, limit))
        return true;
    struct tail *tail = memory_zeroed(1, sizeof *tail);
    tail->source = source;
    transaction_init(&tail->transaction, source, history, &tail->stream, limit->until,
                     settings->spool_directory);
    /* The last tail may have stopped inside a transaction, which is now read from its start. */
    bool ok = cascades_undo(&tail->transaction.cascades, err) &&
              stream_open(&tail->stream, source, &source->resume_offset.transaction,
                          settings->reader_id, err);
    while (ok && !(is_between_transactions(tail) && has_reached(source, limit)))
        ok = step(tail, err);
    stream_close(&tail->stream);
    transaction_free(&tail->transaction);
    prepared_set_free(&tail->prepared);
    free(tail);
    return ok;
}
