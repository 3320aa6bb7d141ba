#include "common/mysql/server.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/number.h"
#include "common/base/text.h"
#include "common/mysql/replication.h"
#include "common/mysql/variables.h"

#define GALERA_NODE ", Galera node "

static bool check_logging(const char *log_bin, const char *format, struct error *err)
{
    if (!text_equal(log_bin, "1"))
        return error_set(err, ERROR_SETUP,
                         "the server's binlog is off (log_bin is OFF). Put log_bin=binlog, "
                         "binlog_format=ROW and a server_id under [mysqld] in its configuration, "
                         "take out any skip-log-bin, and restart it");
    if (!text_equal(format, "ROW"))
        return error_set(
            err, ERROR_SETUP,
            "the server's binlog_format is %s, and tailrace needs ROW. Run: SET GLOBAL "
            "binlog_format = 'ROW'; put the same in its configuration, and let open "
            "sessions reconnect",
            format);
    return true;
}

uint32_t server_parse_version(const char *text, bool *mariadb)
{
    *mariadb = strstr(text, "MariaDB") != NULL;
    uint32_t version = 0;
    for (int part = 0; part < 3; part++) {
        char *end;
        version = version * 100 + (uint32_t)strtoul(text, &end, 10);
        text = end + (*end == '.');
    }
    return version;
}

const char *server_identity_node(const char *identity)
{
    return strstr(identity, GALERA_NODE);
}

static bool identify(struct server *server, struct connection *connection, struct error *err)
{
    struct map variables = {0};
    bool ok = variables_read(connection,
                             "server_id|server_uuid|hostname|port|log_(slave|replica)_updates|"
                             "gtid_slave_pos|wsrep_(on|provider|node_name|gtid_mode)|"
                             "innodb_native_foreign_keys|default_storage_engine",
                             &variables, err);
    const char *port = variables_text(&variables, "port"),
               *applied = variables_text(&variables, "gtid_slave_pos");
    bool is_galera = server->mariadb && variables_show_galera(&variables);
    struct buffer identity = {0};
    if (server->mariadb) /* it has no UUID, and most servers keep the id 1 */
        buffer_printf(&identity, "server_id %s at %s:%u", variables_text(&variables, "server_id"),
                      connection->endpoint->host, connection->endpoint->port);
    else
        buffer_printf(&identity, "server_uuid %s", variables_text(&variables, "server_uuid"));
    if (is_galera)
        buffer_printf(&identity, GALERA_NODE "%.255s:%s",
                      variables_text(&variables, "wsrep_node_name"), port);
    snprintf(server->identity, sizeof server->identity, "%s", buffer_text(&identity));
    snprintf(server->instance, sizeof server->instance, "%.255s:%s",
             variables_text(&variables, "hostname"), port);
    server->logs_updates = text_equal(variables_text(&variables, "log_replica_updates"), "ON") ||
                           text_equal(variables_text(&variables, "log_slave_updates"), "ON");
    server->has_local_gtids =
        is_galera && !text_equal(variables_text(&variables, "wsrep_gtid_mode"), "ON");
    server->logs_cascades =
        text_equal(variables_text(&variables, "innodb_native_foreign_keys"), "OFF");
    server->defaults_to_innodb =
        text_equal(variables_text(&variables, "default_storage_engine"), "InnoDB");
    server->applied_hash = hash_bytes(HASH_START, applied, strlen(applied));
    buffer_free(&identity);
    map_free(&variables, free);
    return ok;
}

bool server_check_same(const struct server *server, struct connection *connection,
                       struct error *err)
{
    struct server now = {.mariadb = server->mariadb};
    return identify(&now, connection, err) &&
           ((text_equal(now.identity, server->identity) &&
             text_equal(now.instance, server->instance)) ||
            error_set(err, ERROR_TRANSIENT,
                      "the source's address now leads to %s (on %s), not %s (on %s). Give one that "
                      "leads to one server at a time",
                      now.identity, now.instance, server->identity, server->instance));
}

bool server_gtids(const struct server *server, struct connection *connection, bool each_writer,
                  struct buffer *text, struct error *err)
{
    /* Not MariaDB's gtid_current_pos, which on a replica can be ahead of its own binlog. */
    return connection_fetch(connection,
                            !server->mariadb ? "SELECT @@global.gtid_executed"
                            : each_writer    ? "SELECT @@gtid_binlog_state"
                                             : "SELECT @@gtid_binlog_pos",
                            text, err);
}

static bool fetch_gtids(struct connection *connection, const char *sql, struct gtids *set,
                        struct error *err)
{
    struct buffer text = {0};
    bool ok = connection_fetch(connection, sql, &text, err);
    gtids_add(set, buffer_text(&text));
    buffer_free(&text);
    return ok;
}

bool server_add_unlogged_gtids(const struct server *server, struct connection *connection,
                               struct gtids *set, struct error *err)
{
    if (!server->mariadb)
        return fetch_gtids(connection, "SELECT @@global.gtid_purged", set, err);
    struct gtids applied = {0}, logged = {0};
    bool ok = fetch_gtids(connection, "SELECT @@gtid_slave_pos", &applied, err) &&
              fetch_gtids(connection, "SELECT @@gtid_binlog_pos", &logged, err);
    gtids_merge_other_domains(set, &applied, &logged);
    gtids_free(&applied);
    gtids_free(&logged);
    return ok;
}

static bool learn_gtid_mode(struct server *server, struct connection *connection, struct error *err)
{
    struct buffer mode = {0};
    bool ok = server->mariadb || connection_fetch(connection, "SELECT @@gtid_mode", &mode, err);
    server->has_gtids = server->mariadb || text_equal(buffer_text(&mode), "ON");
    buffer_free(&mode);
    return ok;
}

static bool learn_json_style(struct server *server, struct connection *connection,
                             struct error *err)
{
    if (server->mariadb || server->version >= 80000)
        return true;
    struct buffer sample = {0};
    bool ok = connection_fetch(
        connection, "SELECT JSON_ARRAY(1e0, CHAR(31 USING utf8mb4), CAST(SPACE(99) AS BINARY))",
        &sample, err);
    const char *text = buffer_text(&sample);
    server->json_style = (struct json_style){.bare_whole_doubles = !strstr(text, "1.0"),
                                             .raw_line_ends = strchr(text, '\n'),
                                             .raw_unit_separator = strchr(text, 31),
                                             .text_as_base64 = strstr(text, "base64")};
    buffer_free(&sample);
    return ok;
}

static bool learn_implicit_keys(struct server *server, struct connection *connection,
                                struct error *err)
{
    struct map variables = {0};
    bool ok = server->mariadb || variables_read(connection, "rds_.*", &variables, err);
    server->has_implicit_keys = variables.count > 0;
    map_free(&variables, free);
    return ok;
}

bool server_inspect(struct server *server, struct connection *connection, struct error *err)
{
    enum { VERSION, ID, FOLDING };
    MYSQL_RES *rows = connection_query(connection, err,
                                       "SELECT @@version, @@server_id, @@lower_case_table_names");
    if (!rows)
        return false;
    MYSQL_ROW row = mysql_fetch_row(rows);
    *server = (struct server){.id = (uint32_t)strtoul(row[ID], NULL, 10),
                              .fold_names = !text_equal(row[FOLDING], "0")};
    server->version = server_parse_version(row[VERSION], &server->mariadb);
    snprintf(server->version_text, sizeof server->version_text, "%s %.*s",
             server->mariadb ? "MariaDB" : "MySQL", (int)strcspn(row[VERSION], "-"), row[VERSION]);
    mysql_free_result(rows);
    return identify(server, connection, err) && learn_gtid_mode(server, connection, err) &&
           learn_json_style(server, connection, err) &&
           learn_implicit_keys(server, connection, err);
}

/* MariaDB 12.3 can keep its binlog in InnoDB, where it can be read only from a GTID. */
static bool check_binlog_in_files(struct connection *connection, struct error *err)
{
    struct map variables = {0};
    bool ok = variables_read(connection, "binlog_storage_engine", &variables, err),
         is_in_engine = *variables_text(&variables, "binlog_storage_engine");
    map_free(&variables, free);
    return ok &&
           (!is_in_engine ||
            error_set(err, ERROR_SETUP,
                      "the server keeps its binlog in InnoDB, which tailrace cannot read. Take "
                      "binlog_storage_engine out of its configuration and restart it, or capture a "
                      "replica that has the usual binlog"));
}

bool server_check_logging(const struct server *server, struct connection *connection,
                          struct error *err)
{
    enum { LOG_BIN, FORMAT };
    MYSQL_RES *rows =
        connection_query(connection, err, "SELECT @@log_bin + 0, @@global.binlog_format");
    if (!rows)
        return false;
    MYSQL_ROW row = mysql_fetch_row(rows);
    bool ok = check_logging(row[LOG_BIN], row[FORMAT], err);
    mysql_free_result(rows);
    return ok && (!server->mariadb || check_binlog_in_files(connection, err)) &&
           replication_check(server, connection, err);
}

/* Rows that begin with a file's name and size. */
static MYSQL_RES *query_binlog(struct connection *connection, const char *sql, struct error *err)
{
    MYSQL_RES *rows = connection_query(connection, err, "%s", sql);
    if (!rows)
        connection_needs(connection, "REPLICATION CLIENT", "*.*", err);
    return rows;
}

static bool row_to_position(MYSQL_ROW row, struct position *position)
{
    uint64_t size;
    return row && parse_unsigned(row[1], &size) &&
           position_set(position, row[0], strlen(row[0]), size);
}

static bool fetch_position(struct connection *connection, const char *sql,
                           struct position *position, struct error *err)
{
    MYSQL_RES *rows = query_binlog(connection, sql, err);
    if (!rows)
        return false;
    bool found = row_to_position(mysql_fetch_row(rows), position);
    mysql_free_result(rows);
    return found || error_set(err, ERROR_FATAL, "%s gave no position: check log_bin", sql);
}

static const char *status_statement(const struct server *server)
{
    return server->mariadb || server->version < 80200 ? "SHOW MASTER STATUS"
                                                      : "SHOW BINARY LOG STATUS";
}

bool server_binlog_end(const struct server *server, struct connection *connection,
                       struct position *end, struct error *err)
{
    return fetch_position(connection, status_statement(server), end, err);
}

bool server_binlog_start(struct connection *connection, struct position *start, struct error *err)
{
    bool ok = fetch_position(connection, "SHOW BINARY LOGS", start, err);
    start->offset = FIRST_EVENT_OFFSET;
    return ok;
}

bool server_binlog_files(struct connection *connection, struct position **ends, size_t *count,
                         struct error *err)
{
    MYSQL_RES *rows = query_binlog(connection, "SHOW BINARY LOGS", err);
    if (!rows)
        return false;
    for (struct position end; row_to_position(mysql_fetch_row(rows), &end);)
        *APPEND(*ends, *count) = end;
    mysql_free_result(rows);
    return true;
}

bool server_check_position(struct connection *connection, const struct position *position,
                           struct error *err)
{
    struct position *ends = NULL;
    size_t count = 0;
    if (!server_binlog_files(connection, &ends, &count, err))
        return false;
    struct position first = count ? ends[0] : (struct position){0},
                    last = count ? ends[count - 1] : first;
    bool held = false;
    for (size_t i = 0; i < count; i++)
        held |= text_equal(ends[i].file, position->file) && position->offset <= ends[i].offset;
    free(ends);
    first.offset = FIRST_EVENT_OFFSET;
    return held ||
           error_set(err, ERROR_FATAL, "%s is not in the server's binlog, which runs from %s to %s",
                     position_text(position).text, position_text(&first).text,
                     position_text(&last).text);
}

static bool list_has(const char *list, const char *item)
{
    for (size_t length; list && *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(item) && memcmp(list, item, length) == 0)
            return true;
    }
    return false;
}

bool server_check_all_logged(const struct server *server, struct connection *connection,
                             const char *const *databases, size_t count, struct error *err)
{
    enum { DO_DB = 2, IGNORE_DB };
    MYSQL_RES *rows = query_binlog(connection, status_statement(server), err);
    if (!rows)
        return false;
    MYSQL_ROW row = mysql_fetch_row(rows);
    const char *unlogged = NULL;
    for (size_t i = 0; row && !unlogged && i < count; i++)
        if (row[DO_DB] && *row[DO_DB] ? !list_has(row[DO_DB], databases[i])
                                      : list_has(row[IGNORE_DB], databases[i]))
            unlogged = databases[i];
    mysql_free_result(rows);
    return !unlogged || error_set(err, ERROR_SETUP,
                                  "the server does not log changes to the database %s. Change its "
                                  "binlog-do-db or binlog-ignore-db option, and restart it",
                                  unlogged);
}

bool server_check_logged(const struct server *server, struct connection *connection, const char *db,
                         struct error *err)
{
    return server_check_all_logged(server, connection, &db, 1, err);
}
