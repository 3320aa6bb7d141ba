#include "binlog/control.h"

#include "cdc/base/number.h"
#include "cdc/base/text.h"

/* The server writes these in a fixed order, and nothing after the character set is needed. */
static void read_session(struct query *query, struct cursor in)
{
    enum { FLAGS, SQL_MODE, AUTO_INCREMENT = 3, CHARSETS, CATALOG = 6 };
    enum { MODE_ANSI_QUOTES = 1 << 2, MODE_NO_BACKSLASH_ESCAPES = 1 << 20 };
    while (in.left) {
        uint64_t code = cursor_uint(&in, 1);
        if (code == FLAGS || code == AUTO_INCREMENT) {
            cursor_bytes(&in, 4);
        } else if (code == CATALOG) {
            cursor_bytes(&in, cursor_uint(&in, 1));
        } else if (code == SQL_MODE) {
            uint64_t mode = cursor_uint(&in, 8);
            query->dialect.ansi_quotes = mode & MODE_ANSI_QUOTES;
            query->dialect.no_backslash_escapes = mode & MODE_NO_BACKSLASH_ESCAPES;
        } else {
            query->collation_id = code == CHARSETS ? (unsigned)cursor_uint(&in, 2) : 0;
            return;
        }
    }
}

bool query_read(struct query *query, const struct event *event, const struct framing *framing,
                struct error *err)
{
    enum { LOAD_FIELDS_BYTES = 13 };
    struct cursor in = event->body;
    cursor_bytes(&in, 8); /* thread and duration */
    size_t db_length = cursor_uint(&in, 1);
    cursor_bytes(&in, 2); /* error code */
    size_t session_length = cursor_uint(&in, 2);
    cursor_bytes(&in, event->type == EVENT_EXECUTE_LOAD ? LOAD_FIELDS_BYTES : 0);
    struct cursor session = cursor_part(&in, session_length);
    const uint8_t *db = cursor_bytes(&in, db_length + 1);
    if (in.failed)
        return event_damaged("a query event is cut short", err);
    *(char *)mempcpy(query->db, db, db_length) = '\0';
    query->sql = (const char *)in.next;
    query->length = in.left;
    query->collation_id = 0;
    query->dialect = (struct dialect){.version = framing->version, .mariadb = framing->mariadb};
    read_session(query, session);
    return true;
}

bool query_is(const struct query *query, const char *sql)
{
    return query->length == strlen(sql) && memcmp(query->sql, sql, query->length) == 0;
}

static char *put_uuid(char *out, const uint8_t *uuid)
{
    for (int i = 0; i < 16; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *out++ = '-';
        out = put_hex_byte(out, uuid[i]);
    }
    return out;
}

static void read_mysql_gtid(struct announcement *announcement, struct cursor *in, bool anonymous)
{
    enum { CLOCK_BYTES = 17, TIME_BYTES = 7 };
    static const uint64_t original_follows = UINT64_C(1) << 55;
    cursor_bytes(in, 1);
    const uint8_t *uuid = cursor_bytes(in, 16);
    uint64_t number = cursor_uint(in, 8);
    if (!in->failed && !anonymous) {
        char *end = put_uuid(announcement->gtid, uuid);
        *end++ = ':';
        *put_unsigned(end, number) = '\0';
    }
    if (in->left < CLOCK_BYTES + TIME_BYTES) /* MySQL 5.7 */
        return;
    cursor_bytes(in, CLOCK_BYTES);
    uint64_t commit_us = cursor_uint(in, TIME_BYTES);
    if (commit_us & original_follows)
        commit_us = cursor_uint(in, TIME_BYTES);
    announcement->commit_ms = (int64_t)(commit_us / 1000);
}

static void read_mariadb_gtid(struct announcement *announcement, struct cursor *in,
                              uint32_t server_id)
{
    enum { FLAG_STANDALONE = 1, FLAG_PREPARED_XA = 64 };
    uint64_t sequence = cursor_uint(in, 8), domain = cursor_uint(in, 4), flags = cursor_uint(in, 1);
    char *end = put_unsigned(announcement->gtid, domain);
    *end++ = '-';
    end = put_unsigned(end, server_id);
    *end++ = '-';
    *put_unsigned(end, sequence) = '\0';
    announcement->opens = !(flags & FLAG_STANDALONE);
    announcement->is_xa = flags & FLAG_PREPARED_XA;
}

bool announcement_read(struct announcement *announcement, const struct event *event,
                       struct error *err)
{
    struct cursor in = event->body;
    *announcement = (struct announcement){0};
    if (event->type == EVENT_MARIADB_GTID)
        read_mariadb_gtid(announcement, &in, event->server_id);
    else
        read_mysql_gtid(announcement, &in, event->type == EVENT_ANONYMOUS_GTID);
    return !in.failed || event_damaged("a GTID event is cut short", err);
}

bool xa_prepare_read(const struct event *event, bool *one_phase, struct buffer *id,
                     struct error *err)
{
    struct cursor in = event->body;
    *one_phase = cursor_uint(&in, 1);
    int64_t format = cursor_int(&in, 4);
    uint64_t lengths[2] = {0};
    lengths[0] = cursor_uint(&in, 4);
    lengths[1] = cursor_uint(&in, 4);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        struct cursor part = cursor_part(&in, lengths[i]);
        buffer_add_char(id, 'x');
        add_hex(id, part.next, part.left);
        buffer_add_char(id, ',');
    }
    buffer_advance(id, put_signed(buffer_reserve(id, NUMBER_MAX_CHARS), format));
    return !in.failed || event_damaged("an XA prepare event is cut short", err);
}
