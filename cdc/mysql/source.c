#include "cdc/mysql/source.h"

struct connection *source_connect(const struct source *source, unsigned read_timeout_s,
                                  struct error *err)
{
    return connection_open(source->endpoint, read_timeout_s, source->cancel, err);
}

bool source_open(struct source *source, struct error *err)
{
    source->control = source_connect(source, 0, err);
    if (!source->control || !server_inspect(&source->server, source->control, err))
        return false;
    source->selection.fold_case = source->server.fold_names;
    return true;
}

void source_close(struct source *source)
{
    connection_close(source->control);
    roster_free(&source->roster);
    map_free(&source->charsets, charset_free);
    map_free(&source->collations, collation_delete);
}

bool source_revive(struct source *source, struct error *err)
{
    if (mysql_ping(source->control->mysql) == 0)
        return true;
    struct connection *fresh = source_connect(source, 0, err);
    if (!fresh)
        return false;
    connection_close(source->control);
    source->control = fresh;
    return true;
}

bool source_captures(const struct source *source, const char *db, const char *name)
{
    return roster_has_master_of(&source->roster, db, name)
               ? selection_names(&source->selection, db, name)
               : selection_has(&source->selection, db, name);
}

void source_save_bookmark(const struct source *source, struct batch *batch)
{
    batch->bookmark = source->bookmark;
    batch->has_bookmark = true;
}

struct origin source_origin(const struct source *source, const struct position *position,
                            int64_t time_ms)
{
    return (struct origin){.file = position->file,
                           .offset = position->offset,
                           .time_ms = time_ms,
                           .server_id = source->server.id};
}

struct batch *source_fresh_batch(struct source *source)
{
    struct batch *batch = queue_take(source->queue);
    if (!batch->count)
        return batch;
    queue_push(source->queue, batch);
    return queue_take(source->queue);
}
