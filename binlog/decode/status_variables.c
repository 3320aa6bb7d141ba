/* status_variables.c: a status variable is a code and a value with no length of its own, so one
 * whose code is not known hides all that follow it. Servers mostly write their newest variables
 * last, but MariaDB 11 put one before the character sets. So the reader stops at an unknown code,
 * and reports it unless it has already passed every variable that decides a statement's meaning. */
#include "binlog/decode/status_variables.h"

/* The codes are the servers' Q_* constants. From 14 on, each family of servers has its own. */
enum code {
    CODE_FLAGS2 = 0,
    CODE_SQL_MODE = 1,
    CODE_CATALOG = 2,
    CODE_AUTO_INCREMENT = 3,
    CODE_CHARSETS = 4,
    CODE_TIME_ZONE = 5,
    CODE_CATALOG_NZ = 6,
    CODE_LC_TIME_NAMES = 7,
    CODE_DATABASE_CHARSET = 8,
    CODE_TABLE_MAP_FOR_UPDATE = 9,
    CODE_MASTER_DATA_WRITTEN = 10,
    CODE_INVOKER = 11,
    CODE_UPDATED_DATABASES = 12,
    CODE_MICROSECONDS = 13,

    CODE_MYSQL_EXPLICIT_DEFAULTS = 16, /* 14 and 15 are reserved, and no release writes them */
    CODE_MYSQL_DDL_XID = 17,
    CODE_MYSQL_UTF8MB4_COLLATION = 18,
    CODE_MYSQL_REQUIRE_PRIMARY_KEY = 19,
    CODE_MYSQL_TABLE_ENCRYPTION = 20,

    CODE_MARIADB_HRNOW = 128,
    CODE_MARIADB_XID = 129,
    CODE_MARIADB_GTID_FLAGS3 = 130,
    CODE_MARIADB_COLLATIONS = 131,
};

/* Steps over a variable that does not bear on the statement. False if its code is not known. */
static bool skip(struct cursor *in, uint8_t code)
{
    enum { TOO_MANY_DATABASES = 254, ALTER_COMMITS = 4, ALTER_ROLLS_BACK = 8 };
    static const uint8_t sizes[UINT8_MAX + 1] = {
        [CODE_AUTO_INCREMENT] = 4,
        [CODE_LC_TIME_NAMES] = 2,
        [CODE_DATABASE_CHARSET] = 2,
        [CODE_TABLE_MAP_FOR_UPDATE] = 8,
        [CODE_MASTER_DATA_WRITTEN] = 4,
        [CODE_MICROSECONDS] = 3,
        [CODE_MYSQL_DDL_XID] = 8,
        [CODE_MYSQL_REQUIRE_PRIMARY_KEY] = 1,
        [CODE_MYSQL_TABLE_ENCRYPTION] = 1,
        [CODE_MARIADB_HRNOW] = 3,
        [CODE_MARIADB_XID] = 8,
    };
    switch (code) {
    case CODE_INVOKER: /* a user and a host */
        cursor_bytes(in, cursor_uint(in, 1));
        cursor_bytes(in, cursor_uint(in, 1));
        return true;
    case CODE_CATALOG:
    case CODE_CATALOG_NZ:
        cursor_bytes(in, cursor_uint(in, 1) + (code == CODE_CATALOG));
        return true;
    case CODE_UPDATED_DATABASES:
        for (uint64_t names = cursor_uint(in, 1) % TOO_MANY_DATABASES; names && in->left;)
            names -= !cursor_uint(in, 1);
        return true;
    case CODE_MARIADB_GTID_FLAGS3: /* the GTID event has the same flags, and is read instead */
        cursor_bytes(in, cursor_uint(in, 1) & (ALTER_COMMITS | ALTER_ROLLS_BACK) ? 8 : 0);
        return true;
    default:
        cursor_bytes(in, sizes[code]);
        return sizes[code];
    }
}

static void add_default_collation(struct query_event *query, struct cursor *in, uint64_t id)
{
    if (query->default_collation_count < MAX_DEFAULT_COLLATIONS)
        query->default_collations[query->default_collation_count++] = (unsigned)id;
    else
        cursor_fail(in);
}

static void read_time_zone(struct query_event *query, struct cursor *in)
{
    size_t length = cursor_uint(in, 1);
    const uint8_t *name = cursor_bytes(in, length);
    length = in->failed || length >= sizeof query->time_zone ? 0 : length;
    if (length)
        memcpy(query->time_zone, name, length);
    query->time_zone[length] = '\0';
}

/* Returns false if the code is not known. */
static bool read_variable(struct query_event *query, struct cursor *in, uint8_t code)
{
    enum { MARIADB_EXPLICIT_DEFAULTS = 1 << 24, UTF8MB4_0900_AI_CI = 255 };
    struct dialect *dialect = &query->dialect;
    uint64_t value;
    /* Percona XtraDB Cluster, for one, gives a code of MariaDB's another meaning and size. */
    if (code > CODE_MICROSECONDS && (code >= CODE_MARIADB_HRNOW) != dialect->mariadb)
        return false;
    switch (code) {
    case CODE_FLAGS2:
        value = cursor_uint(in, 4);
        dialect->implicit_timestamps |= dialect->mariadb && !(value & MARIADB_EXPLICIT_DEFAULTS);
        return true;
    case CODE_TIME_ZONE:
        read_time_zone(query, in);
        return true;
    case CODE_SQL_MODE:
        dialect->sql_mode = cursor_uint(in, 8);
        return true;
    case CODE_CHARSETS:
        query->client_collation = (unsigned)cursor_uint(in, 2);
        cursor_bytes(in, 2); /* the connection's */
        query->server_collation = (unsigned)cursor_uint(in, 2);
        return true;
    case CODE_MYSQL_EXPLICIT_DEFAULTS:
        dialect->implicit_timestamps = !cursor_uint(in, 1);
        return true;
    case CODE_MYSQL_UTF8MB4_COLLATION:
        if ((value = cursor_uint(in, 2)) != UTF8MB4_0900_AI_CI)
            add_default_collation(query, in, value);
        return true;
    case CODE_MARIADB_COLLATIONS: /* pairs of a character set and its default collation */
        for (uint64_t pairs = cursor_uint(in, 1); pairs; pairs--)
            add_default_collation(query, in, cursor_uint(in, 4) >> 16);
        return true;
    default:
        return skip(in, code);
    }
}

void status_variables_read(struct query_event *query, const struct framing *writer)
{
    query->time_zone[0] = '\0';
    /* This is the last variable that matters among those that the server always writes. */
    enum code last_needed =
        !writer->mariadb && writer->version >= 80011 ? CODE_MYSQL_UTF8MB4_COLLATION : CODE_CHARSETS;
    bool has_needed = false;
    query->dialect = (struct dialect){.version = writer->version,
                                      .mariadb = writer->mariadb,
                                      .implicit_timestamps = writer->version < 80000};
    query->client_collation = query->server_collation = 0;
    query->default_collation_count = 0;
    query->unreadable_variable = -1;
    for (struct cursor in = query->session; in.left;) {
        uint8_t code = (uint8_t)cursor_uint(&in, 1);
        if (!read_variable(query, &in, code) || in.failed) {
            query->unreadable_variable = has_needed ? -1 : code;
            return;
        }
        has_needed |= code == last_needed;
    }
}
