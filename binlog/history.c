#include "binlog/history.h"

#include "binlog/logged_sql.h"
#include "binlog/stream.h"
#include "cdc/mysql/catalog.h"

/* The latest DDL on one table or database. */
struct mark {
    struct position touched, reshaped;
};

struct history {
    struct source *source;
    struct stream stream;
    struct position from, to; /* the stretch that has been searched */
    struct map marks;         /* by table id; a database has the table name "" */
};

struct history *history_new(struct source *source)
{
    struct history *history = memory_zeroed(1, sizeof *history);
    history->source = source;
    return history;
}

void history_rest(struct history *history)
{
    stream_close(&history->stream);
}

void history_free(struct history *history)
{
    history_rest(history);
    map_free(&history->marks, free);
    free(history);
}

static void note_effect(struct history *history, const struct effect *effect,
                        const struct position *at)
{
    if (effect->name && !selection_has(&history->source->selection, effect->db, effect->name))
        return;
    char *id = table_id(effect->db, effect->name ? effect->name : "");
    struct mark *mark = map_get(&history->marks, id);
    if (!mark)
        map_put(&history->marks, id, mark = memory_zeroed(1, sizeof *mark));
    free(id);
    mark->touched = *at;
    /* If the last really made a table, the drop or rename before it has been noted. */
    if (effect->kind != EFFECT_TRUNCATE && effect->kind != EFFECT_REBUILD &&
        effect->kind != EFFECT_CREATE_IF_MISSING)
        mark->reshaped = *at;
}

static bool note_event(struct history *history, const struct event *event, struct error *err)
{
    struct logged_sql sql;
    if (event->type == EVENT_MARIADB_COMPRESSED_FIRST)
        return error_set(err, ERROR_FATAL,
                         "a statement is compressed, which tailrace cannot read. Turn "
                         "log_bin_compress off");
    if (event->type != EVENT_QUERY)
        return true;
    if (!logged_sql_read(&sql, history->source, event, &history->stream.framing, err))
        return false;
    for (size_t i = 0; sql.statement.kind == STATEMENT_DDL && i < sql.statement.effect_count; i++) {
        struct position at = history->stream.framing.next;
        at.offset = event->offset;
        note_effect(history, &sql.statement.effects[i], &at);
    }
    statement_free(&sql.statement);
    return true;
}

/* Makes sure that the marks cover `since` to the present end of the binlog. */
static bool search(struct history *history, const struct position *since, struct error *err)
{
    struct source *source = history->source;
    struct stream *stream = &history->stream;
    if (position_compare(since, &history->from) < 0 || position_compare(since, &history->to) > 0) {
        history_rest(history);
        map_free(&history->marks, free);
        history->from = history->to = *since;
    }
    struct position end;
    if (!source_revive(source, err) ||
        !server_binlog_end(&source->server, source->control, &end, err))
        return false;
    if (position_compare(&history->to, &end) >= 0)
        return true;
    if (!stream->connection && !stream_open(stream, source, &history->to, 0, err))
        return false;
    for (struct event event; position_compare(&stream->framing.next, &end) < 0;) {
        if (!stream_next(stream, &event, err))
            return false;
        if (!note_event(history, &event, err))
            return stream_blame(stream, event.offset, err);
    }
    history->to = stream->framing.next;
    return true;
}

static bool marked_since(const struct history *history, const char *db, const char *name,
                         const struct position *since, bool only_reshaping)
{
    const struct mark *marks[] = {find_by_name(&history->marks, db, name),
                                  find_by_name(&history->marks, db, "")};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (marks[i] &&
            position_compare(only_reshaping ? &marks[i]->reshaped : &marks[i]->touched, since) >= 0)
            return true;
    return false;
}

bool history_touched(struct history *history, const char *db, const char *name,
                     const struct position *since, bool *touched, struct error *err)
{
    if (!search(history, since, err))
        return false;
    *touched = marked_since(history, db, name, since, false);
    return true;
}

bool history_define(struct history *history, const struct position *at, struct batch *batch,
                    struct error *err)
{
    struct source *source = history->source;
    struct tracked **wanted = memory_zeroed(source->roster.tables.count, sizeof(struct tracked *));
    size_t count = 0;
    MAP_EACH(entry, &source->roster.tables)
        if (!((struct tracked *)entry->value)->definition)
            wanted[count++] = entry->value;

    /* The catalog first: whatever DDL it shows is in the binlog by the time that is searched. */
    struct map current = {0};
    bool ok = !count ||
              (source_revive(source, err) && catalog_define(source, wanted, count, &current, err) &&
               (!current.count || search(history, at, err)));
    for (size_t i = 0; ok && i < count; i++)
        if (map_get(&current, wanted[i]->id) &&
            !marked_since(history, wanted[i]->db, wanted[i]->name, at, true))
            tracked_define(wanted[i], map_remove(&current, wanted[i]->id), batch);
    map_free(&current, table_release);
    free(wanted);
    return ok;
}
