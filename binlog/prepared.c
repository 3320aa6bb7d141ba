#include "binlog/prepared.h"

#include <assert.h>

#include "binlog/logged_sql.h"
#include "binlog/stream.h"
#include "common/base/log.h"

/* Past either limit, a transaction is simply read again at its commit. */
enum { MAX_HELD_BYTES = 4 << 20, MAX_KNOWN = 10000 };

void prepared_free(void *released)
{
    struct prepared *prepared = released;
    if (prepared)
        buffer_free(&prepared->events);
    free(prepared);
}

struct prepared *prepared_take(struct prepared_set *set, const char *id)
{
    struct prepared *prepared = map_remove(&set->by_id, id);
    set->held_bytes -= prepared ? prepared->events.length : 0;
    return prepared;
}

static struct prepared *remember(struct prepared_set *set, const char *id,
                                 const struct position *start)
{
    struct prepared *prepared = memory_zeroed(1, sizeof *prepared);
    prepared->start = *start;
    prepared_free(prepared_take(set, id));
    map_put(&set->by_id, id, prepared);
    return prepared;
}

void prepared_add(struct prepared_set *set, const char *id, const struct position *start,
                  struct spool *spool, uint64_t generation)
{
    prepared_free(prepared_take(set, id));
    if (set->by_id.count >= MAX_KNOWN)
        return;
    struct prepared *prepared = remember(set, id, start);
    assert(set->held_bytes <= MAX_HELD_BYTES);
    prepared->generation = generation;
    prepared->is_held = spool_export(spool, MAX_HELD_BYTES - set->held_bytes, &prepared->events);
    set->held_bytes += prepared->events.length;
}

struct search {
    struct source *source;
    const char *wanted;
    struct stream stream;
    struct position transaction;
    struct prepared_set open; /* prepared and not yet ended, in the file being read */
};

static bool note_prepare(struct search *search, const struct event *event, struct error *err)
{
    struct buffer id = {0};
    bool one_phase, ok = xa_prepare_read(event, &one_phase, &id, err);
    if (ok && !one_phase &&
        (search->open.by_id.count < MAX_KNOWN || !strcmp(buffer_text(&id), search->wanted)))
        remember(&search->open, buffer_text(&id), &search->transaction);
    buffer_free(&id);
    return ok;
}

static bool note_event(struct search *search, const struct event *event, struct error *err)
{
    if (event_is_gtid(event))
        search->transaction = stream_place(&search->stream, event);
    if (event->type == EVENT_XA_PREPARE)
        return note_prepare(search, event, err);
    struct logged_sql sql;
    if (event->type != EVENT_QUERY)
        return true;
    if (!logged_sql_read(&sql, search->source, event, &search->stream.framing, err))
        return false;
    if (sql.statement.kind == STATEMENT_XA_COMMIT || sql.statement.kind == STATEMENT_XA_ROLLBACK)
        prepared_free(prepared_take(&search->open, sql.statement.name));
    logged_sql_free(&sql);
    return true;
}

static bool search_file(struct search *search, const struct position *end, struct error *err)
{
    struct position start = *end;
    start.offset = FIRST_EVENT_OFFSET;
    bool ok = stream_open(&search->stream, search->source, &start, 0, err);
    for (struct event event; ok && !stream_has_reached(&search->stream, end);)
        ok = stream_next(&search->stream, &event, err) &&
             (note_event(search, &event, err) || stream_blame(&search->stream, event.offset, err));
    stream_close(&search->stream);
    return ok;
}

/* Keeps the wanted transaction. From the latest file, it also keeps the others that are still
 * prepared at the resume offset, whose commits will come next. One that is prepared at the end of
 * an earlier file may have ended since, and its id been used again. */
static void keep_found(struct prepared_set *set, const struct search *search, bool is_latest)
{
    MAP_EACH(entry, &search->open.by_id)
        if (!strcmp(entry->key, search->wanted) ||
            (is_latest && set->by_id.count < MAX_KNOWN && !map_get(&set->by_id, entry->key)))
            remember(set, entry->key, &((struct prepared *)entry->value)->start);
}

bool prepared_search(struct prepared_set *set, struct source *source, const char *id,
                     struct error *err)
{
    const struct position *resume_offset = &source->resume_offset.transaction;
    struct search search = {.source = source, .wanted = id};
    struct position *ends = NULL;
    size_t count = 0;
    log_info("an XA transaction commits at %s; looking for its rows in the earlier binlog",
             position_text(resume_offset).text);
    bool ok =
        source_revive(source, err) && server_binlog_files(source->control, &ends, &count, err);
    while (ok && count-- && !map_get(&set->by_id, id)) {
        bool is_latest = !strcmp(ends[count].file, resume_offset->file);
        if (!is_latest && position_compare(&ends[count], resume_offset) > 0)
            continue;
        if ((ok = search_file(&search, is_latest ? resume_offset : &ends[count], err)))
            keep_found(set, &search, is_latest);
        prepared_set_free(&search.open);
    }
    free(ends);
    return ok;
}

void prepared_set_free(struct prepared_set *set)
{
    map_free(&set->by_id, prepared_free);
    set->held_bytes = 0;
}
