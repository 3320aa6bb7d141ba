#include "binlog/decode/event.h"

#include <inttypes.h>
#include <libdeflate.h>

#include "common/mysql/server.h"

enum {
    CHECKSUM_BYTES = 4,
    FLAG_THREAD_SPECIFIC = 0x04,
    FLAG_ARTIFICIAL = 0x20,
    FLAG_IGNORABLE = 0x80,
};

bool event_damaged(const char *what, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "%s. The binlog is damaged here, or this is not the start of an event; "
                     "mysqlbinlog shows which",
                     what);
}

bool event_blame(const char *file, uint64_t offset, struct error *err)
{
    if (err->kind != ERROR_FATAL || err->is_placed)
        return false;
    error_wrap(err, "at %s:%" PRIu64, file, offset);
    err->is_placed = true;
    return false;
}

static bool checksum_matches(const uint8_t *bytes, size_t length)
{
    if (length < EVENT_HEADER_BYTES + CHECKSUM_BYTES)
        return false;
    length -= CHECKSUM_BYTES;
    return libdeflate_crc32(0, bytes, length) == half_word_load(bytes + length);
}

static bool read_format(struct framing *framing, struct cursor body, struct error *err)
{
    enum { VERSION_BYTES = 50, ALGORITHM_CRC32 = 1 };
    uint64_t format = cursor_uint(&body, 2);
    const uint8_t *version = cursor_bytes(&body, VERSION_BYTES);
    cursor_uint(&body, 4); /* when the file was made */
    uint64_t header_bytes = cursor_uint(&body, 1);
    cursor_bytes(&body, body.left - 1 - CHECKSUM_BYTES); /* a header size for each event type */
    uint64_t algorithm = cursor_uint(&body, 1);
    if (body.failed || format != 4 || header_bytes != EVENT_HEADER_BYTES ||
        algorithm > ALGORITHM_CRC32)
        return event_damaged("the file's format event cannot be read", err);
    char text[VERSION_BYTES + 1] = {0};
    memcpy(text, version, VERSION_BYTES);
    framing->version = server_parse_version(text, &framing->mariadb);
    framing->checksummed = algorithm == ALGORITHM_CRC32;
    return true;
}

static bool read_rotation(struct framing *framing, struct cursor body, struct error *err)
{
    uint64_t offset = cursor_uint(&body, 8);
    framing->file_time_s = 0;
    return (!body.failed &&
            position_set(&framing->next, (const char *)body.next, body.left, offset)) ||
           event_damaged("a rotate event names no file", err);
}

/* Reads the flags of MariaDB's GTID event. The second byte of flags is missing or zero unless it is
 * needed. It would follow an XA transaction's id, but an ALTER's flags never go with one. */
static void read_mariadb_flags(struct framing *framing, struct cursor gtid)
{
    enum { NUMBER_AND_DOMAIN_BYTES = 12, COMMIT_ID_BYTES = 8 };
    enum { STANDALONE = 0x01, HAS_COMMIT_ID = 0x02, XA = 0xC0 };
    enum { ALTER_STARTS = 0x02, ALTER_ROLLS_BACK = 0x08 };
    cursor_bytes(&gtid, NUMBER_AND_DOMAIN_BYTES);
    uint64_t flags = cursor_uint(&gtid, 1);
    cursor_bytes(&gtid, flags & HAS_COMMIT_ID ? COMMIT_ID_BYTES : 0);
    framing->is_standalone = flags & STANDALONE;
    framing->is_tentative =
        !(flags & XA) && cursor_uint(&gtid, 1) & (ALTER_STARTS | ALTER_ROLLS_BACK);
}

static bool strip_checksum(const struct framing *framing, const uint8_t *bytes, size_t length,
                           struct event *event, struct error *err)
{
    /* The server's artificial rotate event can come before the format event that says whether there
     * are checksums. */
    bool optional = !event->in_file && event->type == EVENT_ROTATE;
    if (!optional && !framing->checksummed)
        return true;
    if (!checksum_matches(bytes, length))
        return optional || event_damaged("an event fails its checksum", err);
    event->body.left -= CHECKSUM_BYTES;
    return true;
}

/* Works out the event's offset. The header has only the low 32 bits of where the event ends, and
 * counting bytes is not enough either, since MariaDB sends its annotations only on request. From
 * 11.4 on, the header has 0 within a transaction, so the stream asks such a server for them. */
static bool locate(struct framing *framing, struct event *event, uint32_t end, size_t length,
                   struct error *err)
{
    uint32_t unsent = end ? end - (uint32_t)(framing->next.offset + length) : 0;
    if (unsent > INT32_MAX)
        return event_damaged("an event claims a place before the one just read", err);
    event->offset += unsent;
    framing->next.offset = event->offset + length;
    return true;
}

struct event_header event_read_header(struct cursor *in, struct event *event)
{
    enum { TYPE_AT = 4, SERVER_ID_AT = 5, SIZE_AT = 9, END_AT = 13, FLAGS_AT = 17 };
    const uint8_t *bytes = cursor_bytes(in, EVENT_HEADER_BYTES);
    if (in->failed)
        return (struct event_header){0};
    event->time_s = (uint32_t)half_word_load(bytes);
    event->type = (enum event_type)bytes[TYPE_AT];
    event->server_id = (uint32_t)half_word_load(bytes + SERVER_ID_AT);
    event->ignorable = bytes[FLAGS_AT] & FLAG_IGNORABLE;
    event->uses_session = bytes[FLAGS_AT] & FLAG_THREAD_SPECIFIC;
    return (struct event_header){.size = (uint32_t)half_word_load(bytes + SIZE_AT),
                                 .end = (uint32_t)half_word_load(bytes + END_AT),
                                 .is_artificial = bytes[FLAGS_AT] & FLAG_ARTIFICIAL};
}

bool framing_read(struct framing *framing, const uint8_t *bytes, size_t length, struct event *event,
                  struct error *err)
{
    struct cursor in = cursor_over(bytes, length);
    event->offset = framing->next.offset;
    event->is_nested = false;
    struct event_header header = event_read_header(&in, event);
    if (in.failed || header.size != length)
        return event_damaged("an event's length is wrong", err);
    bool preamble = event->type == EVENT_FORMAT || event->type == EVENT_MARIADB_START_ENCRYPTION;
    event->in_file = !header.is_artificial && event->type != EVENT_HEARTBEAT &&
                     event->type != EVENT_HEARTBEAT_V2 && !(preamble && !header.end);
    event->body = in;
    if (event->type == EVENT_FORMAT && !read_format(framing, in, err))
        return false;
    if (!strip_checksum(framing, bytes, length, event, err))
        return false;
    if (event->type == EVENT_FORMAT)
        framing->file_time_s = event->time_s;
    if (event->type == EVENT_MARIADB_GTID)
        read_mariadb_flags(framing, event->body);
    if (event->type == EVENT_ROTATE)
        return read_rotation(framing, event->body, err);
    return !event->in_file || locate(framing, event, header.end, length, err);
}
