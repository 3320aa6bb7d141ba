#include "common/mysql/client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/mysql/tls.h"

static void watch_reads(void);

/* A command that has started the library may run another that starts it too. */
static unsigned library_users;

void client_library_start(void)
{
    if (library_users++)
        return;
    mysql_library_init(0, NULL, NULL);
    tls_library_start();
    watch_reads();
}

void client_library_end(void)
{
    if (!--library_users)
        mysql_library_end();
}

void client_hide_system_authorities(void)
{
    setenv("SSL_CERT_FILE", "/dev/null", true);
}

/* An event or a row follows a zero byte. */
static enum packet unwrap(const uint8_t *packet, size_t size, const uint8_t **bytes, size_t *length)
{
    enum { END = 0xFE };
    if (!size || packet[0])
        return size && packet[0] == END ? PACKET_END : PACKET_FAILED;
    *bytes = packet + 1;
    *length = size - 1;
    return PACKET_DATA;
}

void client_discard(const uint8_t *bytes, size_t length)
{
    memory_discard((uint8_t *)bytes, length);
}

#ifdef MARIADB_PACKAGE_VERSION

#include <ma_pvio.h>

/* The library exports this for its trace plugins, and declares it in no header. */
int ma_pvio_register_callback(my_bool registers,
                              void (*callback)(int mode, MYSQL *mysql, const uchar *bytes,
                                               size_t length));

/* A packet begins with its length in three bytes, which may come in several reads. */
struct announcement {
    const struct packet_gate *gate; /* NULL once the length is known */
    size_t length;
    unsigned known_bytes;
};

static _Thread_local struct announcement awaited;

static void take_header(const uint8_t *bytes, size_t count)
{
    enum { LENGTH_BYTES = 3, CONTINUED = 0xFFFFFF, MOST_BYTES = 1 << 30 };
    for (; count && awaited.known_bytes < LENGTH_BYTES; count--)
        awaited.length |= (size_t)*bytes++ << 8 * awaited.known_bytes++;
    if (awaited.known_bytes < LENGTH_BYTES)
        return;
    const struct packet_gate *gate = awaited.gate;
    awaited.gate = NULL;
    if (awaited.length >= gate->least_bytes)
        gate->pass(gate->context, awaited.length == CONTINUED ? MOST_BYTES : awaited.length);
}

static void after_transfer(int mode, MYSQL *mysql, const uchar *bytes, size_t length)
{
    (void)mysql;
    if (awaited.gate && mode == PVIO_READ && (ssize_t)length > 0)
        take_header(bytes, length);
}

static void watch_reads(void)
{
    ma_pvio_register_callback(true, after_transfer);
}

/* The header is in what the library has read ahead, or else at the start of its next read. */
enum packet client_next_through(MYSQL *mysql, const struct packet_gate *gate, const uint8_t **bytes,
                                size_t *length)
{
    const MARIADB_PVIO *pvio = mysql->net.pvio;
    awaited = (struct announcement){.gate = gate};
    if (pvio && pvio->cache && pvio->cache + pvio->cache_size > pvio->cache_pos)
        take_header(pvio->cache_pos, (size_t)(pvio->cache + pvio->cache_size - pvio->cache_pos));
    enum packet packet = client_next(mysql, bytes, length);
    awaited.gate = NULL;
    return packet;
}

const char *client_library_name(void)
{
    static char name[64];
    snprintf(name, sizeof name, "MariaDB Connector/C %s", mysql_get_client_info());
    return name;
}

int client_socket(MYSQL *mysql)
{
    return mysql_get_socket(mysql);
}

bool client_dump_open(MYSQL *mysql, const struct position *start, uint32_t server_id,
                      uint16_t flags)
{
    enum { OFFSET_AT = 0, FLAGS_AT = 4, SERVER_ID_AT = 6, FILE_AT = 10 };
    char request[FILE_AT + sizeof start->file] = {0};
    for (int i = 0; i < 4; i++) {
        request[OFFSET_AT + i] = (char)(start->offset >> 8 * i);
        request[SERVER_ID_AT + i] = (char)(server_id >> 8 * i);
    }
    request[FLAGS_AT] = (char)flags;
    request[FLAGS_AT + 1] = (char)(flags >> 8);
    size_t length = (size_t)(stpcpy(request + FILE_AT, start->file) - request);
    return mysql->methods->db_command(mysql, COM_BINLOG_DUMP, request, length, true, NULL) == 0;
}

enum packet client_next(MYSQL *mysql, const uint8_t **bytes, size_t *length)
{
    unsigned long size = mysql_net_read_packet(mysql);
    return size == (unsigned long)packet_error ? PACKET_FAILED
                                               : unwrap(mysql->net.read_pos, size, bytes, length);
}

void client_end_rows(MYSQL *mysql, MYSQL_STMT *statement)
{
    statement->state = MYSQL_STMT_FETCH_DONE;
    mysql->status = MYSQL_STATUS_READY;
}

#else

static void watch_reads(void)
{
}

enum packet client_next_through(MYSQL *mysql, const struct packet_gate *gate, const uint8_t **bytes,
                                size_t *length)
{
    enum packet packet = client_next(mysql, bytes, length);
    if (packet == PACKET_DATA && *length >= gate->least_bytes)
        gate->pass(gate->context, *length);
    return packet;
}

const char *client_library_name(void)
{
    return "libmysqlclient " MYSQL_SERVER_VERSION;
}

int client_socket(MYSQL *mysql)
{
    return mysql->net.fd;
}

bool client_dump_open(MYSQL *mysql, const struct position *start, uint32_t server_id,
                      uint16_t flags)
{
    MYSQL_RPL request = {.file_name = start->file,
                         .file_name_length = strlen(start->file),
                         .start_position = start->offset,
                         .server_id = server_id,
                         .flags = flags};
    return mysql_binlog_open(mysql, &request) == 0;
}

/* Despite its name, the function reads any packet. It gives the end as an empty one. */
enum packet client_next(MYSQL *mysql, const uint8_t **bytes, size_t *length)
{
    MYSQL_RPL reply = {0};
    if (mysql_binlog_fetch(mysql, &reply) != 0)
        return PACKET_FAILED;
    return reply.size ? unwrap(reply.buffer, reply.size, bytes, length) : PACKET_END;
}

void client_end_rows(MYSQL *mysql, MYSQL_STMT *statement)
{
    (void)statement;
    mysql->status = MYSQL_STATUS_READY;
}

#endif
