/* server.h: the read-only HTTP server of --listen. It has a thread of its own. */
#pragma once

#include "common/config/job.h"

enum { HTTP_OK = 200, HTTP_NOT_FOUND = 404, HTTP_UNAVAILABLE = 503 };

struct reply {
    unsigned code;
    const char *type;
    struct buffer body;
    struct buffer policy; /* for content security; if it is empty, nothing may run */
};

struct reply reply_plain(unsigned code, const char *text);
/* Takes the tree over. */
struct reply reply_json(cJSON *json);

struct web_server;

/* NULL on failure. */
struct web_server *web_start(const struct listen_address *address,
                             struct reply (*reply_to)(void *context, const char *path),
                             void *context, struct error *err);
void web_finish(struct web_server *server); /* takes NULL */

bool web_can_listen(const struct listen_address *address, struct error *err);
