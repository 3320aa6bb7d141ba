#include "sinks/clickhouse/client.h"

#include "common/base/http.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "sinks/clickhouse/sql.h"
#include "sinks/clickhouse/wire.h"

/* A user's profile must not hide tombstones from the job, nor cut a result short without an error.
 */
#define WHOLE_ANSWERS                                                                              \
    "&select_sequential_consistency=1&final=0&limit=0&offset=0&read_overflow_mode=throw"           \
    "&result_overflow_mode=throw&timeout_overflow_mode=throw&set_overflow_mode=throw"              \
    "&join_overflow_mode=throw&group_by_overflow_mode=throw&sort_overflow_mode=throw"

enum { PATIENT_SILENCE_S = 7 * 86400, HTTPS_PORT = 8443, WEB_PORT = 443 };

/* The server does not offer TLS on a port without it, so "preferred" has to go by the port. */
static bool uses_tls(const struct endpoint *endpoint)
{
    return endpoint->tls.mode > TLS_PREFERRED ||
           (endpoint->tls.mode == TLS_PREFERRED &&
            (endpoint->port == HTTPS_PORT || endpoint->port == WEB_PORT));
}

static void connect_with(struct ch_client *client, const char *password)
{
    const struct endpoint *endpoint = &client->job->sink.endpoint;
    http_client_free(client->brief);
    http_client_free(client->patient);
    string_replace(&client->password, password ? password : "");
    struct http_options options = {.user = endpoint->user,
                                   .password = client->password,
                                   .ca = endpoint->tls.ca,
                                   .cert = endpoint->tls.cert,
                                   .key = endpoint->tls.key,
                                   .trusts_any_certificate = endpoint->tls.mode == TLS_REQUIRED,
                                   .trusts_any_host = endpoint->tls.mode == TLS_REQUIRED ||
                                                      endpoint->tls.mode == TLS_VERIFY_CA,
                                   .silence_s = (long)endpoint->timeout_s,
                                   .cancel = client->stop,
                                   .cancel_patience_ms = 5000};
    client->brief = http_client_new(&options);
    options.silence_s = PATIENT_SILENCE_S;
    client->patient = http_client_new(&options);
}

static enum error_kind kind_of(const struct ch_client *client, long status)
{
    /* The server is busy, stopping, short of memory, or cut off from its keeper or its storage. */
    static const int transient[] = {159, 201, 202, 203, 209, 210, 225, 236, 241,
                                    242, 244, 252, 279, 285, 286, 319, 341, 394,
                                    425, 439, 473, 499, 517, 692, 745, 999};
    static const int refused_login[] = {192, 193, 194, 195, 516};
    static const int denied[] = {164, 291, CH_ACCESS_DENIED};
    int code = client->code;
    for (size_t i = 0; i < COUNT_OF(transient); i++)
        if (code == transient[i])
            return ERROR_TRANSIENT;
    for (size_t i = 0; i < COUNT_OF(denied); i++)
        if (code == denied[i])
            return ERROR_SETUP;
    bool is_login = !code && (status == 401 || status == 403);
    for (size_t i = 0; i < COUNT_OF(refused_login); i++)
        is_login |= code == refused_login[i];
    if (is_login) /* a password that has worked may have expired, and is then read again */
        return client->has_logged_in ? ERROR_TRANSIENT : ERROR_SETUP;
    return code || (status < 500 && status != 408 && status != 429) ? ERROR_FATAL : ERROR_TRANSIENT;
}

static bool refuse(struct ch_client *client, struct http_response *response, struct error *err)
{
    enum { SHOWN_BYTES = 600 };
    char *message = buffer_text(&response->body);
    const char *number = text_after(message, "Code: ");
    client->code = number ? (int)strtol(number, NULL, 10) : 0;
    client->is_views_fault = strstr(message, " view ") != NULL;
    char *version = strstr(message, " (version ");
    message[version ? version - message : (ptrdiff_t)strcspn(message, "\n")] = '\0';
    text_make_valid(message);
    size_t length = utf8_prefix(message, SHOWN_BYTES);
    message[length - (length && message[length - 1] == '.')] = '\0';
    if (client->code)
        return error_set(err, kind_of(client, response->status), "ClickHouse says: %s", message);
    return error_set(err, kind_of(client, response->status),
                     "the answer has the HTTP status %ld: %s", response->status, message);
}

static bool exchange(struct ch_client *client, bool is_long, struct http_request *request,
                     struct error *err)
{
    struct http_response response;
    request->method = "POST";
    client->code = 0;
    bool ok = http_send(is_long ? client->patient : client->brief, request, &response, err) &&
              (response.status == 200 || refuse(client, &response, err));
    /* An error that comes after the first rows can only follow them. */
    if (ok && response.body.length && request->consume)
        ok = error_set(err, ERROR_TRANSIENT, "ClickHouse's answer ends within a row");
    buffer_free(&response.body);
    return ok;
}

struct row_reader {
    const struct ch_rows *rows;
    struct ch_cell *cells;
};

/* False if the value has yet to arrive whole. */
static bool take_cell(const struct ch_type *type, const char **next, const char *end,
                      struct ch_cell *cell)
{
    *cell = (struct ch_cell){0};
    if (type->nullable && *next == end)
        return false;
    if (type->nullable && *(*next)++)
        return true;
    uint64_t count = type->width, size = type->kind == CH_VECTOR ? sizeof(float) : 1;
    if ((!count && !wire_take_varint(next, end, &count)) || count > (uint64_t)(end - *next) / size)
        return false;
    *cell = (struct ch_cell){*next, count * size};
    *next += cell->length;
    return true;
}

static bool take_rows(void *context, struct buffer *body, struct error *err)
{
    static const struct ch_type string = {.kind = CH_STRING};
    const struct row_reader *reader = context;
    const struct ch_rows *rows = reader->rows;
    const char *row = body->data, *next = row, *end = row + body->length;
    for (size_t i = 0;
         take_cell(rows->types ? &rows->types[i] : &string, &next, end, &reader->cells[i]);
         i = (i + 1) % rows->width) {
        if (i + 1 < rows->width)
            continue;
        if (!rows->take(rows->context, reader->cells, err))
            return false;
        row = next;
    }
    if (row != body->data)
        memmove(body->data, row, body->length = (size_t)(end - row));
    return true;
}

/* Sends a statement, and gives any rows to `rows`. */
static bool send_statement(struct ch_client *client, bool is_long, const struct ch_rows *rows,
                           struct error *err, const char *format, va_list arguments)
{
    struct buffer sql = {0};
    ch_add_sql_list(&sql, format, arguments);
    log_debug("ClickHouse is asked: %.300s", buffer_text(&sql));
    if (rows)
        buffer_add_text(&sql, " FORMAT RowBinary");
    struct row_reader reader = {rows, memory_zeroed(rows ? rows->width : 1, sizeof *reader.cells)};
    /* The server then holds an answer back until it knows the status. */
    char *url = string_printf("%s?wait_end_of_query=%d" WHOLE_ANSWERS, client->url,
                              !rows || !rows->is_long);
    struct http_request request = {
        .url = url,
        .headers = (const char *[]){"Content-Type: text/plain", "Expect:", NULL},
        .body = &sql,
        .consume = rows ? take_rows : NULL,
        .context = &reader,
        .is_unrepeatable = !rows};
    bool ok = exchange(client, is_long, &request, err);
    free(url);
    free(reader.cells);
    buffer_free(&sql);
    return ok;
}

#define SEND(is_long, rows)                                                                        \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    bool ok = send_statement(client, is_long, rows, err, format, arguments);                       \
    va_end(arguments)

bool ch_run_long(struct ch_client *client, struct error *err, const char *format, ...)
{
    SEND(true, NULL);
    return ok;
}

bool ch_run(struct ch_client *client, struct error *err, const char *format, ...)
{
    SEND(false, NULL);
    return ok;
}

bool ch_select(struct ch_client *client, const struct ch_rows *rows, struct error *err,
               const char *format, ...)
{
    SEND(rows->is_long, rows);
    return ok;
}

struct fetched {
    struct strings *values;
    size_t width;
};

static bool take_texts(void *context, const struct ch_cell *cells, struct error *err)
{
    (void)err;
    const struct fetched *fetched = context;
    for (size_t i = 0; i < fetched->width; i++)
        strings_add(fetched->values, cells[i].bytes, cells[i].length);
    return true;
}

bool ch_fetch(struct ch_client *client, size_t width, struct strings *values, struct error *err,
              const char *format, ...)
{
    struct ch_rows rows = {width, .take = take_texts, .context = &(struct fetched){values, width}};
    SEND(false, &rows);
    return ok;
}

static bool take_number(void *number, const struct ch_cell *cells, struct error *err)
{
    (void)err;
    *(uint64_t *)number = wire_number(cells->bytes, sizeof(uint64_t));
    return true;
}

bool ch_fetch_number(struct ch_client *client, uint64_t *number, struct error *err,
                     const char *format, ...)
{
    static const struct ch_type type = {CH_INTEGER, .width = sizeof *number};
    struct ch_rows rows = {1, &type, take_number, number, .is_long = false};
    *number = 0;
    SEND(true, &rows);
    return ok;
}

bool ch_insert(struct ch_client *client, const char *statement, const struct buffer *body,
               struct error *err)
{
    char *query = http_escape(statement), *url = string_printf("%s?query=%s", client->url, query);
    struct http_request request = {.url = url,
                                   .headers =
                                       (const char *[]){"Content-Type: application/octet-stream",
                                                        "Content-Encoding: zstd", "Expect:", NULL},
                                   .body = body,
                                   .is_unrepeatable = !job_source_kind(client->job)->can_resume};
    bool ok = exchange(client, false, &request, err);
    free(url);
    free(query);
    return ok;
}

bool ch_make_database(struct ch_client *client, const char *db, struct error *err)
{
    uint64_t exists;
    return ch_fetch_number(client, &exists, err,
                           "SELECT count() FROM system.databases WHERE name = %T", db) &&
           (exists || ch_run(client, err, "CREATE DATABASE IF NOT EXISTS %N", db));
}

/* The statement takes no FORMAT, and answers with a digit on a line. */
bool ch_ask_grant(struct ch_client *client, const char *rights, const char *id, bool *is_granted,
                  struct error *err)
{
    struct buffer sql = {0};
    struct http_response response;
    ch_add_sql(&sql, "CHECK GRANT %s ON %s", rights, id);
    struct http_request request = {
        "POST", client->url, (const char *[]){"Content-Type: text/plain", NULL}, .body = &sql};
    client->code = 0;
    bool ok = http_send(client->brief, &request, &response, err) &&
              (response.status == 200 || refuse(client, &response, err));
    *is_granted = ok && *buffer_text(&response.body) == '1';
    buffer_free(&response.body);
    buffer_free(&sql);
    return ok;
}

bool ch_client_missed_object(const struct ch_client *client)
{
    return !client->is_views_fault &&
           (client->code == CH_UNKNOWN_TABLE || client->code == CH_UNKNOWN_DATABASE ||
            client->code == CH_NO_SUCH_COLUMN || client->code == CH_UNKNOWN_IDENTIFIER);
}

/* Time64 left its experimental setting in version 25.12. */
static bool read_features(struct ch_client *client, const struct strings *values, struct error *err)
{
    if (values->count != 3)
        return error_set(err, ERROR_FATAL, "the answer is not ClickHouse's");
    char *rest;
    long year = strtol(values->items[0], &rest, 10), month = *rest ? strtol(rest + 1, NULL, 10) : 0;
    string_replace(&client->features.zone, values->items[1]);
    client->features.has_time = 100 * year + month >= 2512;
    client->features.has_all_years = text_equal(values->items[2], "0001-01-01 9999-12-31 23:59:59");
    return 100 * year + month >= 2403 ||
           error_set(err, ERROR_FATAL, "it has version %s, and the job needs 24.3 or later",
                     values->items[0]);
}

static bool try_password(void *context, const char *password, struct error *err)
{
    struct ch_client *client = context;
    struct strings values = {0};
    connect_with(client, password);
    bool ok = ch_fetch(client, 3, &values, err,
                       "SELECT version(), timezone(), concat(toString(toDate32('0001-01-01')), ' ',"
                       " toString(toDateTime64('9999-12-31 23:59:59', 0, 'UTC')))") &&
              read_features(client, &values, err);
    strings_free(&values);
    if (ok || err->kind == ERROR_CANCELLED)
        return ok;
    struct error cause = *err;
    enum login_fault fault = cause.kind == ERROR_TRANSIENT ? LOGIN_UNREACHABLE
                             : cause.kind != ERROR_SETUP   ? LOGIN_OTHER
                             : client->code || text_after(cause.message, "the answer")
                                 ? LOGIN_PASSWORD
                                 : LOGIN_TLS;
    return endpoint_refused(&client->job->sink.endpoint, fault, cause.message, err);
}

bool ch_client_open(struct ch_client *client, const struct job *job, struct cancel *stop,
                    struct error *err)
{
    const struct endpoint *endpoint = &job->sink.endpoint;
    bool is_ipv6 = strchr(endpoint->host, ':') != NULL;
    *client = (struct ch_client){job, stop,
                                 .url = string_printf("%s://%s%s%s:%u/",
                                                      uses_tls(endpoint) ? "https" : "http",
                                                      is_ipv6 ? "[" : "", endpoint->host,
                                                      is_ipv6 ? "]" : "", endpoint->port)};
    return client->has_logged_in = endpoint_log_in(endpoint, stop, try_password, client, err);
}

void ch_client_clone(struct ch_client *clone, const struct ch_client *client)
{
    *clone = (struct ch_client){client->job, client->stop, .url = string_copy(client->url),
                                .has_logged_in = true};
    connect_with(clone, client->password);
}

void ch_client_free(struct ch_client *client)
{
    http_client_free(client->brief);
    http_client_free(client->patient);
    free(client->url);
    free(client->password);
    free(client->features.zone);
    *client = (struct ch_client){0};
}
