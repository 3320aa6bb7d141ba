/* event.h: reads the header of each binlog event, verifies its checksum, and tracks its file and
 * offset. No I/O. */
#pragma once

#include "common/base/cursor.h"
#include "common/base/error.h"
#include "common/model/position.h"

enum event_type {
    EVENT_QUERY = 2,
    EVENT_STOP = 3,
    EVENT_ROTATE = 4,
    EVENT_INTVAR = 5,
    EVENT_APPEND_BLOCK = 9,
    EVENT_DELETE_FILE = 11,
    EVENT_RAND = 13,
    EVENT_USER_VAR = 14,
    EVENT_FORMAT = 15,
    EVENT_XID = 16,
    EVENT_BEGIN_LOAD = 17,
    EVENT_EXECUTE_LOAD = 18,
    EVENT_TABLE_MAP = 19,
    EVENT_WRITE_ROWS_V1 = 23,
    EVENT_UPDATE_ROWS_V1 = 24,
    EVENT_DELETE_ROWS_V1 = 25,
    EVENT_INCIDENT = 26,
    EVENT_HEARTBEAT = 27,
    EVENT_IGNORABLE = 28,
    EVENT_ROWS_QUERY = 29,
    EVENT_WRITE_ROWS = 30,
    EVENT_UPDATE_ROWS = 31,
    EVENT_DELETE_ROWS = 32,
    EVENT_GTID = 33,
    EVENT_ANONYMOUS_GTID = 34,
    EVENT_PREVIOUS_GTIDS = 35,
    EVENT_TRANSACTION_CONTEXT = 36,
    EVENT_VIEW_CHANGE = 37,
    EVENT_XA_PREPARE = 38,
    EVENT_PARTIAL_UPDATE_ROWS = 39,
    EVENT_COMPRESSED_TRANSACTION = 40,
    EVENT_HEARTBEAT_V2 = 41,
    EVENT_TAGGED_GTID = 42,
    EVENT_MARIADB_ANNOTATE_ROWS = 160,
    EVENT_MARIADB_CHECKPOINT = 161,
    EVENT_MARIADB_GTID = 162,
    EVENT_MARIADB_GTID_LIST = 163,
    EVENT_MARIADB_START_ENCRYPTION = 164,
    EVENT_MARIADB_COMPRESSED_FIRST = 165,
    EVENT_MARIADB_COMPRESSED_LAST = 171,
    EVENT_MARIADB_PARTIAL_ROWS = 172,
};

struct event {
    enum event_type type;
    bool ignorable;    /* a reader that does not know the type may pass over it */
    bool in_file;      /* not made up by the server for this connection */
    bool is_nested;    /* in a compressed transaction */
    bool uses_session; /* its statement may have used a temporary table */
    uint32_t time_s, server_id;
    uint64_t offset;
    struct cursor body; /* after the common header, without the checksum */
};

enum { EVENT_HEADER_BYTES = 19 };

/* The fields of the common header that are not kept in struct event. */
struct event_header {
    uint32_t size, end;
    bool is_artificial;
};

struct event_header event_read_header(struct cursor *in, struct event *event);

/* Whether it is any kind of GTID event, one of which comes before each transaction. */
static inline bool event_is_gtid(const struct event *event)
{
    return event->type == EVENT_GTID || event->type == EVENT_ANONYMOUS_GTID ||
           event->type == EVENT_TAGGED_GTID || event->type == EVENT_MARIADB_GTID;
}

/* Whether it is the event at the head of a file that lists the GTIDs of earlier files. */
static inline bool event_lists_gtids(const struct event *event)
{
    return event->type == EVENT_PREVIOUS_GTIDS || event->type == EVENT_MARIADB_GTID_LIST;
}

/* What the events so far have said about the file being read, and the position in it. */
struct framing {
    struct position next; /* where the next event starts */
    uint32_t file_time_s; /* when that file was begun; 0 until its format event */
    bool checksummed;
    bool is_standalone; /* MariaDB's last GTID opened no transaction */
    /* That GTID is of a two-phase ALTER that is only starting, or is being undone. */
    bool is_tentative;
    bool mariadb; /* the server that wrote this file, and its version */
    uint32_t version;
};

/* The event's body points into `bytes`. Rotations and format events take effect here. */
bool framing_read(struct framing *framing, const uint8_t *bytes, size_t length, struct event *event,
                  struct error *err);

/* Sets a fatal error that says `what` is wrong with the binlog. Returns false. */
bool event_damaged(const char *what, struct error *err);
/* Prefixes an error with the place of the event that caused it, unless it has one. Returns false.
 */
bool event_blame(const char *file, uint64_t offset, struct error *err);
