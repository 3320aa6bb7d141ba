#include "sinks/s3/client.h"

#include <errno.h>
#include <openssl/evp.h>
#include <time.h>

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/escape.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "sinks/s3/address.h"
#include "sinks/s3/signature.h"
#include "sinks/s3/xml.h"

#define TAG_HEADER "x-amz-meta-tailrace"

enum {
    FIRST_DELAY_MS = 100,
    MOST_TRIES = 9,           /* the delays between them add up to 13 to 25 seconds */
    MOST_TRIES_UNREACHED = 3, /* for a service that has never answered, and after a stop */
    MOST_RETRYING_MS = 60000,
    STOP_PATIENCE_MS = 5000,
    MOST_BODY_BYTES = 1 << 30,
};

struct s3_client {
    struct s3_address address;
    struct credentials credentials;
    struct cancel *cancel;
    atomic_bool *is_away;
    atomic_bool has_worked;
    _Atomic int64_t skew_ms; /* how far the service's clock is ahead, if it has complained */

    pthread_mutex_t mutex;
    struct region region;
    struct http_client **idle;
    size_t idle_count;
};

struct s3_client *s3_client_new(const struct sink_request *request, struct error *err)
{
    struct s3_client *client = memory_zeroed(1, sizeof *client);
    *client = (struct s3_client){.cancel = request->cancel,
                                 .is_away = request->is_away,
                                 .has_worked = request->ownership->claims > 0,
                                 .mutex = PTHREAD_MUTEX_INITIALIZER};
    credentials_init(&client->credentials, &request->job->sink, request->cancel);
    if (s3_address_resolve(&client->address, &request->job->sink, err)) {
        client->region = client->address.region;
        return client;
    }
    s3_client_free(client);
    return NULL;
}

void s3_client_free(struct s3_client *client)
{
    if (!client)
        return;
    if (client->is_away)
        *client->is_away = false;
    for (size_t i = 0; i < client->idle_count; i++)
        http_client_free(client->idle[i]);
    free(client->idle);
    credentials_free(&client->credentials);
    s3_address_free(&client->address);
    free(client);
}

const char *s3_client_bucket(const struct s3_client *client)
{
    return client->address.bucket;
}

void s3_reply_free(struct s3_reply *reply)
{
    buffer_free(&reply->body);
    cJSON_Delete(reply->document);
    free(reply->etag);
    free(reply->tag);
    *reply = (struct s3_reply){0};
}

/* A request over all its tries. */
struct call {
    struct s3_client *client;
    const struct s3_request *request;
    struct http_client *http;
    struct region region;
    struct buffer checksum; /* of the body */
    bool is_md5;            /* and so in base64; otherwise it is SHA-256, in hex */
    struct access_key key;
    int64_t skew_ms; /* that the last try was signed with */
    bool has_moved, has_renewed_key, has_adjusted_clock;
};

static bool digest_file(EVP_MD_CTX *context, const struct http_file_range *file, struct error *err)
{
    enum { PIECE_BYTES = 64 << 10 };
    char *piece = memory_resize(NULL, PIECE_BYTES, 1);
    bool ok = true;
    for (uint64_t done = 0; ok && done < file->length; done += PIECE_BYTES) {
        size_t length = file->length - done < PIECE_BYTES ? file->length - done : PIECE_BYTES;
        ok = file_read_at(file->fd, piece, length, file->offset + done) ||
             error_set(err, ERROR_FATAL, "cannot read a staged file: %s", strerror(errno));
        if (ok && !EVP_DigestUpdate(context, piece, length))
            abort();
    }
    free(piece);
    return ok;
}

/* A bucket with Object Lock insists on Content-MD5, which the signature covers. SHA-256 takes its
 * place for an empty body, and where OpenSSL has no MD5, as in FIPS mode. */
static bool compute_checksum(struct call *call, struct error *err)
{
    const struct s3_request *request = call->request;
    bool has_body = request->file || (request->body && request->body->length);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    call->is_md5 = has_body && EVP_DigestInit_ex(context, EVP_md5(), NULL);
    if ((!call->is_md5 && !EVP_DigestInit_ex(context, EVP_sha256(), NULL)) ||
        (request->body && !EVP_DigestUpdate(context, request->body->data, request->body->length)))
        abort();
    bool ok = !request->file || digest_file(context, request->file, err);
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned length;
    if (!EVP_DigestFinal_ex(context, digest, &length))
        abort();
    EVP_MD_CTX_free(context);
    (call->is_md5 ? add_base64 : add_hex)(&call->checksum, digest, length);
    return ok;
}

static void list_headers(struct call *call, const char *url, struct strings *headers)
{
    const struct s3_request *request = call->request;
    const char *checksum = buffer_text(&call->checksum);
    call->skew_ms = call->client->skew_ms;
    if (call->is_md5)
        strings_printf(headers, "content-md5:%s", checksum);
    if (request->body || request->file)
        strings_printf(headers, "content-type:%s",
                       request->content_type ? request->content_type : "application/octet-stream");
    if (request->only_if_absent)
        strings_printf(headers, "if-none-match:*");
    if (request->tag)
        strings_printf(headers, TAG_HEADER ":%s", request->tag);
    signature_add(&(struct signed_request){request->method, url,
                                           call->is_md5 ? "UNSIGNED-PAYLOAD" : checksum,
                                           call->region.name, clock_wall_ms() + call->skew_ms},
                  &call->key, headers);
    *APPEND(headers->items, headers->count) = NULL;
}

static bool limit_body(void *context, struct buffer *body, struct error *err)
{
    (void)context;
    return body->length <= MOST_BODY_BYTES ||
           error_set(err, ERROR_FATAL, "the answer is larger than 1 GiB");
}

static bool exchange(struct call *call, struct http_response *response, struct error *err)
{
    const struct s3_request *request = call->request;
    char *url = s3_address_url(&call->client->address, &call->region, request->key, request->query);
    struct strings headers = {0};
    list_headers(call, url, &headers);
    bool ok = http_send(call->http,
                        &(struct http_request){
                            request->method, url, (const char *const *)headers.items, request->body,
                            request->root ? NULL : limit_body, .file = request->file},
                        response, err);
    strings_free(&headers);
    free(url);
    return ok;
}

/* What to do after a try. */
enum try_result { TRY_SUCCEEDED, TRY_FAILED, TRY_AGAIN_NOW, TRY_AGAIN_LATER };

/* An answer other than a success. */
struct refusal {
    long status;
    const char *code, *message; /* empty if it has none */
};

static bool is_any(const char *code, const char *const *codes)
{
    return text_index(codes, code) >= 0;
}

static enum try_result explain(const struct call *call, const struct refusal *refusal,
                               enum error_kind kind, const char *remedy, struct error *err)
{
    /* Some services quote the request. */
    bool leaks = strstr(refusal->message, call->key.secret) ||
                 (call->key.token && strstr(refusal->message, call->key.token));
    const char *message = leaks ? "" : refusal->message;
    int length = (int)utf8_prefix(message, 200);
    length -= length && message[length - 1] == '.';
    error_set(err, kind, "the service answered %ld%s%.60s%s%.*s%s%s", refusal->status,
              *refusal->code ? " " : "", refusal->code, length ? ": " : "", length, message,
              remedy ? ". " : "", remedy ? remedy : "");
    return kind == ERROR_TRANSIENT && !remedy ? TRY_AGAIN_LATER : TRY_FAILED;
}

static bool follow_region(struct call *call, const cJSON *document)
{
    const char *name = http_response_header(call->http, "x-amz-bucket-region");
    name = name ? name : json_get_string(document, "Region");
    if (call->has_moved || text_equal(name, call->region.name) || !region_set(&call->region, name))
        return false;
    log_debug("the bucket %s is in the region %s", call->client->address.bucket, call->region.name);
    pthread_mutex_lock(&call->client->mutex);
    call->client->region = call->region;
    pthread_mutex_unlock(&call->client->mutex);
    return call->has_moved = true;
}

/* A service refuses a signature whose time is more than a quarter of an hour from its own. */
static bool adopt_clock(struct call *call)
{
    enum { LEAST_SKEW_MS = 240000 };
    const char *date = http_response_header(call->http, "Date");
    struct tm time = {0};
    if (call->has_adjusted_clock || !date || !strptime(date, "%a, %d %b %Y %H:%M:%S GMT", &time))
        return false;
    int64_t skew_ms = 1000 * (int64_t)timegm(&time) - clock_wall_ms();
    if (llabs(skew_ms - call->skew_ms) < LEAST_SKEW_MS)
        return false;
    int64_t former_ms = atomic_exchange(&call->client->skew_ms, skew_ms);
    if (llabs(skew_ms) >= LEAST_SKEW_MS && llabs(skew_ms - former_ms) >= LEAST_SKEW_MS)
        log_warning("this machine's clock differs from S3's by %lld minutes, so requests go by "
                    "S3's. Set the clock, which events and {date} still go by",
                    llabs(skew_ms) / 60000);
    return call->has_adjusted_clock = true;
}

/* While a key is being rotated, the service and the store of keys can disagree. */
static enum try_result judge_refused_key(struct call *call, const struct refusal *refusal,
                                         struct error *err)
{
    if (call->key.can_change && !call->has_renewed_key) {
        credentials_note_refused(&call->client->credentials, &call->key);
        call->has_renewed_key = true;
        return TRY_AGAIN_NOW;
    }
    char *remedy = string_printf("Check the credentials from %s", call->key.origin);
    explain(call, refusal,
            call->key.can_change && call->client->has_worked ? ERROR_TRANSIENT : ERROR_SETUP,
            remedy, err);
    free(remedy);
    return TRY_FAILED;
}

static enum try_result judge_refusal(struct call *call, const struct refusal *refusal,
                                     struct error *err)
{
    static const char *const passing[] = {"RequestTimeout",
                                          "BadDigest",
                                          "IncompleteBody",
                                          "XAmzContentSHA256Mismatch",
                                          "OperationAborted",
                                          "SlowDown",
                                          "ConditionalRequestConflict",
                                          NULL};
    static const char *const of_key[] = {"InvalidAccessKeyId",
                                         "SignatureDoesNotMatch",
                                         "ExpiredToken",
                                         "InvalidToken",
                                         "InvalidTokenId",
                                         "TokenRefreshRequired",
                                         NULL};
    const struct s3_request *request = call->request;
    long status = refusal->status;
    bool is_head = text_equal(request->method, "HEAD"); /* whose answer has no code */
    if (status / 100 == 2 || (status >= 500 && status != 501) || status == 408 || status == 429 ||
        is_any(refusal->code, passing))
        return explain(call, refusal, ERROR_TRANSIENT, NULL, err);
    if (is_any(refusal->code, of_key) || status == 401 ||
        (is_head && (status == 400 || status == 403)))
        return judge_refused_key(call, refusal, err);
    if (text_equal(refusal->code, "RequestTimeTooSkewed"))
        return explain(call, refusal, call->client->has_worked ? ERROR_TRANSIENT : ERROR_SETUP,
                       "Set this machine's clock, or the service's", err);
    if (text_equal(refusal->code, "NoSuchBucket"))
        return explain(call, refusal, ERROR_SETUP, "Create the bucket, or check its name", err);
    if (text_equal(refusal->code, "NoSuchUpload"))
        return explain(call, refusal, ERROR_TRANSIENT, "Something else has aborted the upload",
                       err);
    if (status == 501 && request->only_if_absent)
        return explain(call, refusal, ERROR_SETUP,
                       "tailrace needs a service that has conditional writes (If-None-Match)", err);
    char *remedy = status == 403 ? string_printf("Allow %s to the credentials from %s",
                                                 request->action, call->key.origin)
                                 : string_copy("Check the bucket, and the settings in sink.s3");
    explain(call, refusal, ERROR_SETUP, remedy, err);
    free(remedy);
    return TRY_FAILED;
}

/* A request that takes long is answered with 200 at once, and its error can follow in the body. */
static enum try_result judge(struct call *call, long status, struct s3_reply *reply,
                             struct error *err)
{
    static const char *const absent[] = {"NoSuchKey", "NoSuchUpload", NULL};
    const struct s3_request *request = call->request;
    bool is_success = status / 100 == 2;
    reply->document = request->root || !is_success ? xml_parse(&reply->body) : NULL;
    if (is_success &&
        (!request->root || (reply->document && text_equal(reply->document->string, request->root))))
        return TRY_SUCCEEDED;
    const char *code = json_get_string(reply->document, "Code"),
               *message = json_get_string(reply->document, "Message");
    if (request->only_if_absent && (status == 412 || text_equal(code, "PreconditionFailed")))
        reply->outcome = S3_PRESENT;
    if (request->may_be_absent &&
        (code ? is_any(code, absent) : status == 404 && text_equal(request->method, "HEAD")))
        reply->outcome = S3_ABSENT;
    if (reply->outcome != S3_DONE)
        return TRY_SUCCEEDED;
    if (((status / 100 == 3 || status == 400) && follow_region(call, reply->document)) ||
        (status == 403 && adopt_clock(call)))
        return TRY_AGAIN_NOW;
    if (is_success && !code)
        message = "what followed is not S3's answer";
    return judge_refusal(call, &(struct refusal){status, code ? code : "", message ? message : ""},
                         err);
}

static enum try_result try_once(struct call *call, struct s3_reply *reply, struct error *err)
{
    struct s3_client *client = call->client;
    access_key_free(&call->key);
    if (!credentials_get(&client->credentials, &call->key, err)) {
        if (client->has_worked && err->kind == ERROR_SETUP) /* a file may be half written */
            err->kind = ERROR_TRANSIENT;
        return TRY_FAILED;
    }
    struct http_response response;
    bool is_answered = exchange(call, &response, err);
    reply->body = response.body;
    if (!is_answered) {
        if (err->kind == ERROR_SETUP || !client->has_worked)
            error_set(err, err->kind, "%s. Check the settings in sink.s3", err->message);
        return err->kind == ERROR_TRANSIENT ? TRY_AGAIN_LATER : TRY_FAILED;
    }
    reply->etag = string_copy(http_response_header(call->http, "ETag"));
    reply->tag = string_copy(http_response_header(call->http, TAG_HEADER));
    reply->is_from_minio = text_equal(http_response_header(call->http, "Server"), "MinIO");
    return judge(call, response.status, reply, err);
}

/* The delay is random in part, so that requests which were slowed down together do not return
 * together. Returns false if there is to be no further try. */
static bool await_retry(const struct call *call, int tries, int64_t began_ms, bool was_answered)
{
    struct s3_client *client = call->client;
    bool is_patient = (client->has_worked || was_answered) && !cancel_is_requested(client->cancel);
    if (call->request->tries_once || tries >= (is_patient ? MOST_TRIES : MOST_TRIES_UNREACHED) ||
        (tries > 1 && clock_steady_ms() - began_ms > MOST_RETRYING_MS))
        return false;
    if (client->is_away)
        *client->is_away = true;
    int64_t half_ms = (int64_t)FIRST_DELAY_MS << (tries - 1) >> 1;
    cancel_sleep(client->cancel, half_ms + (int64_t)(random_number() % (uint64_t)half_ms),
                 &(struct error){0});
    return true;
}

static bool try_repeatedly(struct call *call, struct s3_reply *reply, struct error *err)
{
    int64_t began_ms = clock_steady_ms();
    for (int failures = 0;;) {
        s3_reply_free(reply);
        enum try_result result = try_once(call, reply, err);
        if (result == TRY_AGAIN_LATER)
            log_debug("%s of %s has failed: %s", call->request->method, call->request->key,
                      err->message);
        if (result == TRY_AGAIN_NOW ||
            (result == TRY_AGAIN_LATER &&
             await_retry(call, ++failures, began_ms, reply->document != NULL)))
            continue;
        if (result == TRY_SUCCEEDED && failures && call->client->is_away)
            *call->client->is_away = false;
        return result == TRY_SUCCEEDED;
    }
}

bool s3_send(struct s3_client *client, const struct s3_request *request, struct s3_reply *reply,
             struct error *err)
{
    struct call call = {client, request, .http = NULL};
    pthread_mutex_lock(&client->mutex);
    call.region = client->region;
    call.http =
        client->idle_count
            ? client->idle[--client->idle_count]
            : http_client_new(&(struct http_options){.ca = client->address.ca,
                                                     .cancel = client->cancel,
                                                     .cancel_patience_ms = STOP_PATIENCE_MS});
    pthread_mutex_unlock(&client->mutex);

    *reply = (struct s3_reply){0};
    bool ok = compute_checksum(&call, err) && try_repeatedly(&call, reply, err);
    if (ok)
        client->has_worked = true;
    else if (call.key.id)
        error_prefix(err, "%s on s3://%s/%.300s", request->action, client->address.bucket,
                     request->key);

    pthread_mutex_lock(&client->mutex);
    client->idle = memory_resize(client->idle, client->idle_count + 1, sizeof(void *));
    client->idle[client->idle_count++] = call.http;
    pthread_mutex_unlock(&client->mutex);
    access_key_free(&call.key);
    buffer_free(&call.checksum);
    return ok;
}
