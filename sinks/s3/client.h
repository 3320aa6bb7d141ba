/* client.h: signed requests to one bucket, which are tried again while that may help.
 *
 * Every body goes with its checksum, which the service verifies. A request follows the bucket to
 * its region, but no redirect to another address. After a request to stop, one goes on for as long
 * as bytes move, since the last checkpoint has yet to be made. Thread-safe: each request borrows a
 * connection. */
#pragma once

#include "common/base/http.h"
#include "common/base/json.h"
#include "sinks/sinks.h"

struct s3_client;

/* Makes no request. NULL on failure. */
struct s3_client *s3_client_new(const struct sink_request *request, struct error *err);
void s3_client_free(struct s3_client *client); /* takes NULL */

const char *s3_client_bucket(const struct s3_client *client);

struct s3_request {
    const char *action; /* as a policy names it, such as s3:PutObject */
    const char *method;
    const char *key;   /* empty for the bucket */
    const char *query; /* NULL, or escaped and sorted */
    const struct buffer *body;
    const struct http_file_range *file;
    const char *content_type; /* or NULL */
    const char *tag;          /* or NULL; is kept in a new object's metadata */
    const char *root;         /* the XML element that a success has; NULL if it has no XML */
    bool only_if_absent;
    bool may_be_absent; /* the key or the upload */
    bool tries_once;
};

enum s3_outcome { S3_DONE, S3_ABSENT, S3_PRESENT };

struct s3_reply {
    enum s3_outcome outcome; /* the last two only as the request allows */
    struct buffer body;
    cJSON *document;
    char *etag, *tag; /* or NULL */
    bool is_from_minio;
};

/* The caller frees the reply either way. */
bool s3_send(struct s3_client *client, const struct s3_request *request, struct s3_reply *reply,
             struct error *err);
void s3_reply_free(struct s3_reply *reply);
