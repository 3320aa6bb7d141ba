/* http.h: HTTP and HTTPS requests, made by libcurl over a connection that stays open. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cancel.h"

/* Any text may be NULL. The client borrows them. */
struct http_options {
    const char *user, *password, *bearer_token;
    const char *ca, *cert, *key; /* PEM files */
    bool trusts_any_certificate, trusts_any_host;
    struct cancel *cancel; /* or NULL */
    long silence_s;        /* how long the server may say nothing; 0 for 30 seconds */
    /* Once cancelled, a request still goes on until no byte has moved for this long. */
    int64_t cancel_patience_ms;
};

/* Bytes of an open file. */
struct http_file_range {
    int fd;
    uint64_t offset, length;
};

struct http_request {
    const char *method, *url;
    const char *const *headers; /* whole lines, ending with NULL */
    const struct buffer *body;  /* or NULL */
    /* Optional: is called with the response's body so far as each piece of a 2xx answer arrives,
     * and removes what it has used. Otherwise a body may have 16 MiB. */
    bool (*consume)(void *context, struct buffer *body, struct error *err);
    void *context;
    const struct http_file_range *file; /* or NULL; a body that is read as it is sent */
    /* libcurl sends a request again if a connection that it has reused closes without an answer.
     * One that must not run twice gets a new connection. */
    bool is_unrepeatable;
};

struct http_response {
    long status;
    struct buffer body;
};

struct http_client;

struct http_client *http_client_new(const struct http_options *options);
void http_client_free(struct http_client *client); /* takes NULL */

/* Succeeds if the server has answered, with any status. The caller frees the response's body either
 * way. An error is transient, unless the URL or the TLS settings are its cause. */
bool http_send(struct http_client *client, const struct http_request *request,
               struct http_response *response, struct error *err);
/* Returns a header of the last response, which lasts until the next call; NULL if it had none. */
const char *http_response_header(struct http_client *client, const char *name);

/* These return a text for the caller to free: one part of a path, escaped or unescaped; and the URL
 * without its user and password, which is NULL unless it is a valid http:// or https:// URL. */
char *http_escape(const char *text);
char *http_unescape(const char *text);
char *http_url_shown(const char *url);
