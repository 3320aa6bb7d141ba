#include "cli/web/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

#include "cdc/base/log.h"
#include "cdc/base/text.h"
#include "cli/web/metrics.h"
#include "cli/web/page.h"

#define PLAIN "text/plain; charset=utf-8"
#define JSON "application/json"

enum { MOST_CONNECTIONS = 256, IDLE_S = 10, CONNECTION_BYTES = 16384 };

struct reply {
    unsigned code;
    const char *type;
    struct buffer body;
};

enum path { PAGE, HEALTH, READINESS, STATUS, HISTORY, METRICS, ROUTES };

struct web_server {
    const struct job *job;
    const struct gauges *gauges;
    struct monitor *monitor;
    struct MHD_Daemon *daemon;
    struct buffer page, policy;
    struct kept {
        struct MHD_Response *response; /* which every connection that sends it shares */
        unsigned code;
        int64_t until_us;
    } kept[ROUTES];
};

static struct reply plain_reply(unsigned code, const char *text)
{
    struct reply reply = {code, PLAIN, {0}};
    buffer_printf(&reply.body, "%s\n", text);
    return reply;
}

static struct reply json_reply(cJSON *json)
{
    struct reply reply = {MHD_HTTP_OK, JSON, {0}};
    char *text = json_finish(json);
    buffer_printf(&reply.body, "%s\n", text);
    free(text);
    return reply;
}

static struct reply history_reply(struct web_server *server)
{
    struct vitals vitals;
    monitor_read(server->monitor, &vitals);
    cJSON *json = cJSON_CreateObject(), *lags = cJSON_AddArrayToObject(json, "lagMs"),
          *rates = cJSON_AddArrayToObject(json, "eventsPerSecond");
    for (const struct sample *sample = vitals.samples;
         sample < vitals.samples + vitals.sample_count; sample++) {
        cJSON_AddItemToArray(lags, sample->lag_ms < 0 ? cJSON_CreateNull()
                                                      : cJSON_CreateNumber((double)sample->lag_ms));
        cJSON_AddItemToArray(rates, cJSON_CreateNumber((double)sample->events_per_s));
    }
    return json_reply(json);
}

static struct reply report_reply(struct web_server *server, enum path route)
{
    struct report report = {.skips_dirty = route == METRICS};
    struct reply reply = {MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", {0}};
    struct error err;
    monitor_read(server->monitor, &report.vitals);
    if (!report_open_own(&report, server->job, server->gauges->has_directory, &err))
        reply = plain_reply(MHD_HTTP_SERVICE_UNAVAILABLE, err.message);
    else if (route == METRICS)
        metrics_add(&report, &reply.body);
    else
        reply = json_reply(report_to_json(&report));
    report_close(&report);
    return reply;
}

static struct reply reply_to(struct web_server *server, enum path route)
{
    struct reply page = {MHD_HTTP_OK, "text/html; charset=utf-8", {0}};
    switch (route) {
    case PAGE:
        buffer_add(&page.body, server->page.data, server->page.length);
        return page;
    case HEALTH:
        return plain_reply(MHD_HTTP_OK, "alive");
    case READINESS:
        return gauges_are_ready(server->gauges)
                   ? plain_reply(MHD_HTTP_OK, "ready")
                   : plain_reply(MHD_HTTP_SERVICE_UNAVAILABLE,
                                 "the source or the sink is not connected; see /status");
    case HISTORY:
        return history_reply(server);
    default:
        return report_reply(server, route);
    }
}

static struct MHD_Response *response_of(struct web_server *server, struct reply reply)
{
    const char *const headers[][2] = {{"Content-Type", reply.type},
                                      {"Content-Security-Policy", buffer_text(&server->policy)},
                                      {"X-Content-Type-Options", "nosniff"},
                                      {"Cache-Control", "no-store"},
                                      {"Allow", "GET, HEAD"}};
    text_make_valid(buffer_text(&reply.body));
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply.body.length, reply.body.data, MHD_RESPMEM_MUST_FREE);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    return response;
}

/* An answer is kept for several times what it took, so a flood gets only a share of one core. */
static const struct kept *answer(struct web_server *server, enum path route)
{
    enum { KEPT_FOR = 10 };
    struct kept *kept = &server->kept[route];
    int64_t start_us = clock_steady_us();
    if (kept->response && start_us < kept->until_us)
        return kept;
    if (kept->response)
        MHD_destroy_response(kept->response);
    struct reply reply = reply_to(server, route);
    *kept = (struct kept){response_of(server, reply), reply.code,
                          start_us + KEPT_FOR * (clock_steady_us() - start_us)};
    return kept;
}

static enum MHD_Result refuse(struct web_server *server, struct MHD_Connection *connection,
                              unsigned code, const char *text)
{
    struct MHD_Response *response = response_of(server, plain_reply(code, text));
    enum MHD_Result result = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return result;
}

/* It answers as soon as the headers are in, so no body is ever read. */
static enum MHD_Result handle(void *server, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body,
                              size_t *body_length, void **context)
{
    static const char *const paths[] = {"/",        "/healthz", "/readyz", "/status",
                                        "/history", "/metrics", NULL};
    (void)version, (void)body, (void)body_length, (void)context;
    int route = text_index(paths, path);
    if (!text_equal(method, "GET") && !text_equal(method, "HEAD"))
        return refuse(server, connection, MHD_HTTP_METHOD_NOT_ALLOWED, "this is only for reading");
    if (route < 0)
        return refuse(server, connection, MHD_HTTP_NOT_FOUND,
                      "the routes are /, /metrics, /status, /history, /healthz and /readyz");
    const struct kept *kept = answer(server, (enum path)route);
    return MHD_queue_response(connection, kept->code, kept->response);
}

/* The library would not say why it cannot listen. -1 on failure. */
static int listen_on(const struct listen_address *address, struct error *err)
{
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int code = getaddrinfo(address->host, address->port, &hints, &found);
    const char *cause = code ? gai_strerror(code) : NULL;
    int fd = code ? -1 : socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (!code && (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
                  bind(fd, found->ai_addr, found->ai_addrlen) || listen(fd, MOST_CONNECTIONS)))
        cause = strerror(errno);
    if (!code)
        freeaddrinfo(found);
    if (!cause)
        return fd;
    if (fd >= 0)
        close(fd);
    error_set(err, ERROR_SETUP, "cannot listen on %s, port %s: %s. Choose another with --listen",
              address->host, address->port, cause);
    return -1;
}

bool web_can_listen(const struct listen_address *address, struct error *err)
{
    int fd = listen_on(address, err);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* With the port that the system has picked, if it was 0. */
static void announce(int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(fd, (struct sockaddr *)&address, &length);
    getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    log_info(strchr(host, ':') ? "listening on http://[%s]:%s/" : "listening on http://%s:%s/",
             host, port);
}

struct web_server *web_start(const struct job *job, const struct gauges *gauges,
                             struct monitor *monitor, struct error *err)
{
    int fd = listen_on(&job->listen, err);
    if (fd < 0)
        return NULL;
    struct web_server *server = memory_zeroed(1, sizeof *server);
    *server = (struct web_server){.job = job, .gauges = gauges, .monitor = monitor};
    page_assemble(&server->page, &server->policy);
    server->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, handle, server,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_S, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)CONNECTION_BYTES, MHD_OPTION_END);
    if (server->daemon) {
        announce(fd);
        return server;
    }
    error_set(err, ERROR_FATAL, "cannot start the HTTP server: %s", strerror(errno));
    web_finish(server);
    return NULL;
}

void web_finish(struct web_server *server)
{
    if (!server)
        return;
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    for (size_t i = 0; i < ROUTES; i++)
        if (server->kept[i].response)
            MHD_destroy_response(server->kept[i].response);
    buffer_free(&server->page);
    buffer_free(&server->policy);
    free(server);
}
