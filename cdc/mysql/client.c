#include "cdc/mysql/client.h"

#include <stdlib.h>
#include <string.h>

void client_library_start(void)
{
    mysql_library_init(0, NULL, NULL);
}

void client_library_end(void)
{
    mysql_library_end();
}

void client_hide_system_authorities(void)
{
    setenv("SSL_CERT_FILE", "/dev/null", true);
}

static void set_tls_files(MYSQL *mysql, const struct endpoint *endpoint)
{
    if (endpoint->tls.ca)
        mysql_options(mysql, MYSQL_OPT_SSL_CA, endpoint->tls.ca);
    if (endpoint->tls.cert)
        mysql_options(mysql, MYSQL_OPT_SSL_CERT, endpoint->tls.cert);
    if (endpoint->tls.key)
        mysql_options(mysql, MYSQL_OPT_SSL_KEY, endpoint->tls.key);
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

#ifdef MARIADB_PACKAGE_VERSION

const char *client_library_name(void)
{
    return "MariaDB Connector/C " MARIADB_PACKAGE_VERSION;
}

void client_set_security(MYSQL *mysql, const struct endpoint *endpoint)
{
    /* Despite its name, "enforce" only asks for TLS: the caller checks that it came about. */
    my_bool wanted = (my_bool)(endpoint->tls.mode != TLS_DISABLED);
    my_bool check_name = (my_bool)(endpoint->tls.mode == TLS_VERIFY_IDENTITY);
    mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &wanted);
    mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &check_name);
    set_tls_files(mysql, endpoint);
}

int client_socket(MYSQL *mysql)
{
    return mysql_get_socket(mysql);
}

bool client_dump_open(MYSQL *mysql, const struct position *start, uint32_t server_id)
{
    enum { OFFSET_AT = 0, SERVER_ID_AT = 6, FILE_AT = 10 };
    char request[FILE_AT + sizeof start->file] = {0};
    for (int i = 0; i < 4; i++) {
        request[OFFSET_AT + i] = (char)(start->offset >> 8 * i);
        request[SERVER_ID_AT + i] = (char)(server_id >> 8 * i);
    }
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

const char *client_library_name(void)
{
    return "libmysqlclient " MYSQL_SERVER_VERSION;
}

void client_set_security(MYSQL *mysql, const struct endpoint *endpoint)
{
    static const unsigned modes[] = {
        [TLS_DISABLED] = SSL_MODE_DISABLED,
        [TLS_PREFERRED] = SSL_MODE_PREFERRED,
        [TLS_REQUIRED] = SSL_MODE_REQUIRED,
        [TLS_VERIFY_CA] = SSL_MODE_VERIFY_CA,
        [TLS_VERIFY_IDENTITY] = SSL_MODE_VERIFY_IDENTITY,
    };
    set_tls_files(mysql, endpoint);
    mysql_options(mysql, MYSQL_OPT_SSL_MODE, &modes[endpoint->tls.mode]);
    /* Without TLS, caching_sha2_password needs the server's RSA key while its cache is cold. */
    mysql_options(mysql, MYSQL_OPT_GET_SERVER_PUBLIC_KEY, &(bool){true});
}

int client_socket(MYSQL *mysql)
{
    return mysql->net.fd;
}

bool client_dump_open(MYSQL *mysql, const struct position *start, uint32_t server_id)
{
    MYSQL_RPL request = {.file_name = start->file,
                         .file_name_length = strlen(start->file),
                         .start_position = start->offset,
                         .server_id = server_id};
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
