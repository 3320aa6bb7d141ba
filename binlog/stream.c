#include "binlog/stream.h"

#include <inttypes.h>
#include <sys/random.h>

#include "binlog/decode/rows.h"
#include "common/base/clock.h"

enum { MARIADB_SAME_SERVER_ID = 4052 };

/* Declares that this reader knows checksums and MariaDB's GTIDs, and wants two heartbeats a
 * second. MySQL has renamed the variables, so both spellings are set. */
static const char dump_settings[] =
    "SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32',"
    " @master_heartbeat_period = 500000000, @source_heartbeat_period = 500000000,"
    " @mariadb_slave_capability = 4";

/* The id is from the upper half of the range, which people seldom give to real replicas. */
static uint32_t random_reader_id(void)
{
    uint32_t id;
    if (getrandom(&id, sizeof id, 0) != sizeof id)
        id = (uint32_t)clock_steady_us();
    return id | UINT32_C(1) << 31;
}

/* From 11.4 on, MariaDB's events within a transaction do not say where they end. Their offsets can
 * only be counted, so the annotations that lie between them have to be sent too. */
static uint16_t dump_flags(const struct server *server)
{
    enum { SEND_ANNOTATIONS = 2, OMITS_OFFSETS_SINCE = 110400 };
    return server->mariadb && server->version >= OMITS_OFFSETS_SINCE ? SEND_ANNOTATIONS : 0;
}

static bool skip_to(struct stream *stream, const struct position *start, struct error *err)
{
    for (struct event event; !stream_has_reached(stream, start);)
        if (!stream_next(stream, &event, err))
            return false;
    return stream->framing.next.offset == start->offset ||
           error_set(err, ERROR_FATAL, "no event starts at %s", position_text(start).text);
}

bool stream_open(struct stream *stream, const struct source *source, const struct position *start,
                 uint32_t reader_id, struct error *err)
{
    struct position asked = *start;
    if (asked.offset > UINT32_MAX) /* a dump request has only 32 bits for the offset */
        asked.offset = FIRST_EVENT_OFFSET;
    *stream = (struct stream){.connection = source_connect_for_dump(source, err),
                              .framing.next = asked,
                              .reader_id = reader_id ? reader_id : random_reader_id()};
    if (stream->connection && connection_run(stream->connection, err, "%s", dump_settings) &&
        (client_dump_open(stream->connection->mysql, &asked, stream->reader_id,
                          dump_flags(&source->server)) ||
         connection_fail(stream->connection, err)) &&
        skip_to(stream, start, err))
        return true;
    stream_close(stream);
    return false;
}

void stream_close(struct stream *stream)
{
    connection_close(stream->connection);
    stream->connection = NULL;
    stream->large_packet.left = 0;
    unwrapper_free(&stream->unwrapper);
}

bool stream_has_reached(const struct stream *stream, const struct position *position)
{
    return !unwrap_has_more(&stream->unwrapper) &&
           position_compare(&stream->framing.next, position) >= 0;
}

struct position stream_place(const struct stream *stream, const struct event *event)
{
    struct position place = stream->framing.next;
    place.offset = event->offset;
    return place;
}

bool stream_blame(const struct stream *stream, uint64_t offset, struct error *err)
{
    return event_blame(stream->framing.next.file, offset, err);
}

static bool explain_end(struct stream *stream, struct error *err)
{
    struct connection *connection = stream->connection;
    connection_fail(connection, err);
    if (connection->error_number == MARIADB_SAME_SERVER_ID ||
        (connection->error_number == SERVER_BINLOG_UNREADABLE &&
         strstr(err->message, "same server_uuid/server_id")))
        return error_set(err, ERROR_FATAL,
                         "another reader has taken the server id %" PRIu32 ". Give each its own "
                         "source.serverId, or leave it out to get a random one",
                         stream->reader_id);
    /* A file can be purged under a reader, and the next start says what to do about that. */
    if (connection->error_number == SERVER_BINLOG_UNREADABLE &&
        (strstr(err->message, "could not find next log") ||
         strstr(err->message, "Could not find first log") ||
         strstr(err->message, "Could not open log")))
        err->kind = ERROR_TRANSIENT;
    connection_needs(connection, "REPLICATION SLAVE", "*.*", err);
    return stream_blame(stream, stream->framing.next.offset, err);
}

bool stream_discard_large(struct stream *stream)
{
    if (!stream->large_packet.left || unwrap_has_more(&stream->unwrapper))
        return false;
    client_discard(stream->large_packet.next, stream->large_packet.left);
    stream->large_packet.left = 0;
    return true;
}

bool stream_next(struct stream *stream, struct event *event, struct error *err)
{
    const uint8_t *bytes;
    size_t length;
    if (unwrap_has_more(&stream->unwrapper))
        return unwrap_next(&stream->unwrapper, event, err) ||
               stream_blame(stream, event->offset, err);
    stream_discard_large(stream);
    if (client_next(stream->connection->mysql, &bytes, &length) != PACKET_DATA)
        return explain_end(stream, err);
    if (length >= LARGE_ROW_BYTES)
        stream->large_packet = cursor_over(bytes, length);
    return (framing_read(&stream->framing, bytes, length, event, err) &&
            unwrap(&stream->unwrapper, event, err)) ||
           stream_blame(stream, event->offset, err);
}

/* A file's time is that of its first event, or 0 if the stream has not got that far. */
static bool is_other_file(const struct resume_offset *resume_offset, const struct stream *stream)
{
    uint32_t time_s = stream->framing.file_time_s;
    return time_s && resume_offset->file_time_s && resume_offset->file_time_s != time_s;
}

static bool probe(const struct source *source, struct resume_offset *resume_offset, bool *is_reset,
                  struct error *err)
{
    const struct position *start = &resume_offset->transaction;
    struct position end;
    struct stream stream;
    if (!server_binlog_end(&source->server, source->control, &end, err))
        return false;
    struct event event = {0};
    bool ok = stream_open(&stream, source, start, 0, err);
    while (ok && !stream.framing.file_time_s)
        ok = stream_next(&stream, &event, err);
    if ((*is_reset = is_other_file(resume_offset, &stream)))
        ok = error_set(err, ERROR_FATAL,
                       "the server's %s is not the file of that name that this job was reading, so "
                       "its binlog has been reset",
                       start->file);
    if (ok)
        resume_offset->file_time_s = stream.framing.file_time_s;
    while (ok && !event.in_file && position_compare(start, &end) < 0)
        ok = stream_next(&stream, &event, err);
    stream_close(&stream);
    if (ok && (event.is_nested || event.type == EVENT_TABLE_MAP ||
               event.type == EVENT_MARIADB_ANNOTATE_ROWS || event.type == EVENT_ROWS_QUERY ||
               rows_operation(event.type)))
        return error_set(err, ERROR_FATAL, "%s is in the middle of a transaction",
                         position_text(start).text);
    return ok;
}

bool stream_probe(const struct source *source, struct resume_offset *resume_offset,
                  struct error *err)
{
    return probe(source, resume_offset, &(bool){false}, err);
}

bool stream_probe_saved(const struct source *source, struct resume_offset *resume_offset,
                        bool *is_gone, struct error *err)
{
    *is_gone = false;
    if (server_check_position(source->control, &resume_offset->transaction, err))
        return probe(source, resume_offset, is_gone, err);
    /* The position is known to be gone only if the server did list its files. */
    *is_gone = err->kind == ERROR_FATAL && !source->control->error_number;
    return false;
}
