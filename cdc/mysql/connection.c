#include "cdc/mysql/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

#include "cdc/base/text.h"

enum {
    CONNECT_TIMEOUT_S = 10,
    SERVER_TOO_MANY_CONNECTIONS = 1040,
    SERVER_DATABASE_DENIED = 1044,
    SERVER_ACCESS_DENIED = 1045,
    SERVER_NO_DATABASE = 1049,
    SERVER_SHUTTING_DOWN = 1053,
    SERVER_NO_COLUMN = 1054,
    SERVER_HOST_DENIED = 1130,
    SERVER_TABLE_DENIED = 1142,
    SERVER_COLUMN_DENIED = 1143,
    SERVER_NO_TABLE = 1146,
    SERVER_PRIVILEGE_NEEDED = 1227,
    SERVER_LOGIN_DENIED = 1698,
    SERVER_TLS_NEEDED = 3159,
    SERVER_FIRST_NETWORK_FAULT = 1152,
    SERVER_LAST_NETWORK_FAULT = 1161,
    SERVER_ABORTED = 1184,
    MARIADB_KILLED = 1927,
    SERVER_OFFLINE = 3032,
    SERVER_KILLED = 3169,
    SERVER_IDLE_TOO_LONG = 4031,
    CLIENT_CANNOT_CONNECT = 2002,
    CLIENT_HOST_UNREACHABLE = 2003,
    CLIENT_UNKNOWN_HOST = 2005,
    CLIENT_SERVER_GONE = 2006,
    CLIENT_SERVER_LOST = 2013,
    CLIENT_TLS_FAILED = 2026,
    CLIENT_PACKET_CUT = 2027,
    CLIENT_SERVER_LOST_TOO = 2055,
    QUERY_PATIENCE = 3, /* times the endpoint's timeout */
};

/* The timeouts are a year: a sink may stall, and a view may sit idle, for hours. */
static const char session_settings[] =
    "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', autocommit = 1,"
    " wait_timeout = 31536000, net_write_timeout = 31536000, sql_big_selects = 1,"
    " sql_select_limit = 18446744073709551615, sql_buffer_result = 0, max_sort_length = 8192"
    " /*!50708 , max_execution_time = 0 */ /*M!100101 , max_statement_time = 0 */"
    " /*M!100300 , idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0 */"
    " /*!80003 , information_schema_stats_expiry = 0 */, sql_quote_show_create = 1"
    " /*!80030 , show_gipk_in_create_table_and_information_schema = 1 */";

static bool is_transient(unsigned number)
{
    static const unsigned passing[] = {SERVER_TOO_MANY_CONNECTIONS,
                                       SERVER_SHUTTING_DOWN,
                                       SERVER_ABORTED,
                                       SERVER_INTERRUPTED,
                                       SERVER_LOCK_TIMEOUT,
                                       SERVER_DEADLOCK,
                                       MARIADB_KILLED,
                                       SERVER_OFFLINE,
                                       SERVER_KILLED,
                                       SERVER_IDLE_TOO_LONG,
                                       CLIENT_CANNOT_CONNECT,
                                       CLIENT_HOST_UNREACHABLE,
                                       CLIENT_UNKNOWN_HOST,
                                       CLIENT_SERVER_GONE,
                                       CLIENT_SERVER_LOST,
                                       CLIENT_TLS_FAILED,
                                       CLIENT_PACKET_CUT,
                                       CLIENT_SERVER_LOST_TOO};
    for (size_t i = 0; i < COUNT_OF(passing); i++)
        if (number == passing[i])
            return true;
    return number >= SERVER_FIRST_NETWORK_FAULT && number <= SERVER_LAST_NETWORK_FAULT;
}

bool connection_fail_with(struct connection *connection, unsigned number, const char *message,
                          struct error *err)
{
    connection->error_number = number;
    if (!cancel_check(connection->cancel, err))
        return false;
    if (number && !is_transient(number))
        return error_set(err, ERROR_FATAL, "%s (MySQL error %u)", message, number);
    return error_set(err, ERROR_TRANSIENT,
                     "lost the connection to %s:%u (%s). Check the server and the network; if they "
                     "are only slow, raise %s.timeoutSeconds",
                     connection->endpoint->host, connection->endpoint->port,
                     number ? message : "the server ended it", connection->endpoint->section);
}

bool connection_fail(struct connection *connection, struct error *err)
{
    return connection_fail_with(connection, mysql_errno(connection->mysql),
                                mysql_error(connection->mysql), err);
}

bool connection_found_nothing(const struct connection *connection)
{
    return connection->error_number == SERVER_NO_TABLE ||
           connection->error_number == SERVER_NO_DATABASE ||
           connection->error_number == SERVER_NO_COLUMN;
}

bool connection_was_denied(const struct connection *connection)
{
    unsigned number = connection->error_number;
    return number == SERVER_DATABASE_DENIED || number == SERVER_ACCESS_DENIED ||
           number == SERVER_TABLE_DENIED || number == SERVER_COLUMN_DENIED ||
           number == SERVER_PRIVILEGE_NEEDED;
}

bool connection_needs(const struct connection *connection, const char *privilege, const char *on,
                      struct error *err)
{
    if (!connection_was_denied(connection))
        return false;
    return error_set(err, ERROR_SETUP,
                     "the user lacks the %s privilege (MySQL error %u). Run: GRANT %s ON %s TO %s;",
                     privilege, connection->error_number, privilege, on, connection->account);
}

/* The client libraries give a handshake that was cut off the same number as one that was refused.
 */
static bool was_cut_off(const char *message)
{
    return strcasestr(message, "eof") || strstr(message, "reset by peer") ||
           strstr(message, "Broken pipe") || strstr(message, "timed out");
}

static bool explain_login(struct connection *connection, bool has_worked, struct error *err)
{
    unsigned number = mysql_errno(connection->mysql);
    enum login_fault fault = LOGIN_OTHER;
    if (number == SERVER_ACCESS_DENIED || number == SERVER_LOGIN_DENIED)
        fault = LOGIN_PASSWORD;
    else if (number == SERVER_HOST_DENIED)
        fault = LOGIN_HOST;
    else if ((number == CLIENT_TLS_FAILED && !has_worked &&
              !was_cut_off(mysql_error(connection->mysql))) ||
             number == SERVER_TLS_NEEDED)
        fault = LOGIN_TLS;
    else if (is_transient(number) ||
             (has_worked && number >= CLIENT_CANNOT_CONNECT && number < SERVER_OFFLINE))
        fault = LOGIN_UNREACHABLE;
    return endpoint_refused(connection->endpoint, fault, mysql_error(connection->mysql), err);
}

/* So that no firewall forgets a connection while a sink stalls. */
static void keep_alive(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){10}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPCNT, &(int){6}, sizeof(int));
}

static bool log_in(struct connection *connection, const struct dialling *dialling,
                   struct error *err)
{
    const struct endpoint *endpoint = connection->endpoint;
    MYSQL *mysql = connection->mysql;
    mysql_options(mysql, MYSQL_OPT_PROTOCOL, &(unsigned){MYSQL_PROTOCOL_TCP});
    mysql_options(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &(unsigned){CONNECT_TIMEOUT_S});
    mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0});
    mysql_options(mysql, MYSQL_OPT_MAX_ALLOWED_PACKET, &(unsigned long){1 << 30});
    mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_options4(mysql, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "tailrace");
    unsigned timeout_s =
        (unsigned)endpoint->timeout_s * (dialling->has_heartbeat ? 1 : QUERY_PATIENCE);
    mysql_options(mysql, MYSQL_OPT_READ_TIMEOUT, &timeout_s);
    mysql_options(mysql, MYSQL_OPT_WRITE_TIMEOUT, &timeout_s);
    client_set_security(mysql, endpoint);
    if (!mysql_real_connect(mysql, endpoint->host, endpoint->user,
                            endpoint->password ? endpoint->password : "", NULL, endpoint->port,
                            NULL, 0))
        return explain_login(connection, dialling->has_worked, err);
    if (endpoint->tls.mode >= TLS_REQUIRED && !mysql_get_ssl_cipher(mysql))
        return error_set(err, ERROR_SETUP,
                         "%s:%u does not offer TLS. Enable it there, or lower %s.tls.mode",
                         endpoint->host, endpoint->port, endpoint->section);
    keep_alive(client_socket(mysql));
    connection->watch = cancel_watch(connection->cancel, client_socket(mysql));
    return true;
}

static bool learn_account(struct connection *connection, struct error *err)
{
    struct buffer user = {0}, account = {0};
    bool ok = connection_fetch(connection, "SELECT CURRENT_USER()", &user, err);
    char *at = strrchr(buffer_text(&user), '@');
    if (at)
        *at = '\0';
    add_quoted_text(&account, user.data);
    buffer_add_char(&account, '@');
    add_quoted_text(&account, at ? at + 1 : "%");
    connection->account = buffer_take(&account);
    buffer_free(&user);
    return ok;
}

struct connection *connection_open(const struct dialling *dialling, struct error *err)
{
    struct connection *connection = memory_zeroed(1, sizeof *connection);
    *connection = (struct connection){.mysql = mysql_init(NULL),
                                      .endpoint = dialling->endpoint,
                                      .cancel = cancel_new(dialling->cancel),
                                      .watch = -1};
    if (cancel_check(connection->cancel, err) && log_in(connection, dialling, err) &&
        connection_run(connection, err, "%s", session_settings) && learn_account(connection, err))
        return connection;
    connection_close(connection);
    return NULL;
}

void connection_close(struct connection *connection)
{
    if (!connection)
        return;
    mysql_close(connection->mysql);
    cancel_unwatch(connection->cancel, connection->watch);
    cancel_free(connection->cancel);
    free(connection->account);
    free(connection);
}

static bool execute(struct connection *connection, MYSQL_RES **rows, struct error *err,
                    const char *format, va_list args)
{
    char *sql;
    int length = vasprintf(&sql, format, args);
    if (length < 0)
        return error_set(err, ERROR_FATAL, "out of memory");
    bool failed = mysql_real_query(connection->mysql, sql, (unsigned long)length) != 0;
    free(sql);
    *rows = failed ? NULL : mysql_store_result(connection->mysql);
    return !(failed || mysql_errno(connection->mysql)) || connection_fail(connection, err);
}

bool connection_run(struct connection *connection, struct error *err, const char *format, ...)
{
    MYSQL_RES *rows = NULL;
    va_list args;
    va_start(args, format);
    bool ok = execute(connection, &rows, err, format, args);
    va_end(args);
    if (rows)
        mysql_free_result(rows);
    return ok;
}

MYSQL_RES *connection_query(struct connection *connection, struct error *err, const char *format,
                            ...)
{
    MYSQL_RES *rows = NULL;
    va_list args;
    va_start(args, format);
    if (execute(connection, &rows, err, format, args) && !rows)
        error_set(err, ERROR_FATAL, "the server answered a query without a result");
    va_end(args);
    return rows;
}

bool connection_fetch(struct connection *connection, const char *sql, struct buffer *value,
                      struct error *err)
{
    MYSQL_RES *rows = connection_query(connection, err, "%s", sql);
    if (!rows)
        return false;
    MYSQL_ROW row = mysql_fetch_row(rows);
    if (row && row[0])
        buffer_add(value, row[0], mysql_fetch_lengths(rows)[0]);
    mysql_free_result(rows);
    return true;
}

void add_quoted_text(struct buffer *sql, const char *text)
{
    buffer_add_char(sql, '\'');
    for (; *text; text++) {
        if (*text == '\'' || *text == '\\')
            buffer_add_char(sql, *text);
        buffer_add_char(sql, *text);
    }
    buffer_add_char(sql, '\'');
}
