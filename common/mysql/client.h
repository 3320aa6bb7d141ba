/* client.h: where Oracle's libmysqlclient and MariaDB Connector/C differ, apart from TLS. */
#pragma once

#include <mysql.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/model/endpoint.h"
#include "common/model/position.h"

/* Once for the process, before any thread starts. */
void client_library_start(void);
void client_library_end(void);
/* Connector/C parses the system's whole file of authorities for each connection, in about 35 ms,
 * though a source is only ever verified against source.tls.ca. This hides that file from everything
 * in the process. Also before any thread starts. */
void client_hide_system_authorities(void);

/* Such as "MariaDB Connector/C 3.3.20". Only the main thread may call it. */
const char *client_library_name(void);

int client_socket(MYSQL *mysql);

/* Asks for the binlog from `start`, whose offset must fit in 32 bits. */
bool client_dump_open(MYSQL *mysql, const struct position *start, uint32_t server_id,
                      uint16_t flags);

enum packet { PACKET_DATA, PACKET_END, PACKET_FAILED };

/* Blocks for the next event of a dump, or row of an executed statement. Its bytes are valid until
 * the next call. */
enum packet client_next(MYSQL *mysql, const uint8_t **bytes, size_t *length);

struct packet_gate {
    size_t least_bytes;
    /* May block. A packet of 16 MiB or more is given as the most that it can be. */
    void (*pass)(void *context, size_t bytes);
    void *context;
};

/* Like client_next, but a packet of the gate's size has to pass it. With Connector/C that is before
 * its bytes are read, and with Oracle's library, which shows nothing earlier, afterwards. */
enum packet client_next_through(MYSQL *mysql, const struct packet_gate *gate, const uint8_t **bytes,
                                size_t *length);
/* Gives back the memory of a large packet that is no longer needed. Both libraries would keep it
 * until the connection is closed. */
void client_discard(const uint8_t *bytes, size_t length);
/* Tells the library that the statement's rows have ended, or failed, without it. */
void client_end_rows(MYSQL *mysql, MYSQL_STMT *statement);
