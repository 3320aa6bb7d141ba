/* session.c: the MySQL driver's connection, and what its errors and warnings mean. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "sinks/database/column_types.h"
#include "sinks/database/mysql/constraints.h"
#include "sinks/database/mysql/mysql.h"
#include "sinks/database/target_index.h"

#define LENIENT_MODE "ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"
#define OWN_MODE "STRICT_ALL_TABLES," LENIENT_MODE

#define SERVER_IDENTITY "@@global.server_id, ' ', @@hostname, ' ', @@port"

#define USERS_MODE                                                                                 \
    "REPLACE(REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', ''), 'EMPTY_STRING_IS_NULL', '')"

enum {
    SERVER_DUPLICATE = 1062,
    SERVER_SYNTAX = 1064,
    SERVER_SEVERAL_ROWS = 1242, /* see my_add_upsert */
    SERVER_TRUNCATED = 1265,
    SERVER_OPTION_PREVENTS = 1290,
    SERVER_CANNOT_PREPARE = 1295,
    SERVER_READ_ONLY_TRANSACTION = 1792,
    SERVER_READ_ONLY = 1836,
    SERVER_READ_ONLY_ENGINE = 1874,
};

static bool is_among(unsigned number, const unsigned *numbers)
{
    while (*numbers && *numbers != number)
        numbers++;
    return *numbers;
}

/* Whether the error or warning says that a value was changed, or would have been. */
static bool is_about_value(unsigned number)
{
    return is_among(number, (const unsigned[]){1048, 1263, 1264, SERVER_TRUNCATED, 1292, 1299, 1300,
                                               1366, 1406, 1416, 0});
}

/* A row or a definition has changed under the statement (1020, 1412), a lock was aborted (1689), or
 * Group Replication has not certified the transaction (3101). */
static bool is_conflict(unsigned number)
{
    return is_among(number, (const unsigned[]){1020, 1412, 1689, 3101, 0});
}

/* The server lacks memory, threads or undo slots (1037, 1041, 1135, 1637), has timed the statement
 * out (1969, 3024) or cannot commit for its cluster (1180, 3100), or ProxySQL has no server for it
 * (9001, 9002). */
static bool is_busy(unsigned number)
{
    return is_among(
        number, (const unsigned[]){1037, 1041, 1135, 1637, 1969, 3024, 1180, 3100, 9001, 9002, 0});
}

/* InnoDB cannot make the table (1005), a default is no value (1067), there are too many keys, parts
 * or columns (1069, 1070, 1117), a key or a column is too long (1071, 1074, 1709), a key has a
 * prefix or a type that it cannot have (1089, 1167, 1170, 3152), two labels are alike (1291), or
 * two types have no cast (4078). */
static bool is_about_definition(unsigned number)
{
    return is_among(number, (const unsigned[]){1005, 1067, 1069, 1070, 1117, 1071, 1074, 1709, 1089,
                                               1167, 1170, 3152, 1291, 4078, 1907, 3106, 0});
}

static enum fault fault_of(const struct connection *connection, const char *state,
                           const char *message)
{
    unsigned number = connection->error_number;
    if (number == SERVER_DUPLICATE || number == SERVER_SEVERAL_ROWS)
        return FAULT_DUPLICATE;
    if (number == SERVER_DEADLOCK || number == SERVER_LOCK_TIMEOUT || is_conflict(number) ||
        text_after(state, "40"))
        return FAULT_CONTENTION;
    if (is_busy(number))
        return FAULT_BUSY;
    if (number == SERVER_READ_ONLY || number == SERVER_READ_ONLY_TRANSACTION ||
        number == SERVER_READ_ONLY_ENGINE ||
        (number == SERVER_OPTION_PREVENTS && strstr(message, "read"))) /* it names only an option */
        return FAULT_READ_ONLY;
    if (number == SERVER_SYNTAX)
        return FAULT_SYNTAX;
    if (connection_found_nothing(connection))
        return FAULT_MISSING;
    if (connection_was_denied(connection))
        return FAULT_DENIED;
    if (is_about_definition(number))
        return FAULT_DEFINITION;
    /* Beside those: a row too long, no partition for it, a wrong SRID, a CHECK, a vector's size. */
    return is_about_value(number) ||
                   is_among(number, (const unsigned[]){1118, 1526, 3643, 3819, 6138, 0}) ||
                   text_after(state, "22") || text_after(state, "23") || text_after(state, "45")
               ? FAULT_ROW
               : FAULT_OTHER;
}

static bool fail(struct mysql_connection *my, unsigned number, const char *state,
                 const char *message, struct error *err)
{
    connection_fail_with(my->connection, number, message, err);
    my->conn.fault = fault_of(my->connection, state, message);
    if (number == SERVER_SEVERAL_ROWS)
        return error_set(err, ERROR_FATAL,
                         "it collides with a row that has another key, through a second unique key "
                         "or the key's collation");
    if (fault_may_pass(my->conn.fault))
        return error_set(err, ERROR_TRANSIENT, "the target says: %s", message);
    if (err->kind == ERROR_FATAL && text_after(state, "08")) /* the class of connection faults */
        err->kind = ERROR_TRANSIENT;
    if (my->conn.fault == FAULT_DENIED)
        err->kind = ERROR_SETUP;
    return false;
}

static bool fail_last(struct mysql_connection *my, struct error *err)
{
    MYSQL *mysql = my->connection->mysql;
    return fail(my, mysql_errno(mysql), mysql_sqlstate(mysql), mysql_error(mysql), err);
}

static void take_rows(MYSQL_RES *rows, const struct row_handler *handler)
{
    unsigned count = mysql_num_fields(rows);
    struct cell *cells = memory_zeroed(count, sizeof *cells);
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        const unsigned long *lengths = mysql_fetch_lengths(rows);
        for (unsigned i = 0; i < count; i++)
            cells[i] = (struct cell){row[i], lengths[i]};
        if (handler)
            handler->take(handler->context, cells);
    }
    free(cells);
}

/* A CALL can have several results. */
static bool my_send(struct target_connection *conn, const char *sql,
                    const struct row_handler *handler, struct error *err)
{
    struct mysql_connection *my = (struct mysql_connection *)conn;
    MYSQL *mysql = my->connection->mysql;
    int status = mysql_real_query(mysql, sql, strlen(sql)) != 0;
    for (; !status; status = mysql_next_result(mysql)) {
        MYSQL_RES *rows = mysql_use_result(mysql);
        if (rows)
            take_rows(rows, handler);
        else
            conn->affected_rows = mysql_affected_rows(mysql);
        bool ok = !mysql_errno(mysql) || fail_last(my, err);
        mysql_free_result(rows);
        if (!ok)
            return false;
    }
    return status < 0 || fail_last(my, err);
}

static bool prepare(struct mysql_connection *my, const char *sql, struct error *err)
{
    MYSQL_STMT *statement = mysql_stmt_init(my->connection->mysql);
    if (!statement)
        return fail_last(my, err);
    bool ok = !mysql_stmt_prepare(statement, sql, strlen(sql)) ||
              mysql_stmt_errno(statement) == SERVER_CANNOT_PREPARE ||
              fail(my, mysql_stmt_errno(statement), mysql_stmt_sqlstate(statement),
                   mysql_stmt_error(statement), err);
    mysql_stmt_close(statement);
    return ok;
}

/* Without a database, the server reads no further than the first name. So one stands in for the
 * sink's own, which is yet to be made. */
static bool my_parse(struct target_connection *conn, const char *sql, struct error *err)
{
    struct mysql_connection *my = (struct mysql_connection *)conn;
    if (prepare(my, sql, err))
        return true;
    if (my->connection->error_number == SERVER_NO_DATABASE_SELECTED && my->endpoint.database) {
        my->has_stand_in = !mysql_select_db(my->connection->mysql, "information_schema");
        if (prepare(my, sql, err))
            return true;
    }
    if (my->has_stand_in && conn->fault == FAULT_DENIED &&
        strstr(err->message, "information_schema")) {
        conn->fault = FAULT_UNREAD;
        error_set(err, ERROR_FATAL, "the database %s does not exist yet", my->endpoint.database);
    }
    return false;
}

static void my_close(struct target_connection *conn)
{
    struct mysql_connection *my = (struct mysql_connection *)conn;
    connection_close(my->connection);
    map_free(&my->collations, NULL);
    free(my);
}

static bool use_database(struct mysql_connection *my, struct error *err)
{
    const char *db = my->endpoint.database;
    if (!db || !mysql_select_db(my->connection->mysql, db) || fail_last(my, err) ||
        my->conn.fault == FAULT_MISSING) /* it is made when it is needed */
        return true;
    return my->conn.driver->advise(&my->conn, db, NULL, err);
}

/* The user's statements may change anything but how values are read. With keeps_server_defaults,
 * the server's own settings decide even that. The user variable shows later that this is still the
 * session that has these settings. */
static bool configure(struct mysql_connection *my, const struct connect_options *options,
                      enum purpose purpose, struct error *err)
{
    struct target_connection *conn = &my->conn;
    const struct job *job = options->job;
    bool server_converts =
        options->keeps_server_defaults && (purpose == PURPOSE_ROWS || purpose == PURPOSE_USER);
    if (!target_run(conn, err, "SET @tailrace_session = 1, %s, wait_timeout = %d",
                    server_converts ? "sql_mode = DEFAULT, time_zone = DEFAULT"
                                    : "sql_mode = '" OWN_MODE "', foreign_key_checks = 0",
                    CONNECTION_IDLE_S) ||
        !use_database(my, err))
        return false;
    for (size_t i = 0; i < job->sink.session.count; i++) {
        if (target_send(conn, job->sink.session.items[i], NULL, err))
            continue;
        err->kind = err->kind == ERROR_FATAL ? ERROR_SETUP : err->kind;
        return error_wrap(err, "sink.session[%zu]", i);
    }
    static const char *const modes[] = {[PURPOSE_ROWS] =
                                            "CONCAT_WS(',', " USERS_MODE
                                            ", 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO')",
                                        [PURPOSE_CATALOG] = "'" OWN_MODE "'",
                                        [PURPOSE_DDL] = "'" OWN_MODE "'",
                                        [PURPOSE_USER] = USERS_MODE};
    return target_run(conn, err,
                      "SET NAMES utf8mb4, %sautocommit = 1, sql_notes = 1, "
                      "sql_safe_updates = 0, sql_quote_show_create = 1, sql_mode = %s",
                      server_converts ? "" : "time_zone = '+00:00', ",
                      modes[server_converts ? PURPOSE_USER : purpose]);
}

/* READ COMMITTED keeps the writers from taking gap locks, but a server that logs statements forbids
 * it. */
static bool learn_limits(struct mysql_connection *my, struct error *err)
{
    enum { HEADROOM_BYTES = 1024 };
    struct buffer packet = {0};
    bool logs_statements = false;
    bool ok =
        target_fetch(&my->conn, &packet, err, "SELECT @@max_allowed_packet") &&
        target_finds(&my->conn, &logs_statements, err,
                     "SELECT 1 FROM DUAL WHERE @@log_bin AND @@binlog_format = 'STATEMENT'") &&
        (logs_statements ||
         target_run(&my->conn, err, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"));
    my->conn.most_bytes = strtoull(buffer_text(&packet), NULL, 10) - HEADROOM_BYTES / 2;
    buffer_free(&packet);
    return ok;
}

/* This comes after sink.session, whose entries are one statement each. A proxy may refuse it. */
static bool allow_scripts(struct mysql_connection *my, struct error *err)
{
    my->conn.takes_scripts =
        !mysql_set_server_option(my->connection->mysql, MYSQL_OPTION_MULTI_STATEMENTS_ON);
    return my->conn.takes_scripts || fail_last(my, err) || err->kind == ERROR_FATAL ||
           err->kind == ERROR_SETUP;
}

static struct target_connection *my_open(const struct connect_options *connect_options,
                                         enum purpose purpose, struct error *err)
{
    enum { LONGEST_TIMEOUT_S = 20 * 86400 }; /* the libraries count milliseconds in an int */
    struct mysql_connection *my = memory_zeroed(1, sizeof *my);
    struct target_connection *conn = &my->conn;
    conn->driver = &mysql_driver;
    conn->server = my->server.version_text;
    my->endpoint = connect_options->job->sink.endpoint;
    if (purpose >= PURPOSE_DDL)
        my->endpoint.timeout_s = LONGEST_TIMEOUT_S;
    my->connection =
        connection_open(&(struct connection_settings){&my->endpoint, connect_options->cancel, true,
                                                      connect_options->has_worked},
                        err);
    if (!my->connection || !server_inspect(&my->server, my->connection, err) ||
        !learn_limits(my, err) || !configure(my, connect_options, purpose, err) ||
        (purpose == PURPOSE_ROWS && !allow_scripts(my, err)))
        target_close(&conn);
    return conn;
}

static bool my_relax(struct target_connection *conn, bool relaxes, struct error *err)
{
    (void)conn, (void)relaxes, (void)err;
    return true;
}

static bool has_same_identity(struct target_connection *conn, struct connection *source,
                              bool *answer, struct error *err)
{
    struct buffer own = {0}, sources = {0};
    bool ok = target_fetch(conn, &own, err, "SELECT CONCAT(" SERVER_IDENTITY ")") &&
              connection_fetch(source, "SELECT CONCAT(" SERVER_IDENTITY ")", &sources, err);
    *answer = text_equal(buffer_text(&own), buffer_text(&sources));
    buffer_free(&own);
    buffer_free(&sources);
    return ok;
}

static bool sees_lock(struct connection *source, const char *name, bool *answer, struct error *err)
{
    struct buffer query = {0}, holder = {0};
    buffer_printf(&query, "SELECT IS_USED_LOCK('%s')", name);
    bool ok = connection_fetch(source, buffer_text(&query), &holder, err);
    *answer = holder.length > 0;
    buffer_free(&query);
    buffer_free(&holder);
    return ok;
}

/* Tests whether the target sees a lock that the source's connection holds, since MariaDB has no
 * UUID and one server can have many addresses. Some Galera clusters grant no such locks, and then
 * the server's id, host name and port are compared. */
static bool my_is_source(struct target_connection *conn, struct connection *source, bool *answer,
                         struct error *err)
{
    uint64_t random = (uint64_t)clock_steady_us();
    (void)!getrandom(&random, sizeof random, 0);
    char name[32];
    snprintf(name, sizeof name, "tailrace %" PRIx64, random);
    struct buffer granted = {0};
    bool ok = target_fetch(conn, &granted, err, "SELECT GET_LOCK('%s', 0)", name) ||
              err->kind == ERROR_FATAL;
    bool is_held = text_equal(buffer_text(&granted), "1");
    buffer_free(&granted);
    if (!is_held)
        return ok && has_same_identity(conn, source, answer, err);
    return sees_lock(source, name, answer, err) &&
           target_run(conn, err, "DO RELEASE_LOCK('%s')", name);
}

static bool my_advise(struct target_connection *conn, const char *db, const char *name,
                      struct error *err)
{
    (void)name;
    if (conn->fault != FAULT_DENIED)
        return false;
    char *home = driver_id(conn->driver, NULL, db);
    error_set(err, ERROR_SETUP,
              "%s. Run on the target: GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP ON "
              "%s.* TO %s;",
              err->message, home, ((struct mysql_connection *)conn)->connection->account);
    free(home);
    return false;
}

struct warning_scan {
    bool is_lenient;
    char *complaint;
    unsigned count;
};

static void take_warning(void *context, const struct cell *cells)
{
    enum { CODE = 1, MESSAGE };
    struct warning_scan *scan = context;
    unsigned number = (unsigned)strtoul(cells[CODE].text, NULL, 10);
    scan->count++;
    if (!scan->complaint && is_about_value(number) &&
        !(scan->is_lenient && number == SERVER_TRUNCATED))
        scan->complaint = string_copy(cells[MESSAGE].text);
}

/* Strict mode lets some changes to a value pass with a note, and the user may have left it.
 * The server keeps only max_error_count warnings. If it had more, the rows count as rejected, which
 * has them written again in shorter statements. */
static bool check_warnings(struct mysql_connection *my, const struct insertion *insertion,
                           struct error *err)
{
    struct warning_scan scan = {.is_lenient = insertion->is_lenient};
    unsigned count = mysql_warning_count(my->connection->mysql);
    bool ok = !count || target_send(&my->conn, "SHOW WARNINGS",
                                    &(struct row_handler){take_warning, &scan}, err);
    if (ok && scan.complaint) {
        my->conn.fault = FAULT_ROW;
        my->conn.has_left_rows = true;
        ok = error_set(err, ERROR_FATAL, "%s", scan.complaint);
    }
    bool is_cut = false;
    if (ok && scan.count < count)
        ok = target_finds(&my->conn, &is_cut, err,
                          "SELECT 1 FROM DUAL WHERE @@max_error_count <= %u", scan.count);
    if (ok && is_cut) {
        my->conn.fault = insertion->count > 1 ? FAULT_ROW : FAULT_OTHER;
        my->conn.has_left_rows = true;
        ok = error_set(err, ERROR_SETUP,
                       "the target shows only %u of %u warnings, so it may have changed a value. "
                       "Raise its max_error_count",
                       scan.count, count);
    }
    free(scan.complaint);
    return ok;
}

static bool my_check_update(struct target_connection *conn, struct error *err)
{
    return check_warnings((struct mysql_connection *)conn, &(struct insertion){.count = 1}, err);
}

/* The only statement of a script that gives rows is SHOW WARNINGS. */
static bool my_send_script(struct target_connection *conn, const char *sql,
                           struct script_answer *answers, size_t count, size_t *answered,
                           struct error *err)
{
    struct mysql_connection *my = (struct mysql_connection *)conn;
    MYSQL *mysql = my->connection->mysql;
    unsigned warnings = 0; /* of the last write */
    int status = mysql_real_query(mysql, sql, strlen(sql)) != 0;
    for (; !status; status = mysql_next_result(mysql)) {
        MYSQL_RES *rows = mysql_use_result(mysql);
        struct warning_scan scan = {0};
        struct script_answer answer = {0};
        if (rows) {
            take_rows(rows, &(struct row_handler){take_warning, &scan});
            answer.has_finding = warnings && (scan.complaint || scan.count < warnings);
        } else {
            answer.affected_rows = mysql_affected_rows(mysql);
            warnings = mysql_warning_count(mysql);
        }
        bool ok = !mysql_errno(mysql) || fail_last(my, err);
        mysql_free_result(rows);
        free(scan.complaint);
        if (!ok)
            return false;
        if (*answered < count)
            answers[(*answered)++] = answer;
    }
    return status < 0 || fail_last(my, err);
}

static void my_add_insert(struct buffer *sql, const struct insertion *insertion)
{
    buffer_printf(sql, "%s INTO %s VALUES ", insertion->verb ? insertion->verb : "INSERT",
                  insertion->into);
    for (size_t i = 0; i < insertion->count; i++) {
        buffer_add_text(sql, i ? ",(" : "(");
        buffer_add(sql, insertion->rows[i].text, insertion->rows[i].length);
        buffer_add_char(sql, ')');
    }
    buffer_add_text(sql, insertion->upsert ? insertion->upsert : "");
}

static bool insert_rows(struct target_connection *conn, const struct insertion *insertion,
                        struct error *err)
{
    struct buffer *sql = &conn->sql;
    sql->length = 0;
    my_add_insert(sql, insertion);
    if (sql->length <= conn->most_bytes)
        return target_send(conn, buffer_text(sql), NULL, err) &&
               (insertion->verb || check_warnings((struct mysql_connection *)conn, insertion, err));
    conn->fault = FAULT_ROW;
    return error_set(err, ERROR_FATAL,
                     "it takes %zu bytes as SQL. Raise the target's max_allowed_packet above that",
                     sql->length);
}

static bool my_insert(struct target_connection *conn, const struct insertion *insertion,
                      struct error *err)
{
    if (!insertion->is_lenient)
        return insert_rows(conn, insertion, err);
    if (!target_run(conn, err, "SET @tailrace_mode = @@sql_mode, sql_mode = '" LENIENT_MODE "'"))
        return false;
    bool ok = insert_rows(conn, insertion, err);
    enum fault fault = conn->fault;
    if (!target_run(conn, err, "SET sql_mode = @tailrace_mode"))
        return false;
    conn->fault = fault;
    return ok;
}

static void my_add_single(struct buffer *sql, const char *id, const char *condition)
{
    (void)id;
    buffer_printf(sql, "%s LIMIT 1", condition);
}

static void my_add_likeness(struct buffer *sql, const char *id)
{
    buffer_printf(sql, "LIKE %s", id);
}

const struct driver mysql_driver = {
    .product = "MySQL",
    .separator = ',',
    .null = "NULL",
    .has_charsets = true,
    .has_impossible_dates = true,
    .joins_in_update = true,
    .undoes_statements = true,
    .overriding = "",
    .checksum_function = "CRC32",
    .checksum_cast = "",
    .move_savepoint = "SAVEPOINT tailrace",
    .state_columns = "(job VARBINARY(100), name VARBINARY(1000), value LONGBLOB NOT NULL, "
                     "PRIMARY KEY (job, name)) ENGINE = InnoDB ROW_FORMAT = DYNAMIC",
    .upsert_state = "ON DUPLICATE KEY UPDATE value = VALUES(value)",
    .insert_if_absent = "ON DUPLICATE KEY UPDATE value = value",
    .server_identity = "CONCAT(@tailrace_session, ' ', " SERVER_IDENTITY ")",
    .show_warnings = "SHOW WARNINGS",
    .indexes = &mysql_index_ops,
    .open = my_open,
    .close = my_close,
    .send = my_send,
    .send_script = my_send_script,
    .parse = my_parse,
    .relax = my_relax,
    .is_source = my_is_source,
    .advise = my_advise,
    .add_name = add_quoted_name,
    .add_text = my_add_text,
    .add_value = my_add_value,
    .add_match = my_add_match,
    .add_difference = my_add_difference,
    .add_selection = my_add_selection,
    .add_single = my_add_single,
    .add_upsert = my_add_upsert,
    .insert = my_insert,
    .check_update = my_check_update,
    .add_insert = my_add_insert,
    .inspect = my_inspect,
    .hides_triggers = my_hides_triggers,
    .connection = my_connection,
    .describe = my_describe,
    .has_home = my_has_home,
    .has_dependents = my_has_dependents,
    .find_attached = my_find_attached,
    .replace_table = my_replace_table,
    .add_type = my_add_type,
    .add_layout = my_add_layout,
    .add_likeness = my_add_likeness,
    .create_compact = my_create_compact,
    .alter = my_alter,
    .rename_columns = my_rename_columns,
    .rename_tables = my_rename_tables,
    .can_fill = my_can_fill,
    .additions = &mysql_addition_ops,
    .examine_type = my_examine_type,
    .plan_constraints = my_plan_constraints,
};
