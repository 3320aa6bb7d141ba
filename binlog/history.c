#include "binlog/history.h"

#include "binlog/logged_sql.h"
#include "binlog/stream.h"

/* The latest DDL on one table or database. */
struct latest_ddl {
    struct position touched, reshaped;
};

struct history {
    struct source *source;
    struct stream stream;
    struct position from, to; /* the stretch that has been searched */
    struct map tables;        /* latest_ddl by id; the table name "" stands for a whole database */
    struct map databases;     /* latest_ddl by name */
};

struct history *history_new(struct source *source)
{
    struct history *history = memory_zeroed(1, sizeof *history);
    history->source = source;
    return history;
}

void history_disconnect(struct history *history)
{
    stream_close(&history->stream);
}

static void forget(struct history *history)
{
    history_disconnect(history);
    map_free(&history->tables, free);
    map_free(&history->databases, free);
}

void history_free(struct history *history)
{
    forget(history);
    free(history);
}

static void note(struct map *by_name, const char *key, enum trace trace, const struct position *at)
{
    struct latest_ddl *latest = map_get(by_name, key);
    if (!latest)
        map_put(by_name, key, latest = memory_zeroed(1, sizeof *latest));
    latest->touched = *at;
    if (trace == TRACE_RESHAPED)
        latest->reshaped = *at;
}

static void note_table(struct history *history, const struct table_name *table, enum trace trace,
                       const struct position *at)
{
    char *id = table_id(table->db, table->name ? table->name : "");
    note(&history->tables, id, trace, at);
    free(id);
}

static enum trace trace_of(const struct effect *effect)
{
    switch (effect->kind) {
    case EFFECT_WRITE:
    case EFFECT_CREATE_RELAY:
    case EFFECT_DROP_RELAY:
        return TRACE_NONE;
    case EFFECT_TRUNCATE:
    case EFFECT_DELETE_ALL:
    case EFFECT_REBUILD:
    case EFFECT_DRAIN:
    case EFFECT_FILL:
    case EFFECT_REFILL:
    case EFFECT_SALVAGE:
        return TRACE_TOUCHED;
    case EFFECT_RENAME:
        return TRACE_RESHAPED;
    default: /* if IF NOT EXISTS did create the table, the earlier DROP has been noted */
        return effect->conditional ? TRACE_TOUCHED : TRACE_RESHAPED;
    }
}

static void note_effect(struct history *history, const struct effect *effect,
                        const struct position *at)
{
    enum trace trace = trace_of(effect);
    if (!effect->table.name)
        note(&history->databases, effect->table.db, trace, at);
    if (trace && (effect->table.name || effect->kind == EFFECT_DROP_DATABASE))
        note_table(history, &effect->table, trace, at);
    if (effect->kind == EFFECT_RENAME)
        note_table(history, &effect->other, trace, at);
}

static bool note_event(struct history *history, const struct event *event, struct error *err)
{
    struct logged_sql sql;
    if (event->type != EVENT_QUERY)
        return true;
    if (!logged_sql_read(&sql, history->source, event, &history->stream.framing, err))
        return false;
    struct position at = stream_place(&history->stream, event);
    for (size_t i = 0; i < sql.statement.effect_count; i++)
        note_effect(history, &sql.statement.effects[i], &at);
    logged_sql_free(&sql);
    return true;
}

static bool read_on(struct history *history, const struct position *until, struct error *err)
{
    struct stream *stream = &history->stream;
    if (position_compare(&history->to, until) >= 0)
        return true;
    if (!stream->connection && !stream_open(stream, history->source, &history->to, 0, err))
        return false;
    for (struct event event; !stream_has_reached(stream, until);) {
        if (!stream_next(stream, &event, err))
            return false;
        if (!note_event(history, &event, err))
            return stream_blame(stream, event.offset, err);
    }
    history->to = stream->framing.next;
    return true;
}

bool history_search_between(struct history *history, const struct position *since,
                            const struct position *until, struct error *err)
{
    forget(history);
    history->from = history->to = *since;
    return read_on(history, until, err);
}

bool history_search(struct history *history, const struct position *since, struct error *err)
{
    struct source *source = history->source;
    struct position end;
    if (source->lacks_binlog)
        return true;
    if (!source_revive(source, err) ||
        !server_binlog_end(&source->server, source->control, &end, err))
        return false;
    bool goes_on =
        position_compare(since, &history->from) >= 0 && position_compare(since, &history->to) <= 0;
    return goes_on ? read_on(history, &end, err)
                   : history_search_between(history, since, &end, err);
}

static enum trace trace_since(const struct latest_ddl *latest, const struct position *since)
{
    if (!latest || position_compare(&latest->touched, since) < 0)
        return TRACE_NONE;
    return position_compare(&latest->reshaped, since) < 0 ? TRACE_TOUCHED : TRACE_RESHAPED;
}

enum trace history_trace(const struct history *history, const char *db, const char *name,
                         const struct position *since)
{
    if (!name)
        return trace_since(map_get(&history->databases, db), since);
    enum trace own = trace_since(find_by_name(&history->tables, db, name), since);
    enum trace all = trace_since(find_by_name(&history->tables, db, ""), since);
    return own > all ? own : all;
}

bool history_touched(struct history *history, const char *db, const char *name,
                     const struct position *since, bool *touched, struct error *err)
{
    if (!history_search(history, since, err))
        return false;
    *touched = history_trace(history, db, name, since) != TRACE_NONE;
    return true;
}
