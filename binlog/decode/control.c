#include "binlog/decode/control.h"

#include "binlog/decode/addresses.h"
#include "common/base/escape.h"
#include "common/base/number.h"
#include "common/base/text.h"

bool query_read(struct query_event *query, const struct event *event, struct error *err)
{
    enum { LOAD_FIELDS_BYTES = 13 };
    struct cursor in = event->body;
    query->uses_session = event->uses_session;
    query->thread = (uint32_t)cursor_uint(&in, 4);
    cursor_bytes(&in, 4); /* duration */
    size_t db_length = cursor_uint(&in, 1);
    query->error_number = (unsigned)cursor_uint(&in, 2);
    size_t session_length = cursor_uint(&in, 2);
    cursor_bytes(&in, event->type == EVENT_EXECUTE_LOAD ? LOAD_FIELDS_BYTES : 0);
    query->session = cursor_part(&in, session_length);
    const uint8_t *db = cursor_bytes(&in, db_length + 1);
    if (in.failed)
        return event_damaged("a query event is cut short", err);
    *(char *)mempcpy(query->db, db, db_length) = '\0';
    query->sql = (const char *)in.next;
    query->length = in.left;

    return true;
}

bool query_is(const struct query_event *query, const char *sql)
{
    return query->length == strlen(sql) && memcmp(query->sql, sql, query->length) == 0;
}

static void read_mysql_gtid(struct gtid_event *gtid_event, struct cursor *in, bool anonymous)
{
    enum { CLOCK_BYTES = 17, TIME_BYTES = 7 };
    static const uint64_t original_follows = UINT64_C(1) << 55;
    cursor_bytes(in, 1);
    const uint8_t *uuid = cursor_bytes(in, 16);
    uint64_t number = cursor_uint(in, 8);
    if (!in->failed && !anonymous) {
        char *end = put_uuid(gtid_event->gtid, uuid);
        *end++ = ':';
        *put_unsigned(end, number) = '\0';
    }
    if (in->left < CLOCK_BYTES + TIME_BYTES) /* MySQL 5.7 */
        return;
    cursor_bytes(in, CLOCK_BYTES);
    uint64_t commit_us = cursor_uint(in, TIME_BYTES);
    if (commit_us & original_follows)
        commit_us = cursor_uint(in, TIME_BYTES);
    gtid_event->commit_us = (int64_t)commit_us;
}

/* Reads a variable-length integer. The number of low bits set in its first byte says how many more
 * bytes there are. */
static uint64_t read_varying(struct cursor *in)
{
    uint64_t first = cursor_uint(in, 1);
    unsigned more = (unsigned)__builtin_ctzll(~first);
    uint64_t rest = cursor_uint(in, more);
    return more == 8 ? rest : (rest << 8 | first) >> (more + 1);
}

/* A tagged GTID event is a list of fields in order, each preceded by its number. */
static void read_tagged_gtid(struct gtid_event *gtid_event, struct cursor *in)
{
    enum { FLAGS, UUID, NUMBER, TAG, COMMIT_TIME = 6, ORIGINAL_COMMIT_TIME, MAX_TAG_BYTES = 32 };
    uint8_t uuid[16] = {0};
    uint64_t fields[ORIGINAL_COMMIT_TIME + 1] = {0};
    struct cursor tag = {0};
    for (int header = 0; header < 3; header++) /* version, size, and the last field that matters */
        read_varying(in);
    for (uint64_t field; in->left && (field = read_varying(in)) < COUNT_OF(fields);) {
        for (size_t i = 0; field == UUID && i < sizeof uuid; i++)
            uuid[i] = (uint8_t)read_varying(in);
        if (field != UUID)
            fields[field] = read_varying(in);
        if (field == TAG)
            tag = cursor_part(in, fields[TAG]);
    }
    if (tag.left > MAX_TAG_BYTES || !is_ascii(tag.next, tag.left))
        cursor_fail(in);
    if (in->failed)
        return;
    char *end = put_uuid(gtid_event->gtid, uuid);
    if (tag.left)
        end = mempcpy(mempcpy(end, ":", 1), tag.next, tag.left);
    *put_unsigned(mempcpy(end, ":", 1), fields[NUMBER] / 2) = '\0'; /* its lowest bit is a sign */
    uint64_t commit_us = fields[fields[ORIGINAL_COMMIT_TIME] ? ORIGINAL_COMMIT_TIME : COMMIT_TIME];
    gtid_event->commit_us = (int64_t)commit_us;
}

static void read_mariadb_gtid(struct gtid_event *gtid_event, struct cursor *in, uint32_t server_id)
{
    enum { FLAG_STANDALONE = 1, FLAG_PREPARED_XA = 64 };
    uint64_t sequence = cursor_uint(in, 8), domain = cursor_uint(in, 4), flags = cursor_uint(in, 1);
    char *end = put_unsigned(gtid_event->gtid, domain);
    *end++ = '-';
    end = put_unsigned(end, server_id);
    *end++ = '-';
    *put_unsigned(end, sequence) = '\0';
    gtid_event->opens = !(flags & FLAG_STANDALONE);
    gtid_event->is_xa = flags & FLAG_PREPARED_XA;
}

bool gtid_event_read(struct gtid_event *gtid_event, const struct event *event, struct error *err)
{
    struct cursor in = event->body;
    *gtid_event = (struct gtid_event){0};
    if (event->type == EVENT_MARIADB_GTID)
        read_mariadb_gtid(gtid_event, &in, event->server_id);
    else if (event->type == EVENT_TAGGED_GTID)
        read_tagged_gtid(gtid_event, &in);
    else
        read_mysql_gtid(gtid_event, &in, event->type == EVENT_ANONYMOUS_GTID);
    return !in.failed || event_damaged("a GTID event is cut short", err);
}

static void read_mysql_list(struct gtids *set, struct cursor *in)
{
    enum { MAX_TAG_BYTES = 32 };
    uint64_t header = cursor_uint(in, 8);
    bool has_tags = header >> 56; /* then a version stands on both sides of the count */
    for (uint64_t origins = has_tags ? header << 8 >> 16 : header; origins && !in->failed;
         origins--) {
        const uint8_t *uuid = cursor_bytes(in, 16);
        struct cursor tag = cursor_part(in, has_tags ? read_varying(in) : 0);
        if (in->failed || tag.left > MAX_TAG_BYTES)
            return cursor_fail(in);
        struct gtid_run run;
        char *end = put_uuid(run.origin, uuid);
        *(tag.left ? (char *)mempcpy(mempcpy(end, ":", 1), tag.next, tag.left) : end) = '\0';
        for (uint64_t runs = cursor_uint(in, 8); runs && !in->failed; runs--) {
            run.first = cursor_uint(in, 8);
            run.last = cursor_uint(in, 8) - 1;
            if (!run.first || run.last < run.first)
                return cursor_fail(in);
            gtids_add_run(set, &run);
        }
    }
}

/* The list may have several GTIDs of one domain, of which the latest comes last. */
static void read_mariadb_list(struct gtids *set, struct cursor *in)
{
    enum { COUNT_BITS = 0x0FFFFFFF };
    for (uint64_t count = cursor_uint(in, 4) & COUNT_BITS; count && !in->failed; count--) {
        struct gtid_run run;
        *put_unsigned(run.origin, cursor_uint(in, 4)) = '\0';
        run.first = cursor_uint(in, 4);
        run.last = cursor_uint(in, 8);
        gtids_add_run(set, &run);
    }
}

bool gtid_list_read(struct gtids *set, const struct event *event, struct error *err)
{
    struct cursor in = event->body;
    if (!event_lists_gtids(event))
        cursor_fail(&in);
    else if (event->type == EVENT_PREVIOUS_GTIDS)
        read_mysql_list(set, &in);
    else
        read_mariadb_list(set, &in);
    set->is_known = !in.failed;
    return set->is_known || event_damaged("a file's list of earlier GTIDs cannot be read", err);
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
