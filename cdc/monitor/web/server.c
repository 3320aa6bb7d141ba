#include "cdc/monitor/web/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/host.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define PLAIN "text/plain; charset=utf-8"
#define JSON "application/json"

enum { MOST_CONNECTIONS = 256, IDLE_S = 10, CONNECTION_BYTES = 16384, CACHE_SLOTS = 16 };

struct web_server {
    struct reply (*reply_to)(void *context, const char *path);
    void *context;
    struct MHD_Daemon *daemon;
    char *loopback_host; /* as --listen names it; NULL if other machines can reach the server */
    struct cached_reply {
        char *path;
        struct MHD_Response *response; /* which every connection that sends it shares */
        unsigned code;
        int64_t until_us;
    } cached[CACHE_SLOTS];
};

struct reply reply_plain(unsigned code, const char *text)
{
    struct reply reply = {code, .type = PLAIN};
    buffer_printf(&reply.body, "%s\n", text);
    return reply;
}

struct reply reply_json(cJSON *json)
{
    char *text = json_finish(json);
    struct reply reply = reply_plain(HTTP_OK, text);
    reply.type = JSON;
    free(text);
    return reply;
}

static struct MHD_Response *response_of(struct reply reply)
{
    const char *const headers[][2] = {{"Content-Type", reply.type},
                                      {"Content-Security-Policy", reply.policy.length
                                                                      ? buffer_text(&reply.policy)
                                                                      : "default-src 'none'"},
                                      {"X-Content-Type-Options", "nosniff"},
                                      {"Cache-Control", "no-store"},
                                      {"Allow", "GET, HEAD"}};
    text_make_valid(buffer_text(&reply.body));
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply.body.length, reply.body.data, MHD_RESPMEM_MUST_FREE);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (!response || MHD_add_response_header(response, headers[i][0], headers[i][1]) != MHD_YES)
            abort(); /* only memory can be lacking, and a page must not go out without its policy */
    buffer_free(&reply.policy);
    return response;
}

static void evict(struct cached_reply *cached)
{
    if (cached->response)
        MHD_destroy_response(cached->response);
    free(cached->path);
}

/* Finds the path's slot in the cache, or else the slot that expires first. */
static struct cached_reply *find_slot(struct web_server *server, const char *path)
{
    struct cached_reply *slot = server->cached;
    for (struct cached_reply *cached = slot; cached < server->cached + CACHE_SLOTS; cached++) {
        if (text_equal(cached->path, path))
            return cached;
        slot = cached->until_us < slot->until_us ? cached : slot;
    }
    return slot;
}

/* A reply is cached for several times as long as it took to make, so that a flood of requests gets
 * only a share of one core. */
static const struct cached_reply *answer(struct web_server *server, const char *path)
{
    enum { LIFETIME_FACTOR = 10 };
    struct cached_reply *cached = find_slot(server, path);
    int64_t start_us = clock_steady_us();
    if (text_equal(cached->path, path) && start_us < cached->until_us)
        return cached;
    evict(cached);
    struct reply reply = server->reply_to(server->context, path);
    *cached = (struct cached_reply){string_copy(path), response_of(reply), reply.code,
                                    start_us + LIFETIME_FACTOR * (clock_steady_us() - start_us)};
    return cached;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned code, const char *why)
{
    struct reply reply = reply_plain(code, why);
    struct MHD_Response *response = response_of(reply);
    enum MHD_Result result = MHD_queue_response(connection, reply.code, response);
    MHD_destroy_response(response);
    return result;
}

/* On loopback, the Host header is checked against DNS rebinding. The health probes tell nothing of
 * a job's data, so they are exempt. */
static bool may_answer(const struct web_server *server, struct MHD_Connection *connection,
                       const char *path)
{
    const char *host =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    return !server->loopback_host || text_equal(path, "/healthz") || text_equal(path, "/readyz") ||
           host_is_trusted(host, server->loopback_host);
}

/* It answers as soon as the headers are in, so no body is ever read. */
static enum MHD_Result handle(void *server, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body,
                              size_t *body_length, void **context)
{
    (void)version, (void)body, (void)body_length, (void)context;
    if (!text_equal(method, "GET") && !text_equal(method, "HEAD"))
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "this is only for reading");
    if (!may_answer(server, connection, path))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "on loopback, this answers only to localhost, an IP address or the machine's "
                      "own name. Use one of those, or have your proxy send Host: localhost");
    const struct cached_reply *cached = answer(server, path);
    return MHD_queue_response(connection, cached->code, cached->response);
}

/* Opens the socket here, since libmicrohttpd would not say why it cannot listen. -1 on failure.
 * `bound` gets the address, with the port that the system has picked if 0 was asked for. */
static int listen_on(const struct listen_address *address, struct sockaddr_storage *bound,
                     struct error *err)
{
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int code = getaddrinfo(address->host, address->port, &hints, &found);
    const char *cause = code ? gai_strerror(code) : NULL;
    int fd = code ? -1 : socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (!code && (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
                  bind(fd, found->ai_addr, found->ai_addrlen) || listen(fd, MOST_CONNECTIONS) ||
                  getsockname(fd, (struct sockaddr *)bound, &(socklen_t){sizeof *bound})))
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
    int fd = listen_on(address, &(struct sockaddr_storage){0}, err);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static void announce(const struct sockaddr_storage *address)
{
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getnameinfo((const struct sockaddr *)address, sizeof *address, host, sizeof host, port,
                sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    log_info(strchr(host, ':') ? "listening on http://[%s]:%s/" : "listening on http://%s:%s/",
             host, port);
}

struct web_server *web_start(const struct listen_address *address,
                             struct reply (*reply_to)(void *context, const char *path),
                             void *context, struct error *err)
{
    struct sockaddr_storage bound = {0};
    int fd = listen_on(address, &bound, err);
    if (fd < 0)
        return NULL;
    struct web_server *server = memory_zeroed(1, sizeof *server);
    *server = (struct web_server){.reply_to = reply_to, .context = context};
    if (address_is_loopback(&bound))
        server->loopback_host = string_copy(address->host);
    server->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, handle, server,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_S, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)CONNECTION_BYTES, MHD_OPTION_END);
    if (server->daemon) {
        announce(&bound);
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
    for (size_t i = 0; i < CACHE_SLOTS; i++)
        evict(&server->cached[i]);
    free(server->loopback_host);
    free(server);
}
