/* session.c: the PostgreSQL driver's connection, and what its errors mean.
 *
 * On a direct connection the settings are made once. Behind a pooler, every statement runs in a
 * transaction that begins by making them with SET LOCAL, so that they follow the job to whichever
 * server connection it gets, and reach none of the pool's other clients. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include "common/base/text.h"
#include "sinks/database/column_types.h"
#include "sinks/database/postgresql/chosen_type.h"
#include "sinks/database/postgresql/constraints.h"
#include "sinks/database/postgresql/login.h"
#include "sinks/database/postgresql/pooler.h"
#include "sinks/database/postgresql/postgresql.h"
#include "sinks/database/postgresql/rows.h"
#include "sinks/database/postgresql/views.h"
#include "sinks/database/target_index.h"

#define POOLER_REMEDY "or name the server itself in sink.url"

struct pg_connection {
    struct target_connection conn;
    PGconn *connection;
    const struct endpoint *endpoint;
    struct cancel *cancel;
    int watch, timeout_ms;
    bool is_relaxed, is_lost, is_pooled, has_user_settings, needs_all_rows, keeps_time_zone;
    struct buffer begin;            /* behind a pooler: BEGIN, and the settings */
    struct buffer replication_role; /* as the settings leave it */
    char server[64];
};

static int first_line(const char *text)
{
    return (int)strcspn(text, "\n");
}

static bool lose(struct pg_connection *pg, const char *reason, struct error *err)
{
    pg->is_lost = true;
    pg->conn.fault = FAULT_OTHER;
    return cancel_check(pg->cancel, err) &&
           error_set(
               err, ERROR_TRANSIENT,
               "lost the connection to %s:%u (%.*s). Check the server and the network; if they "
               "are only slow, raise sink.timeoutSeconds",
               pg->endpoint->host, pg->endpoint->port, first_line(reason), reason);
}

static enum fault fault_of(const char *state)
{
    static const struct {
        const char *start;
        enum fault fault;
    } faults[] = {
        {"23505", FAULT_DUPLICATE},
        {"21", FAULT_DUPLICATE},
        {"22", FAULT_ROW},
        {"23", FAULT_ROW},
        {"44", FAULT_ROW},
        {"54000", FAULT_ROW},
        {"P0", FAULT_ROW},
        {"40", FAULT_CONTENTION},
        {"55P03", FAULT_CONTENTION},
        {"42P01", FAULT_MISSING},
        {"42703", FAULT_MISSING},
        {"3F", FAULT_MISSING},
        {"42501", FAULT_DENIED},
        {"42601", FAULT_SYNTAX},
        /* There are too many columns, no cast or no operator class, or something depends on it. */
        {"54011", FAULT_DEFINITION},
        {"42804", FAULT_DEFINITION},
        {"42846", FAULT_DEFINITION},
        {"42704", FAULT_DEFINITION},
        {"2BP01", FAULT_DEFINITION},
        {"0A000", FAULT_DEFINITION},
        {"25001", FAULT_IN_TRANSACTION},
        {"25006", FAULT_READ_ONLY},
        /* The server lacks resources, memory or connections, or has cancelled the statement. */
        {"53000", FAULT_BUSY},
        {"53200", FAULT_BUSY},
        {"53300", FAULT_BUSY},
        {"57014", FAULT_BUSY}};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (text_after(state, faults[i].start))
            return faults[i].fault;
    return FAULT_OTHER;
}

/* An error without a state is libpq's own. The server closes the connection after any that is
 * FATAL, as for a shutdown or for its timeouts 25P03 and 25P04; poolers use the class 08. */
static bool ends_session(const PGresult *result, const char *state)
{
    const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
    return !state || text_equal(severity, "FATAL") || text_equal(severity, "PANIC") ||
           text_after(state, "08") || text_after(state, "57P") || text_equal(state, "25P03") ||
           text_equal(state, "25P04");
}

static bool fail(struct pg_connection *pg, const PGresult *result, struct error *err)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!message || ends_session(result, state))
        return lose(pg, message ? message : PQerrorMessage(pg->connection), err);
    enum fault fault = pg->conn.fault = fault_of(state);
    return error_set(err,
                     fault_may_pass(fault)   ? ERROR_TRANSIENT
                     : fault == FAULT_DENIED ? ERROR_SETUP
                                             : ERROR_FATAL,
                     "%s (PostgreSQL error %s)", message, state);
}

/* Sets *result to NULL after the last. */
static bool await_result(struct pg_connection *pg, PGresult **result, struct error *err)
{
    while (PQisBusy(pg->connection)) {
        int ready = poll(&(struct pollfd){PQsocket(pg->connection), POLLIN, 0}, 1, pg->timeout_ms);
        if (!ready)
            return lose(pg, "it has not answered in time", err);
        if (ready < 0 && errno != EINTR)
            return lose(pg, strerror(errno), err);
        if (ready > 0 && !PQconsumeInput(pg->connection))
            return lose(pg, PQerrorMessage(pg->connection), err);
    }
    *result = PQgetResult(pg->connection);
    return true;
}

static void take_row(const PGresult *result, int row, const struct row_handler *handler)
{
    int count = PQnfields(result);
    struct cell *cells = memory_zeroed((size_t)count, sizeof *cells);
    for (int i = 0; i < count; i++)
        if (!PQgetisnull(result, row, i))
            cells[i] =
                (struct cell){PQgetvalue(result, row, i), (size_t)PQgetlength(result, row, i)};
    handler->take(handler->context, cells);
    free(cells);
}

static bool put_piece(void *connection, const char *bytes, size_t length)
{
    return PQputCopyData(connection, bytes, (int)length) > 0;
}

/* `copied` is for a COPY that asks for its input. */
static bool take_result(struct pg_connection *pg, PGresult *result,
                        const struct row_handler *handler, const struct insertion *copied,
                        struct error *err)
{
    switch (PQresultStatus(result)) {
    case PGRES_SINGLE_TUPLE:
    case PGRES_TUPLES_OK: /* it has the rows if libpq has refused to give them one by one */
        for (int row = 0; handler && row < PQntuples(result); row++)
            take_row(result, row, handler);
        return true;
    case PGRES_COMMAND_OK:
        if (*PQcmdTuples(result))
            pg->conn.affected_rows = strtoull(PQcmdTuples(result), NULL, 10);
        return true;
    case PGRES_COPY_IN:
        if ((copied && !pg_copy_rows(copied, &(struct copy_output){&pg->conn.sql, put_piece,
                                                                   pg->connection})) ||
            PQputCopyEnd(pg->connection, copied ? NULL : "there is no input") <= 0)
            return lose(pg, PQerrorMessage(pg->connection), err);
        return copied || error_set(err, ERROR_SETUP, "there is no input for COPY FROM STDIN");
    case PGRES_COPY_OUT:
    case PGRES_COPY_BOTH:
        pg->is_lost = true;
        return error_set(err, ERROR_SETUP, "nothing reads the output of COPY TO STDOUT");
    case PGRES_FATAL_ERROR:
    case PGRES_BAD_RESPONSE:
        return fail(pg, result, err);
    default:
        return true;
    }
}

static bool collect(struct pg_connection *pg, bool was_sent, const struct row_handler *handler,
                    const struct insertion *copied, struct error *err)
{
    if (!was_sent)
        return lose(pg, PQerrorMessage(pg->connection), err);
    bool ok = true;
    PQsetSingleRowMode(pg->connection);
    for (PGresult *result = NULL; !pg->is_lost; PQclear(result)) {
        if (!await_result(pg, &result, err))
            return false;
        if (!result)
            break;
        ok = ok && take_result(pg, result, handler, copied, err);
    }
    return ok;
}

static bool query(struct pg_connection *pg, const char *sql, const struct row_handler *handler,
                  struct error *err)
{
    return collect(pg, !pg->is_lost && PQsendQuery(pg->connection, sql), handler, NULL, err);
}

/* The unnamed statement leaves nothing behind that could get in another client's way. */
static bool prepare(struct pg_connection *pg, const char *sql, struct error *err)
{
    return collect(pg, !pg->is_lost && PQsendPrepare(pg->connection, "", sql, 0, NULL), NULL, NULL,
                   err);
}

static bool is_between_pooled_transactions(const struct pg_connection *pg)
{
    return pg->is_pooled && PQtransactionStatus(pg->connection) == PQTRANS_IDLE;
}

static bool begin_pooled(struct pg_connection *pg, struct error *err)
{
    return query(pg, buffer_text(&pg->begin), NULL, err) || target_finish(&pg->conn, false, err);
}

/* A statement that refuses a transaction, such as VACUUM, has to go without the settings. The job's
 * own are about values, which such a statement has none of. */
static bool send_pooled(struct pg_connection *pg, const char *sql,
                        const struct row_handler *handler, struct error *err)
{
    if (!begin_pooled(pg, err))
        return false;
    if (target_finish(&pg->conn, query(pg, sql, handler, err), err))
        return true;
    if (pg->conn.fault != FAULT_IN_TRANSACTION)
        return false;
    if (!pg->has_user_settings)
        return query(pg, sql, handler, err);
    return error_set(err, ERROR_SETUP,
                     "%s, and behind a pooler sink.session holds only inside one. Move those "
                     "settings to ALTER ROLE ... SET, " POOLER_REMEDY,
                     err->message);
}

static bool pg_send(struct target_connection *conn, const char *sql,
                    const struct row_handler *handler, struct error *err)
{
    struct pg_connection *pg = (struct pg_connection *)conn;
    bool commits = text_equal(sql, "COMMIT"), ends = commits || text_equal(sql, "ROLLBACK");
    if (ends)
        pg->is_relaxed = false; /* see pg_relax */
    /* The server would answer this COMMIT by rolling back, and report no error. */
    if (commits && PQtransactionStatus(pg->connection) == PQTRANS_INERROR)
        return query(pg, "ROLLBACK", NULL, err) &&
               error_set(err, ERROR_FATAL, "the target has rolled the transaction back");
    if (ends || !is_between_pooled_transactions(pg))
        return query(pg, sql, handler, err);
    return text_equal(sql, "BEGIN") ? begin_pooled(pg, err) : send_pooled(pg, sql, handler, err);
}

static bool pg_send_script(struct target_connection *conn, const char *sql,
                           struct script_answer *answers, size_t count, size_t *answered,
                           struct error *err)
{
    struct pg_connection *pg = (struct pg_connection *)conn;
    if (pg->is_lost || !PQsendQuery(pg->connection, sql))
        return lose(pg, PQerrorMessage(pg->connection), err);
    bool ok = true;
    for (PGresult *result = NULL; !pg->is_lost; PQclear(result)) {
        if (!await_result(pg, &result, err))
            return false;
        if (!result)
            break;
        if ((ok = ok && take_result(pg, result, NULL, NULL, err)) && *answered < count)
            answers[(*answered)++] =
                (struct script_answer){conn->affected_rows, PQntuples(result) > 0};
    }
    return ok;
}

static bool pg_parse(struct target_connection *conn, const char *sql, struct error *err)
{
    struct pg_connection *pg = (struct pg_connection *)conn;
    conn->fault = FAULT_OTHER;
    if (!is_between_pooled_transactions(pg))
        return prepare(pg, sql, err);
    if (pooler_would_leak(sql))
        return error_set(err, ERROR_SETUP,
                         "behind a pooler, what it leaves in the session would reach the pool's "
                         "other clients. Put a SET in sink.session, " POOLER_REMEDY);
    return begin_pooled(pg, err) && target_finish(conn, prepare(pg, sql, err), err);
}

static bool send_with(struct pg_connection *pg, const char *sql,
                      const struct parameters *parameters, struct error *err)
{
    enum { BYTEA = 17, BINARY = 1 };
    size_t count = parameters->count;
    Oid *types = memory_zeroed(count, sizeof *types);
    const char **values = memory_zeroed(count, sizeof *values);
    int *lengths = memory_zeroed(count, sizeof *lengths),
        *formats = memory_zeroed(count, sizeof *formats);
    for (size_t i = 0; i < count; i++) {
        types[i] = BYTEA;
        values[i] = parameters->items[i].text;
        lengths[i] = (int)parameters->items[i].length;
        formats[i] = BINARY;
    }
    bool was_sent = !pg->is_lost && PQsendQueryParams(pg->connection, sql, (int)count, types,
                                                      values, lengths, formats, 0);
    free(types);
    free(values);
    free(lengths);
    free(formats);
    return collect(pg, was_sent, NULL, NULL, err);
}

static bool upsert(struct pg_connection *pg, const struct insertion *insertion, struct error *err)
{
    enum { SWOLLEN_BYTES = 4 << 20 }; /* libpq's copy of a row that is worth a new connection */
    struct buffer *sql = &pg->conn.sql;
    struct parameters parameters = {0};
    sql->length = 0;
    pg_add_insert_with(sql, insertion, &parameters);
    pg->conn.is_swollen |= insertion->rows->length >= SWOLLEN_BYTES;
    bool ok = parameters.count ? send_with(pg, buffer_text(sql), &parameters, err)
                               : target_send(&pg->conn, buffer_text(sql), NULL, err);
    free(parameters.items);
    return ok;
}

static bool pg_insert(struct target_connection *conn, const struct insertion *insertion,
                      struct error *err)
{
    struct pg_connection *pg = (struct pg_connection *)conn;
    conn->fault = FAULT_OTHER;
    if (insertion->upsert)
        return upsert(pg, insertion, err);
    char *head = string_printf("COPY %s FROM STDIN", insertion->into);
    bool ok = collect(pg, !pg->is_lost && PQsendQuery(pg->connection, head), NULL, insertion, err);
    free(head);
    return ok;
}

static void pg_add_relax(const struct target_connection *conn, struct buffer *sql, bool relaxes)
{
    const struct buffer *usual = &((const struct pg_connection *)conn)->replication_role;
    buffer_add_text(sql, "SET LOCAL session_replication_role = ");
    buffer_add(sql, relaxes ? "replica" : usual->data, relaxes ? strlen("replica") : usual->length);
}

/* Turns foreign-key checks off only for the transaction, and only for tables that need it, since
 * that also silences triggers. */
static bool pg_relax(struct target_connection *conn, bool relaxes, struct error *err)
{
    struct pg_connection *pg = (struct pg_connection *)conn;
    if (!relaxes && !pg->is_relaxed)
        return true;
    pg->is_relaxed = relaxes;
    conn->sql.length = 0;
    pg_add_relax(conn, &conn->sql, relaxes);
    if (target_send(conn, buffer_text(&conn->sql), NULL, err))
        return true;
    char *user = driver_id(conn->driver, NULL, PQuser(pg->connection));
    if (conn->fault == FAULT_DENIED)
        error_set(
            err, ERROR_SETUP,
            "rows arrive in an order that its foreign keys would refuse, and the user may not "
            "suspend them. Run on the target: GRANT SET ON PARAMETER session_replication_role "
            "TO %s; or drop them",
            user);
    free(user);
    return false;
}

static void pg_close(struct target_connection *conn)
{
    struct pg_connection *pg = (struct pg_connection *)conn;
    PQfinish(pg->connection);
    cancel_unwatch(pg->cancel, pg->watch);
    buffer_free(&pg->begin);
    buffer_free(&pg->replication_role);
    free(pg);
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

static bool log_in(struct pg_connection *pg, const struct connect_options *connect_options,
                   struct error *err)
{
    if (!(pg->connection =
              pg_log_in(connect_options, pg->timeout_ms < 0 ? 0 : pg->timeout_ms, err)))
        return false;
    PQsetNoticeProcessor(pg->connection, ignore_notice, NULL);
    pg->watch = cancel_watch(pg->cancel, PQsocket(pg->connection));
    const char *version = PQparameterStatus(pg->connection, "server_version");
    version = version ? version : "";
    snprintf(pg->server, sizeof pg->server, "PostgreSQL %.*s", (int)strcspn(version, " "), version);
    return true;
}

/* A pooler makes up the process id that it gives at the login, since no one process serves the
 * client. Nothing shows which mode it is in, so it is taken to be transaction mode. */
static bool detect_pooler(struct pg_connection *pg, struct error *err)
{
    return target_finds(&pg->conn, &pg->is_pooled, err, "SELECT WHERE pg_backend_pid() <> %d",
                        PQbackendPID(pg->connection));
}

/* Makes a list of the driver's own settings, which ends with NULL. */
static bool set_own(struct pg_connection *pg, const char *const *statements, struct error *err)
{
    struct buffer sql = {0};
    for (; *statements; statements++)
        if (pg->is_pooled)
            pooler_add_local(&sql, *statements);
        else
            buffer_printf(&sql, "%s;", *statements);
    if (pg->is_pooled)
        buffer_add_text(&pg->begin, buffer_text(&sql));
    bool ok = query(pg, buffer_text(&sql), NULL, err);
    buffer_free(&sql);
    return ok;
}

/* Preparing the statement proves that no second one follows the SET. */
static bool set_users(struct pg_connection *pg, const char *statement, struct error *err)
{
    if (!pg->is_pooled)
        return query(pg, statement, NULL, err);
    size_t start = pg->begin.length;
    if (pooler_add_local(&pg->begin, statement) &&
        prepare(pg, buffer_text(&pg->begin) + start, err))
        return query(pg, buffer_text(&pg->begin) + start, NULL, err);
    return !pg->is_lost &&
           error_set(err, ERROR_SETUP,
                     "behind a pooler, each entry must be one valid SET, since anything else would "
                     "reach the pool's other clients. Rewrite it, " POOLER_REMEDY);
}

/* The user's statements may change anything but how values are read. */
static bool set_all(struct pg_connection *pg, const struct job *job, struct error *err)
{
    enum { FIRST_WITH_TRANSACTION_TIMEOUT = 170000 };
    char idle[64];
    snprintf(idle, sizeof idle, "SET idle_in_transaction_session_timeout = '%ds'",
             CONNECTION_IDLE_S);
    bool has_timeout = PQserverVersion(pg->connection) >= FIRST_WITH_TRANSACTION_TIMEOUT;
    const char *const before[] = {"SET default_transaction_isolation = 'read committed'",
                                  "SET statement_timeout = 0", idle,
                                  has_timeout ? "SET transaction_timeout = 0" : NULL, NULL};
    const char *const after[] = {"SET client_encoding = 'UTF8'",
                                 "SET DateStyle = 'ISO'",
                                 "SET IntervalStyle = 'postgres'",
                                 "SET extra_float_digits = 3",
                                 "SET bytea_output = 'hex'",
                                 pg->keeps_time_zone ? NULL : "SET TimeZone = 'UTC'",
                                 NULL};
    /* This makes it an error, rather than a silent omission, if a policy would hide rows. */
    const char *const all_rows[] = {"SET row_security = off", NULL};
    if (!set_own(pg, before, err) || (pg->needs_all_rows && !set_own(pg, all_rows, err)))
        return false;
    for (size_t i = 0; i < job->sink.session.count; i++) {
        if (set_users(pg, job->sink.session.items[i], err))
            continue;
        err->kind = err->kind == ERROR_FATAL ? ERROR_SETUP : err->kind;
        return error_wrap(err, "sink.session[%zu]", i);
    }
    return set_own(pg, after, err) &&
           target_fetch(&pg->conn, &pg->replication_role, err, "SHOW session_replication_role");
}

/* Behind a pooler, the settings are tried in one transaction, and kept for all later ones. */
static bool configure(struct pg_connection *pg, const struct job *job, struct error *err)
{
    if (!pg->is_pooled)
        return set_all(pg, job, err);
    pg->has_user_settings = job->sink.session.count > 0;
    buffer_add_text(&pg->begin, "BEGIN;");
    return begin_pooled(pg, err) && target_finish(&pg->conn, set_all(pg, job, err), err);
}

static struct target_connection *pg_open(const struct connect_options *connect_options,
                                         enum purpose purpose, struct error *err)
{
    const struct endpoint *endpoint = &connect_options->job->sink.endpoint;
    struct pg_connection *pg = memory_zeroed(1, sizeof *pg);
    *pg = (struct pg_connection){
        .conn = {.driver = &postgresql_driver,
                 .takes_scripts = true,
                 .most_bytes = SIZE_MAX,
                 .server = pg->server},
        .endpoint = endpoint,
        .cancel = connect_options->cancel,
        .watch = -1,
        .needs_all_rows = purpose != PURPOSE_USER && connect_options->needs_all_rows,
        .keeps_time_zone = connect_options->keeps_server_defaults,
        .timeout_ms = purpose >= PURPOSE_DDL ? -1 : (int)endpoint->timeout_s * 1000};
    struct target_connection *conn = &pg->conn;
    if (!cancel_check(pg->cancel, err) || !log_in(pg, connect_options, err) ||
        !detect_pooler(pg, err) || !configure(pg, connect_options->job, err))
        target_close(&conn);
    return conn;
}

static bool pg_is_source(struct target_connection *conn, struct connection *source, bool *answer,
                         struct error *err)
{
    (void)conn, (void)source, (void)err;
    *answer = false;
    return true;
}

static bool pg_advise(struct target_connection *conn, const char *db, const char *name,
                      struct error *err)
{
    if (conn->fault != FAULT_DENIED)
        return false;
    const struct pg_connection *pg = (struct pg_connection *)conn;
    bool needs_home = strstr(err->message, "permission denied for database ") != NULL;
    char *user = driver_id(conn->driver, NULL, PQuser(pg->connection));
    char *home = driver_id(conn->driver, NULL, db),
         *id = driver_id(conn->driver, db, name ? name : "");
    struct buffer remedy = {0};
    if (needs_home)
        buffer_printf(&remedy, "CREATE SCHEMA %s AUTHORIZATION %s;", home, user);
    else if (strstr(err->message, "row-level security"))
        buffer_printf(&remedy, "ALTER ROLE %s BYPASSRLS;", user);
    else if (!name || strstr(err->message, "permission denied for schema "))
        buffer_printf(&remedy, "GRANT USAGE, CREATE ON SCHEMA %s TO %s;", home, user);
    else if (strstr(err->message, "must be owner of "))
        buffer_printf(&remedy, "ALTER TABLE %s OWNER TO %s;", id, user);
    else
        buffer_printf(&remedy, "GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON %s TO %s;", id,
                      user);
    error_set(err, ERROR_SETUP, "%s. Run on the target: %s", err->message, buffer_text(&remedy));
    buffer_free(&remedy);
    free(user);
    free(home);
    free(id);
    return false;
}

/* A row's address is its own only within a partition. */
static void pg_add_single(struct buffer *sql, const char *id, const char *condition)
{
    buffer_printf(sql, "(tableoid, ctid) = (SELECT tableoid, ctid FROM %s WHERE %s LIMIT 1)", id,
                  condition);
}

static void pg_add_likeness(struct buffer *sql, const char *id)
{
    buffer_printf(sql, "(LIKE %s INCLUDING ALL)", id);
}

/* Whether a chosen type can hold the default shows only once the column is there. */
static bool pg_can_fill(const struct column *column)
{
    return !column->chosen_type;
}

const struct driver postgresql_driver = {
    .product = "PostgreSQL",
    .separator = '\t',
    .null = "\\N",
    .has_transactional_ddl = true,
    .skips_rows = true,
    .views_follow_renames = true,
    .substitutes_names = true,
    .earliest_date = "-infinity",
    .lacks_mysql_values = true,
    .longest_key = 2692, /* a B-tree's 2,704 bytes, less the headers of an entry and a value */
    .overriding = " OVERRIDING SYSTEM VALUE",
    .checksum_function = "hashtext",
    .checksum_cast = "::text COLLATE \"C\"",
    .state_columns = "(job text, name text, value text NOT NULL, PRIMARY KEY (job, name))",
    .upsert_state = "ON CONFLICT (job, name) DO UPDATE SET value = EXCLUDED.value",
    .insert_if_absent = "ON CONFLICT DO NOTHING",
    /* As an integer, which no setting prints in another way. */
    .server_identity = "(extract(epoch FROM pg_postmaster_start_time()) * 1000)::bigint",
    /* The server sends its answers once they fill 8 KiB. */
    .script_heartbeat =
        "SELECT repeat(' ', 8192) WHERE clock_timestamp() > statement_timestamp() + '0.5 s'",
    .indexes = &postgresql_index_ops,
    .open = pg_open,
    .close = pg_close,
    .send = pg_send,
    .send_script = pg_send_script,
    .parse = pg_parse,
    .relax = pg_relax,
    .add_relax = pg_add_relax,
    .is_source = pg_is_source,
    .advise = pg_advise,
    .move_savepoint = "RELEASE SAVEPOINT tailrace; SAVEPOINT tailrace",
    .add_name = pg_add_name,
    .add_text = pg_add_text,
    .add_value = pg_add_value,
    .add_match = pg_add_match,
    .add_difference = pg_add_difference,
    .add_selection = pg_add_selection,
    .add_single = pg_add_single,
    .add_upsert = pg_add_upsert,
    .insert = pg_insert,
    .add_insert = pg_add_insert,
    .add_absence = pg_add_absence,
    .add_lacking = pg_add_lacking,
    .inspect = pg_inspect,
    .describe = pg_describe,
    .has_home = pg_has_home,
    .has_dependents = pg_has_dependents,
    .find_attached = pg_find_attached,
    .replace_table = pg_replace_table,
    .has_chosen_type = pg_has_chosen_type,
    .make_type = pg_make_type,
    .add_type = pg_add_type,
    .add_layout = pg_add_layout,
    .add_likeness = pg_add_likeness,
    .alter = pg_alter,
    .rename_columns = pg_rename_columns,
    .rename_tables = pg_rename_tables,
    .can_fill = pg_can_fill,
    .additions = &postgresql_addition_ops,
    .examine_type = pg_examine_type,
    .plan_constraints = pg_plan_constraints,
};
