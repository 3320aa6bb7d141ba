/* session.c: the PostgreSQL driver's connection, and what its errors mean. */
#include <errno.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>

#include "cdc/base/clock.h"
#include "cdc/base/text.h"
#include "sinks/postgresql/postgresql.h"

struct pg_link {
    struct link link;
    PGconn *connection;
    const struct endpoint *endpoint;
    struct cancel *cancel;
    int watch, timeout_ms;
    bool is_relaxed, is_lost;
    char server[64];
};

static int first_line(const char *text)
{
    return (int)strcspn(text, "\n");
}

static bool lose(struct pg_link *pg, const char *reason, struct error *err)
{
    pg->is_lost = true;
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
        {"23505", FAULT_DUPLICATE}, {"21", FAULT_DUPLICATE},  {"22", FAULT_ROW},
        {"23", FAULT_ROW},          {"44", FAULT_ROW},        {"54000", FAULT_ROW},
        {"P0", FAULT_ROW},          {"40", FAULT_CONTENTION}, {"55P03", FAULT_CONTENTION},
        {"42P01", FAULT_MISSING},   {"42703", FAULT_MISSING}, {"3F", FAULT_MISSING},
        {"42501", FAULT_DENIED},    {"42601", FAULT_SYNTAX},  {"25001", FAULT_IN_TRANSACTION},
        {"25006", FAULT_READ_ONLY}};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (text_after(state, faults[i].start))
            return faults[i].fault;
    return FAULT_OTHER;
}

static bool fail(struct pg_link *pg, const PGresult *result, struct error *err)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !message || text_after(state, "08") || text_after(state, "57P") ||
        text_equal(state, "25P03"))
        return lose(pg, message ? message : PQerrorMessage(pg->connection), err);
    enum fault fault = pg->link.fault = fault_of(state);
    return error_set(err,
                     fault == FAULT_CONTENTION || fault == FAULT_READ_ONLY ? ERROR_TRANSIENT
                     : fault == FAULT_DENIED                               ? ERROR_SETUP
                                                                           : ERROR_FATAL,
                     "%s (PostgreSQL error %s)", message, state);
}

/* Sets *result to NULL after the last. */
static bool await_result(struct pg_link *pg, PGresult **result, struct error *err)
{
    while (PQisBusy(pg->connection)) {
        int ready = poll(&(struct pollfd){PQsocket(pg->connection), POLLIN, 0}, 1, pg->timeout_ms);
        if (!ready)
            return lose(pg, "it has not answered in time", err);
        if (ready > 0 && !PQconsumeInput(pg->connection))
            return lose(pg, PQerrorMessage(pg->connection), err);
    }
    *result = PQgetResult(pg->connection);
    return true;
}

static void take_row(const PGresult *result, const struct taker *taker)
{
    int count = PQnfields(result);
    struct cell *cells = memory_zeroed((size_t)count, sizeof *cells);
    for (int i = 0; i < count; i++)
        if (!PQgetisnull(result, 0, i))
            cells[i] = (struct cell){PQgetvalue(result, 0, i), (size_t)PQgetlength(result, 0, i)};
    taker->take(taker->context, cells);
    free(cells);
}

/* `copied` is for a COPY that asks for its input. */
static bool take_result(struct pg_link *pg, const PGresult *result, const struct taker *taker,
                        const struct buffer *copied, struct error *err)
{
    switch (PQresultStatus(result)) {
    case PGRES_SINGLE_TUPLE:
        if (taker)
            take_row(result, taker);
        return true;
    case PGRES_COPY_IN:
        return ((!copied || PQputCopyData(pg->connection, copied->data, (int)copied->length) > 0) &&
                PQputCopyEnd(pg->connection, copied ? NULL : "there is no input") > 0) ||
               lose(pg, PQerrorMessage(pg->connection), err);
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

static bool collect(struct pg_link *pg, bool was_sent, const struct taker *taker,
                    const struct buffer *copied, struct error *err)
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
        ok = ok && take_result(pg, result, taker, copied, err);
    }
    return ok;
}

static bool pg_send(struct link *link, const char *sql, const struct taker *taker,
                    struct error *err)
{
    struct pg_link *pg = (struct pg_link *)link;
    if (text_equal(sql, "ROLLBACK") || text_equal(sql, "COMMIT"))
        pg->is_relaxed = false; /* see pg_relax */
    return collect(pg, !pg->is_lost && PQsendQuery(pg->connection, sql), taker, NULL, err);
}

static bool pg_parse(struct link *link, const char *sql, struct error *err)
{
    struct pg_link *pg = (struct pg_link *)link;
    return collect(pg, PQsendPrepare(pg->connection, "", sql, 0, NULL), NULL, NULL, err);
}

static bool pg_insert(struct link *link, const struct insertion *insertion, struct error *err)
{
    struct pg_link *pg = (struct pg_link *)link;
    struct buffer *sql = &link->sql, head = {0};
    sql->length = 0;
    if (insertion->upsert) {
        buffer_printf(sql, "INSERT INTO %s%s VALUES ", insertion->into, link->driver->overriding);
        for (size_t i = 0; i < insertion->count; i++) {
            buffer_add_text(sql, i ? "," : "");
            pg_add_tuple(sql, &insertion->rows[i]);
        }
        buffer_add_text(sql, insertion->upsert);
        return link_send(link, buffer_text(sql), NULL, err);
    }
    for (size_t i = 0; i < insertion->count; i++) {
        buffer_add(sql, insertion->rows[i].text, insertion->rows[i].length);
        buffer_add_char(sql, '\n');
    }
    buffer_printf(&head, "COPY %s FROM STDIN", insertion->into);
    link->fault = FAULT_OTHER;
    bool ok = collect(pg, PQsendQuery(pg->connection, buffer_text(&head)), NULL, sql, err);
    buffer_free(&head);
    return ok;
}

/* Only for the transaction, and only for tables that need it, since it also silences triggers. */
static bool pg_relax(struct link *link, bool relaxes, struct error *err)
{
    struct pg_link *pg = (struct pg_link *)link;
    if (!relaxes && !pg->is_relaxed)
        return true;
    pg->is_relaxed = relaxes;
    if (link_run(link, err, "SET LOCAL session_replication_role = %s",
                 relaxes ? "replica" : "DEFAULT"))
        return true;
    char *user = driver_id(link->driver, NULL, PQuser(pg->connection));
    if (link->fault == FAULT_DENIED)
        error_set(
            err, ERROR_SETUP,
            "rows arrive in an order that its foreign keys would refuse, and the user may not "
            "suspend them. Run on the target: GRANT SET ON PARAMETER session_replication_role "
            "TO %s; or drop them",
            user);
    free(user);
    return false;
}

static void pg_close(struct link *link)
{
    struct pg_link *pg = (struct pg_link *)link;
    PQfinish(pg->connection);
    cancel_unwatch(pg->cancel, pg->watch);
    free(pg);
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

static bool explain_login(const struct pg_link *pg, bool has_worked, struct error *err)
{
    const char *whole = PQerrorMessage(pg->connection), *reason = strstr(whole, "failed: ");
    reason = reason ? reason + strlen("failed: ") : whole;
    enum login_fault fault = LOGIN_UNREACHABLE;
    if (strstr(whole, "password") || strstr(whole, "authentication"))
        fault = LOGIN_PASSWORD;
    else if (strstr(whole, "pg_hba"))
        fault = LOGIN_HOST;
    else if (strstr(whole, "does not exist") || strstr(whole, "permi"))
        fault = LOGIN_OTHER;
    else if (!has_worked && (strstr(whole, "certificate") || strstr(whole, "support SSL")))
        fault = LOGIN_TLS;
    char *line = string_slice(reason, (size_t)first_line(reason));
    endpoint_refused(pg->endpoint, fault, line, err);
    free(line);
    return false;
}

static bool log_in(struct pg_link *pg, bool has_worked, struct error *err)
{
    static const char *const modes[] = {"disable", "prefer", "require", "verify-ca", "verify-full"};
    const struct endpoint *endpoint = pg->endpoint;
    char port[8], timeout_ms[16];
    snprintf(port, sizeof port, "%u", endpoint->port);
    snprintf(timeout_ms, sizeof timeout_ms, "%d", pg->timeout_ms < 0 ? 0 : pg->timeout_ms);
    const char *const settings[][2] = {{"host", endpoint->host},
                                       {"port", port},
                                       {"user", endpoint->user},
                                       {"password", endpoint->password},
                                       {"dbname", endpoint->database},
                                       {"sslmode", modes[endpoint->tls.mode]},
                                       {"sslrootcert", endpoint->tls.ca},
                                       {"sslcert", endpoint->tls.cert},
                                       {"sslkey", endpoint->tls.key},
                                       {"connect_timeout", "10"},
                                       {"keepalives_idle", "60"},
                                       {"tcp_user_timeout", timeout_ms},
                                       {"fallback_application_name", "tailrace"},
                                       {NULL, NULL}};
    const char *names[COUNT_OF(settings)], *values[COUNT_OF(settings)];
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        names[i] = settings[i][0];
        values[i] = settings[i][1];
    }
    if (PQstatus(pg->connection = PQconnectdbParams(names, values, false)) != CONNECTION_OK)
        return explain_login(pg, has_worked, err);
    PQsetNoticeProcessor(pg->connection, ignore_notice, NULL);
    pg->watch = cancel_watch(pg->cancel, PQsocket(pg->connection));
    const char *version = PQparameterStatus(pg->connection, "server_version");
    snprintf(pg->server, sizeof pg->server, "PostgreSQL %.*s", (int)strcspn(version, " "), version);
    return true;
}

/* The user's statements may change anything but how values are read. */
static bool configure(struct link *link, const struct job *job, struct error *err)
{
    if (!link_run(link, err,
                  "SET client_encoding = 'UTF8'; SET statement_timeout = 0;"
                  " SET default_transaction_isolation = 'read committed';"
                  " SET idle_in_transaction_session_timeout = '%ds'",
                  LINK_IDLE_S))
        return false;
    for (size_t i = 0; i < job->sink.session.count; i++) {
        if (link_send(link, job->sink.session.items[i], NULL, err))
            continue;
        err->kind = err->kind == ERROR_FATAL ? ERROR_SETUP : err->kind;
        return error_wrap(err, "sink.session[%zu]", i);
    }
    return link_run(link, err,
                    "SET client_encoding = 'UTF8'; %s SET DateStyle = 'ISO';"
                    " SET IntervalStyle = 'postgres'; SET extra_float_digits = 3;"
                    " SET bytea_output = 'hex'",
                    job_has_queries(job) ? "" : "SET TimeZone = 'UTC';");
}

static struct link *pg_open(const struct hookup *hookup, enum purpose purpose, struct error *err)
{
    const struct endpoint *endpoint = &hookup->job->sink.endpoint;
    struct pg_link *pg = memory_zeroed(1, sizeof *pg);
    *pg = (struct pg_link){
        .link = {.driver = &postgresql_driver, .most_bytes = SIZE_MAX, .server = pg->server},
        .endpoint = endpoint,
        .cancel = hookup->cancel,
        .watch = -1,
        .timeout_ms = purpose >= PURPOSE_DDL ? -1 : (int)endpoint->timeout_s * 1000};
    struct link *link = &pg->link;
    if (!cancel_check(pg->cancel, err) || !log_in(pg, hookup->has_worked, err) ||
        !configure(link, hookup->job, err))
        link_close(&link);
    return link;
}

static bool pg_is_source(struct link *link, struct connection *source, bool *answer,
                         struct error *err)
{
    (void)link, (void)source, (void)err;
    *answer = false;
    return true;
}

static bool pg_advise(struct link *link, const char *db, const char *name, struct error *err)
{
    if (link->fault != FAULT_DENIED)
        return false;
    const struct pg_link *pg = (struct pg_link *)link;
    bool needs_home = strstr(err->message, "for database") != NULL;
    char *user = driver_id(link->driver, NULL, PQuser(pg->connection));
    char *home = driver_id(link->driver, NULL, db),
         *id = driver_id(link->driver, db, name ? name : "");
    struct buffer remedy = {0};
    if (needs_home)
        buffer_printf(&remedy, "CREATE SCHEMA %s AUTHORIZATION %s;", home, user);
    else if (!name || strstr(err->message, "for schema"))
        buffer_printf(&remedy, "GRANT USAGE, CREATE ON SCHEMA %s TO %s;", home, user);
    else if (strstr(err->message, "owner"))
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

static bool pg_can_fill(const struct column *column)
{
    (void)column;
    return true;
}

const struct driver postgresql_driver = {
    .product = "PostgreSQL",
    .separator = '\t',
    .null = "\\N",
    .has_transactional_ddl = true,
    .longest_name = 63,
    .overriding = " OVERRIDING SYSTEM VALUE",
    .state_columns = "(job text, name text, value text NOT NULL, PRIMARY KEY (job, name))",
    .upsert_state = "ON CONFLICT (job, name) DO UPDATE SET value = EXCLUDED.value",
    .insert_if_absent = "ON CONFLICT DO NOTHING",
    .server_identity = "pg_postmaster_start_time()",
    .open = pg_open,
    .close = pg_close,
    .send = pg_send,
    .parse = pg_parse,
    .relax = pg_relax,
    .is_source = pg_is_source,
    .advise = pg_advise,
    .move_savepoint = "RELEASE SAVEPOINT tailrace; SAVEPOINT tailrace",
    .add_name = pg_add_name,
    .add_text = pg_add_text,
    .add_value = pg_add_value,
    .add_match = pg_add_match,
    .add_selection = pg_add_selection,
    .add_single = pg_add_single,
    .add_upsert = pg_add_upsert,
    .insert = pg_insert,
    .describe = pg_describe,
    .has_home = pg_has_home,
    .is_entangled = pg_is_entangled,
    .add_type = pg_add_type,
    .add_layout = pg_add_layout,
    .add_likeness = pg_add_likeness,
    .alter = pg_alter,
    .rename_columns = pg_rename_columns,
    .rename_tables = pg_rename_tables,
    .can_fill = pg_can_fill,
};
