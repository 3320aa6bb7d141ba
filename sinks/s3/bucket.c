#include "sinks/s3/bucket.h"

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "sinks/s3/xml.h"

/* The caller adds the parameters in the order of their names. A NULL value adds nothing. */
static void add_parameter(struct buffer *query, const char *name, const char *value)
{
    if (!value)
        return;
    char *escaped = http_escape(value);
    buffer_printf(query, "%s%s=%s", query->length ? "&" : "", name, escaped);
    free(escaped);
}

static bool lacks(const struct s3_request *request, const char *what, struct error *err)
{
    return error_set(err, ERROR_SETUP,
                     "the answer to %s has no %s. Check that sink.s3.endpoint is an S3 service",
                     request->action, what);
}

/* Returns a key in a listing for the caller to free, or NULL. A service may ignore the request to
 * escape keys. */
static char *listed_key(const cJSON *listing, const cJSON *parent, const char *name)
{
    char *key = string_copy(json_get_string(parent, name));
    if (!key || !text_equal(json_get_string(listing, "EncodingType"), "url"))
        return key;
    for (char *plus = key; (plus = strchr(plus, '+'));)
        *plus = ' ';
    char *plain = http_unescape(key);
    free(key);
    return plain;
}

static bool is_truncated(const cJSON *listing)
{
    return text_equal(json_get_string(listing, "IsTruncated"), "true");
}

/* Takes the marker for the next page over. A page that leads back to itself would never end. */
static bool turn_page(const struct s3_request *request, char **marker, char *next,
                      struct error *err)
{
    bool ok = (next && *next && !text_equal(next, *marker)) || lacks(request, "next page", err);
    free(*marker);
    *marker = next;
    return ok;
}

bool bucket_list(struct s3_client *client, const char *prefix, const char *after,
                 bool (*take)(void *context, const char *key), void *context, struct error *err)
{
    char *token = NULL;
    bool ok = true;
    for (bool has_more = true; ok && has_more;) {
        struct buffer query = {0};
        add_parameter(&query, "continuation-token", token);
        add_parameter(&query, "encoding-type", "url");
        add_parameter(&query, "list-type", "2");
        add_parameter(&query, "prefix", prefix);
        add_parameter(&query, "start-after", after);
        struct s3_request request = {"s3:ListBucket", "GET", "", buffer_text(&query),
                                     .root = "ListBucketResult"};
        struct s3_reply reply;
        ok = s3_send(client, &request, &reply, err);
        const cJSON *listing = ok ? reply.document : NULL, *item;
        cJSON_ArrayForEach(item, listing) {
            char *key = text_equal(item->string, "Contents") ? listed_key(listing, item, "Key") : 0;
            if (has_more && key && text_after(key, prefix))
                has_more = take(context, key);
            free(key);
        }
        if ((has_more &= is_truncated(listing)))
            ok = turn_page(&request, &token,
                           string_copy(json_get_string(listing, "NextContinuationToken")), err);
        s3_reply_free(&reply);
        buffer_free(&query);
    }
    free(token);
    return ok;
}

bool bucket_get(struct s3_client *client, const char *key, struct buffer *body, bool *exists,
                struct error *err)
{
    struct s3_reply reply;
    bool ok =
        s3_send(client, &(struct s3_request){"s3:GetObject", "GET", key, .may_be_absent = true},
                &reply, err);
    *exists = reply.outcome == S3_DONE;
    buffer_free(body);
    *body = reply.body;
    reply.body = (struct buffer){0};
    s3_reply_free(&reply);
    return ok;
}

/* Sends a request whose answer has nothing but its outcome. */
static bool send_simply(struct s3_client *client, const struct s3_request *request,
                        enum s3_outcome *outcome, struct error *err)
{
    struct s3_reply reply;
    bool ok = s3_send(client, request, &reply, err);
    *outcome = reply.outcome;
    s3_reply_free(&reply);
    return ok;
}

bool bucket_create(struct s3_client *client, const char *key, const struct buffer *body,
                   bool *is_taken, struct error *err)
{
    enum s3_outcome outcome;
    bool ok = send_simply(
        client,
        &(struct s3_request){"s3:PutObject", "PUT", key, .body = body, .only_if_absent = true},
        &outcome, err);
    *is_taken = outcome == S3_PRESENT;
    return ok;
}

bool bucket_delete(struct s3_client *client, const char *key, struct error *err)
{
    return send_simply(
        client, &(struct s3_request){"s3:DeleteObject", "DELETE", key, .may_be_absent = true},
        &(enum s3_outcome){0}, err);
}

static bool delete_object(void *client, void *key, struct error *err)
{
    return bucket_delete(client, key, err);
}

bool bucket_delete_all(struct s3_client *client, struct request_pool *pool,
                       const struct strings *keys, struct error *err)
{
    for (size_t i = 0; i < keys->count; i++)
        request_pool_add(pool, delete_object, client, keys->items[i], 0);
    return request_pool_await(pool, err);
}

bool bucket_surely_has(struct s3_client *client, const char *key)
{
    enum s3_outcome outcome;
    struct s3_request request = {"s3:GetObject", "HEAD", key, .may_be_absent = true,
                                 .tries_once = true};
    return send_simply(client, &request, &outcome, &(struct error){0}) && outcome == S3_DONE;
}

void multipart_free(struct multipart *multipart)
{
    free(multipart->key);
    free(multipart->id);
    free(multipart->tag);
    strings_free(&multipart->etags);
    *multipart = (struct multipart){0};
}

bool multipart_begin(struct s3_client *client, struct multipart *multipart, struct error *err)
{
    string_replace(&multipart->tag, random_uuid().text);
    struct s3_request request = {"s3:PutObject",
                                 "POST",
                                 multipart->key,
                                 "uploads=",
                                 &(struct buffer){0},
                                 .tag = multipart->tag,
                                 .root = "InitiateMultipartUploadResult"};
    struct s3_reply reply;
    bool ok = s3_send(client, &request, &reply, err);
    multipart->id = ok ? string_copy(json_get_string(reply.document, "UploadId")) : NULL;
    s3_reply_free(&reply);
    return ok && (multipart->id || lacks(&request, "UploadId", err));
}

/* Sends a request about the upload. `first` is a parameter that precedes its id, or empty. */
static bool send_about(struct s3_client *client, const struct multipart *multipart,
                       const char *first, struct s3_request request, struct s3_reply *reply,
                       struct error *err)
{
    struct buffer query = {0};
    buffer_add_text(&query, first);
    add_parameter(&query, "uploadId", multipart->id);
    request.key = multipart->key;
    request.query = buffer_text(&query);
    bool ok = s3_send(client, &request, reply, err);
    buffer_free(&query);
    return ok;
}

bool multipart_add(struct s3_client *client, struct multipart *multipart,
                   const struct http_file_range *part, struct error *err)
{
    char number[40];
    snprintf(number, sizeof number, "partNumber=%zu", multipart->etags.count + 1);
    struct s3_request request = {"s3:PutObject", "PUT", .file = part};
    struct s3_reply reply;
    bool ok = send_about(client, multipart, number, request, &reply, err) &&
              (reply.etag || lacks(&request, "ETag", err));
    if (ok)
        strings_printf(&multipart->etags, "%s", reply.etag);
    s3_reply_free(&reply);
    return ok;
}

bool multipart_abort(struct s3_client *client, const struct multipart *multipart, bool tries_once,
                     struct error *err)
{
    struct s3_request request = {"s3:AbortMultipartUpload", "DELETE", .may_be_absent = true,
                                 .tries_once = tries_once};
    struct s3_reply reply;
    bool ok = send_about(client, multipart, "", request, &reply, err);
    s3_reply_free(&reply);
    return ok;
}

bool multipart_is_open(struct s3_client *client, const struct multipart *multipart, bool *is_open,
                       struct error *err)
{
    struct s3_reply reply;
    bool ok = send_about(client, multipart, "max-parts=1",
                         (struct s3_request){"s3:ListMultipartUploadParts", "GET",
                                             .root = "ListPartsResult", .may_be_absent = true},
                         &reply, err);
    *is_open = reply.outcome == S3_DONE;
    s3_reply_free(&reply);
    return ok;
}

static void add_part_list(const struct multipart *multipart, struct buffer *body)
{
    buffer_add_text(body,
                    "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    for (size_t i = 0; i < multipart->etags.count; i++) {
        buffer_add_text(body, "<Part><ETag>");
        xml_add_escaped(body, multipart->etags.items[i]);
        buffer_printf(body, "</ETag><PartNumber>%zu</PartNumber></Part>", i + 1);
    }
    buffer_add_text(body, "</CompleteMultipartUpload>");
}

/* Finds out why the service has refused to complete the upload. */
static bool judge_refused(struct s3_client *client, const struct multipart *multipart,
                          const struct s3_reply *refusal, enum completion *completion,
                          struct error *err)
{
    struct s3_reply object;
    bool is_open = false;
    bool ok = s3_send(
        client, &(struct s3_request){"s3:GetObject", "HEAD", multipart->key, .may_be_absent = true},
        &object, err);
    bool is_own = object.outcome == S3_DONE && text_equal(object.tag, multipart->tag);
    ok = ok && (is_own || refusal->outcome == S3_ABSENT ||
                multipart_is_open(client, multipart, &is_open, err));
    if (ok && is_open && object.outcome == S3_ABSENT)
        ok = error_set(err, ERROR_TRANSIENT, "an object has come and gone at s3://%s/%s",
                       s3_client_bucket(client), multipart->key);
    *completion = is_own ? COMPLETION_DONE : is_open ? COMPLETION_OCCUPIED : COMPLETION_GONE;
    s3_reply_free(&object);
    return ok;
}

bool multipart_complete(struct s3_client *client, const struct multipart *multipart,
                        enum completion *completion, struct error *err)
{
    struct buffer body = {0};
    add_part_list(multipart, &body);
    struct s3_request request = {"s3:PutObject",
                                 "POST",
                                 .body = &body,
                                 .content_type = "application/xml",
                                 .root = "CompleteMultipartUploadResult",
                                 .only_if_absent = true,
                                 .may_be_absent = true};
    struct s3_reply reply;
    *completion = COMPLETION_DONE;
    bool ok =
        send_about(client, multipart, "", request, &reply, err) &&
        (reply.outcome == S3_DONE || judge_refused(client, multipart, &reply, completion, err));
    s3_reply_free(&reply);
    buffer_free(&body);
    return ok;
}

bool multipart_list(struct s3_client *client, const char *prefix,
                    void (*take)(void *context, const char *key, const char *id), void *context,
                    struct error *err)
{
    char *key_marker = NULL, *id_marker = NULL;
    bool ok = true, lists_all = !*prefix;
    for (bool has_more = true; ok && has_more;) {
        struct buffer query = {0};
        add_parameter(&query, "encoding-type", "url");
        add_parameter(&query, "key-marker", key_marker);
        add_parameter(&query, "prefix", lists_all ? NULL : prefix);
        add_parameter(&query, "upload-id-marker", id_marker);
        add_parameter(&query, "uploads", "");
        struct s3_request request = {"s3:ListBucketMultipartUploads", "GET", "",
                                     buffer_text(&query), .root = "ListMultipartUploadsResult"};
        struct s3_reply reply;
        ok = s3_send(client, &request, &reply, err);
        const cJSON *listing = ok ? reply.document : NULL, *item;
        cJSON_ArrayForEach(item, listing) {
            char *key =
                text_equal(item->string, "Upload") ? listed_key(listing, item, "Key") : NULL;
            if (key && text_after(key, prefix) && json_get_string(item, "UploadId"))
                take(context, key, json_get_string(item, "UploadId"));
            free(key);
        }
        if ((has_more = is_truncated(listing))) {
            free(key_marker);
            key_marker = listed_key(listing, listing, "NextKeyMarker");
            ok = turn_page(&request, &id_marker,
                           string_copy(json_get_string(listing, "NextUploadIdMarker")), err);
        } else if (reply.is_from_minio && !lists_all) { /* it takes a prefix for a whole key */
            has_more = lists_all = true;
        }
        s3_reply_free(&reply);
        buffer_free(&query);
    }
    free(key_marker);
    free(id_marker);
    return ok;
}
