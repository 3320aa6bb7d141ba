#include "binlog/decode/unwrap.h"

#include <zstd.h>

#include "binlog/decode/control.h"
#include "binlog/decode/rows.h"

static bool pull_zstd(struct unwrapper *unwrapper, size_t length)
{
    ZSTD_inBuffer in = {.src = unwrapper->payload.next, .size = unwrapper->payload.left};
    ZSTD_outBuffer out = {.dst = buffer_reserve(&unwrapper->plain, length), .size = length};
    while (out.pos < length) {
        size_t before = in.pos + out.pos;
        if (ZSTD_isError(ZSTD_decompressStream(unwrapper->zstd, &out, &in)) ||
            in.pos + out.pos == before)
            return false;
    }
    cursor_bytes(&unwrapper->payload, in.pos);
    unwrapper->plain.length += length;
    return true;
}

/* Decompresses in steps, so that a damaged length reserves no more memory than there is data. */
static bool pull(struct unwrapper *unwrapper, uint64_t length)
{
    enum { STEP_BYTES = 1 << 20 };
    if (length > unwrapper->bytes_left)
        return false;
    unwrapper->bytes_left -= length;
    if (unwrapper->is_stored) {
        struct cursor part = cursor_part(&unwrapper->payload, length);
        buffer_add(&unwrapper->plain, part.next, part.left);
        return !part.failed;
    }
    for (size_t step; length; length -= step)
        if (!pull_zstd(unwrapper, step = length < STEP_BYTES ? length : STEP_BYTES))
            return false;
    return true;
}

static bool is_allowed_within(enum event_type type)
{
    return type != EVENT_FORMAT && type != EVENT_ROTATE && type != EVENT_COMPRESSED_TRANSACTION;
}

bool unwrap_next(struct unwrapper *unwrapper, struct event *event, struct error *err)
{
    struct buffer *plain = &unwrapper->plain;
    buffer_clear(plain);
    *event = (struct event){.in_file = true, .is_nested = true, .offset = unwrapper->offset};
    if (pull(unwrapper, EVENT_HEADER_BYTES)) {
        struct cursor in = cursor_over(plain->data, plain->length);
        uint64_t size = event_read_header(&in, event).size;
        if (size >= EVENT_HEADER_BYTES && is_allowed_within(event->type) &&
            pull(unwrapper, size - EVENT_HEADER_BYTES)) {
            event->body = cursor_over(plain->data + EVENT_HEADER_BYTES, size - EVENT_HEADER_BYTES);
            return true;
        }
    }
    unwrapper->bytes_left = 0;
    return event_damaged("a compressed transaction cannot be unpacked", err);
}

/* Its header is a list of fields, each with a type and a length. */
static bool open_transaction(struct unwrapper *unwrapper, struct event *event, struct error *err)
{
    enum { END, PAYLOAD_SIZE, METHOD, PLAIN_SIZE, FIELD_TYPES, ZSTD = 0, STORED = 255 };
    uint64_t fields[FIELD_TYPES] = {0};
    struct cursor in = event->body;
    for (uint64_t type; (type = cursor_packed(&in)) != END;) {
        struct cursor field = cursor_part(&in, cursor_packed(&in));
        if (type < FIELD_TYPES)
            fields[type] = cursor_packed(&field);
    }
    if (in.failed || fields[PAYLOAD_SIZE] != in.left ||
        (fields[METHOD] != ZSTD && fields[METHOD] != STORED))
        return event_damaged("a compressed transaction's header cannot be read", err);
    if (!unwrapper->zstd && !(unwrapper->zstd = ZSTD_createDCtx()))
        abort();
    ZSTD_DCtx_reset(unwrapper->zstd, ZSTD_reset_session_only);
    unwrapper->payload = in;
    unwrapper->is_stored = fields[METHOD] == STORED;
    unwrapper->bytes_left = unwrapper->is_stored ? in.left : fields[PLAIN_SIZE];
    unwrapper->offset = event->offset;
    return unwrap_next(unwrapper, event, err);
}

static enum event_type plain_type(enum event_type type)
{
    static const enum event_type plain[] = {
        EVENT_QUERY,      EVENT_WRITE_ROWS_V1, EVENT_UPDATE_ROWS_V1, EVENT_DELETE_ROWS_V1,
        EVENT_WRITE_ROWS, EVENT_UPDATE_ROWS,   EVENT_DELETE_ROWS};
    return plain[type - EVENT_MARIADB_COMPRESSED_FIRST];
}

/* MariaDB compresses only the statement or the rows, which come last. */
static bool inflate_event(struct unwrapper *unwrapper, struct event *event, struct error *err)
{
    struct query_event query;
    struct cursor packed;
    event->type = plain_type(event->type);
    if (event->type != EVENT_QUERY)
        packed = rows_read_header(event).rows;
    else if (query_read(&query, event, err))
        packed = cursor_over(query.sql, query.length);
    else
        return false;
    buffer_clear(&unwrapper->plain);
    buffer_add(&unwrapper->plain, event->body.next, event->body.left - packed.left);
    if (packed.failed || !inflate_mariadb(&unwrapper->inflater, packed, &unwrapper->plain))
        return event_damaged("a compressed event cannot be unpacked", err);
    event->body = cursor_over(unwrapper->plain.data, unwrapper->plain.length);
    return true;
}

bool unwrap(struct unwrapper *unwrapper, struct event *event, struct error *err)
{
    if (event->type == EVENT_COMPRESSED_TRANSACTION)
        return open_transaction(unwrapper, event, err);
    return event->type < EVENT_MARIADB_COMPRESSED_FIRST ||
           event->type > EVENT_MARIADB_COMPRESSED_LAST || inflate_event(unwrapper, event, err);
}

void unwrapper_free(struct unwrapper *unwrapper)
{
    buffer_free(&unwrapper->plain);
    inflater_free(&unwrapper->inflater);
    ZSTD_freeDCtx(unwrapper->zstd);
    *unwrapper = (struct unwrapper){0};
}
