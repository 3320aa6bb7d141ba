#include "common/base/http.h"

#include <curl/curl.h>
#include <errno.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/version.h"

enum { CONNECT_TIMEOUT_S = 10, SILENCE_TIMEOUT_S = 30, MOST_RESPONSE_BYTES = 16 << 20 };

struct http_client {
    CURL *curl;
    struct http_options options;
    char reason[CURL_ERROR_SIZE];
};

struct http_client *http_client_new(const struct http_options *options)
{
    struct http_client *client = memory_zeroed(1, sizeof *client);
    client->curl = curl_easy_init();
    client->options = *options;
    return client;
}

void http_client_free(struct http_client *client)
{
    if (client)
        curl_easy_cleanup(client->curl);
    free(client);
}

struct transfer {
    CURL *curl;
    const struct http_request *request;
    struct http_response *response;
    struct error *err;
    const struct http_options *options;
    bool has_error;     /* a callback has ended the transfer, and has set the error */
    uint64_t file_read; /* how much of the request's file has been read */
    curl_off_t moved;   /* bytes in both directions */
    int64_t moved_ms;   /* when that count last changed */
};

static size_t take_bytes(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    const struct http_request *request = transfer->request;
    struct http_response *response = transfer->response;
    bool streams = request->consume &&
                   !curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &response->status) &&
                   response->status / 100 == 2;
    if (!streams && response->body.length + size * count > MOST_RESPONSE_BYTES)
        return 0;
    buffer_add(&response->body, bytes, size * count);
    transfer->has_error =
        streams && !request->consume(request->context, &response->body, transfer->err);
    return transfer->has_error ? 0 : size * count;
}

static size_t give_bytes(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    const struct http_file_range *file = transfer->request->file;
    uint64_t left = file ? file->length - transfer->file_read : 0;
    size_t length = left < size * count ? left : size * count;
    if (length && !file_read_at(file->fd, bytes, length, file->offset + transfer->file_read)) {
        error_set(transfer->err, ERROR_FATAL, "cannot read the file to send: %s", strerror(errno));
        transfer->has_error = true;
        return CURL_READFUNC_ABORT;
    }
    transfer->file_read += length;
    return length;
}

/* libcurl sends a body again if a connection that it has reused turns out to be closed. */
static int seek_file(void *context, curl_off_t offset, int origin)
{
    ((struct transfer *)context)->file_read = (uint64_t)offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

static int heed_cancel(void *context, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)to_send;
    struct transfer *transfer = context;
    const struct http_options *options = transfer->options;
    int64_t now_ms = clock_steady_ms();
    if (received + sent != transfer->moved)
        transfer->moved_ms = now_ms;
    transfer->moved = received + sent;
    return options->cancel && cancel_is_requested(options->cancel) &&
           now_ms - transfer->moved_ms >= options->cancel_patience_ms;
}

/* Each step is skipped once one has failed. */
#define SET(option, value) (code = code ? code : curl_easy_setopt(client->curl, option, value))

static CURLcode set_options(struct http_client *client)
{
    const struct http_options *options = &client->options;
    CURLcode code = client->curl ? CURLE_OK : CURLE_FAILED_INIT;
    SET(CURLOPT_ERRORBUFFER, client->reason);
    SET(CURLOPT_NOSIGNAL, 1L);
    SET(CURLOPT_USERAGENT, "tailrace/" VERSION);
    SET(CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    SET(CURLOPT_LOW_SPEED_LIMIT, 1L);
    SET(CURLOPT_LOW_SPEED_TIME, options->silence_s ? options->silence_s : SILENCE_TIMEOUT_S);
    SET(CURLOPT_NOPROGRESS, 0L);
    SET(CURLOPT_XFERINFOFUNCTION, heed_cancel);
    SET(CURLOPT_READFUNCTION, give_bytes);
    SET(CURLOPT_SEEKFUNCTION, seek_file);
    SET(CURLOPT_WRITEFUNCTION, take_bytes);
    SET(CURLOPT_USERNAME, options->user);
    SET(CURLOPT_PASSWORD, options->password);
    SET(CURLOPT_XOAUTH2_BEARER, options->bearer_token);
    SET(CURLOPT_HTTPAUTH, options->bearer_token ? CURLAUTH_BEARER : CURLAUTH_BASIC);
    SET(CURLOPT_SSLCERT, options->cert);
    SET(CURLOPT_SSLKEY, options->key);
    SET(CURLOPT_SSL_VERIFYPEER, options->trusts_any_certificate ? 0L : 1L);
    SET(CURLOPT_SSL_VERIFYHOST, options->trusts_any_host ? 0L : 2L);
    SET(CURLOPT_TCP_KEEPALIVE, 1L); /* a server can be silent for long, and still be there */
    if (options->ca) {              /* which takes the place of the system's authorities */
        SET(CURLOPT_CAINFO, options->ca);
        SET(CURLOPT_CAPATH, NULL);
    }
    return code;
}

static CURLcode set_body(struct http_client *client, const struct http_request *request)
{
    CURLcode code = CURLE_OK;
    SET(CURLOPT_HTTPGET, 1L); /* which forgets the last request's body */
    SET(CURLOPT_FRESH_CONNECT, request->is_unrepeatable ? 1L : 0L);
    if (text_equal(request->method, "HEAD"))
        SET(CURLOPT_NOBODY, 1L);
    if (request->body) {
        SET(CURLOPT_POSTFIELDS, request->body->data ? request->body->data : "");
        SET(CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->length);
    } else if (request->file) {
        SET(CURLOPT_POSTFIELDS, NULL);
        SET(CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->file->length);
    }
    return code;
}

static enum error_kind kind_of(CURLcode code)
{
    switch (code) {
    case CURLE_ABORTED_BY_CALLBACK:
        return ERROR_CANCELLED;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_BAD_FUNCTION_ARGUMENT:
    case CURLE_WRITE_ERROR:
        return ERROR_SETUP;
    default:
        return ERROR_TRANSIENT;
    }
}

bool http_send(struct http_client *client, const struct http_request *request,
               struct http_response *response, struct error *err)
{
    struct curl_slist *headers = NULL;
    for (const char *const *header = request->headers; header && *header; header++)
        headers = curl_slist_append(headers, *header);
    *response = (struct http_response){0};
    *client->reason = '\0';
    CURLcode code = set_options(client);
    SET(CURLOPT_URL, request->url);
    SET(CURLOPT_CUSTOMREQUEST, request->method);
    SET(CURLOPT_HTTPHEADER, headers);
    code = code ? code : set_body(client, request);
    struct transfer transfer = {client->curl, request,          response,
                                err,          &client->options, .moved_ms = clock_steady_ms()};
    SET(CURLOPT_WRITEDATA, &transfer);
    SET(CURLOPT_READDATA, &transfer);
    SET(CURLOPT_SEEKDATA, &transfer);
    SET(CURLOPT_XFERINFODATA, &transfer);
    code = code ? code : curl_easy_perform(client->curl);
    code = code ? code : curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &response->status);
    curl_easy_setopt(client->curl, CURLOPT_NOPROGRESS, 1L); /* the transfer is about to be gone */
    curl_slist_free_all(headers);
    if (transfer.has_error)
        return false;
    return !code || error_set(err, kind_of(code), "%s",
                              *client->reason ? client->reason : curl_easy_strerror(code));
}

const char *http_response_header(struct http_client *client, const char *name)
{
    struct curl_header *header;
    return curl_easy_header(client->curl, name, 0, CURLH_HEADER, -1, &header) ? NULL
                                                                              : header->value;
}

char *http_escape(const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0), *copy = string_copy(escaped);
    curl_free(escaped);
    return copy;
}

char *http_unescape(const char *text)
{
    char *plain = curl_easy_unescape(NULL, text, 0, NULL), *copy = string_copy(plain);
    curl_free(plain);
    return copy;
}

char *http_url_shown(const char *url)
{
    CURLU *parsed = curl_url();
    char *shown = NULL;
    bool ok = (text_after(url, "http://") || text_after(url, "https://")) &&
              !curl_url_set(parsed, CURLUPART_URL, url, 0) &&
              !curl_url_set(parsed, CURLUPART_USER, NULL, 0) &&
              !curl_url_set(parsed, CURLUPART_PASSWORD, NULL, 0) &&
              !curl_url_get(parsed, CURLUPART_URL, &shown, 0);
    char *copy = ok ? string_copy(shown) : NULL;
    curl_free(shown);
    curl_url_cleanup(parsed);
    return copy;
}
