/* bucket.h: the operations of S3's API that the sink uses. Thread-safe. */
#pragma once

#include "sinks/s3/client.h"
#include "sinks/s3/request_pool.h"

/* Calls `take` with each key that has the prefix, in order, until it returns false. `after` is
 * NULL, or a key up to which the listing is skipped. */
bool bucket_list(struct s3_client *client, const char *prefix, const char *after,
                 bool (*take)(void *context, const char *key), void *context, struct error *err);
/* Replaces the buffer's content with the object's. */
bool bucket_get(struct s3_client *client, const char *key, struct buffer *body, bool *exists,
                struct error *err);
/* Writes the object unless the key `is_taken`, as it also is by an earlier try of this call. */
bool bucket_create(struct s3_client *client, const char *key, const struct buffer *body,
                   bool *is_taken, struct error *err);
/* Succeeds if there is no such object. */
bool bucket_delete(struct s3_client *client, const char *key, struct error *err);
/* Deletes the objects side by side. The pool must have no other task. */
bool bucket_delete_all(struct s3_client *client, struct request_pool *pool,
                       const struct strings *keys, struct error *err);
/* Asks once, and is false on failure too. */
bool bucket_surely_has(struct s3_client *client, const char *key);

/* A multipart upload, which is no object until it is completed. That can happen only once. */
struct multipart {
    char *key, *id;
    char *tag; /* is in the metadata of the object that it becomes */
    struct strings etags;
};

void multipart_free(struct multipart *multipart);
/* Needs the key, and sets the id and the tag. */
bool multipart_begin(struct s3_client *client, struct multipart *multipart, struct error *err);
bool multipart_add(struct s3_client *client, struct multipart *multipart,
                   const struct http_file_range *part, struct error *err);
/* Succeeds if there is no such upload. */
bool multipart_abort(struct s3_client *client, const struct multipart *multipart, bool tries_once,
                     struct error *err);
bool multipart_is_open(struct s3_client *client, const struct multipart *multipart, bool *is_open,
                       struct error *err);

enum completion {
    COMPLETION_DONE,     /* by this call, or before */
    COMPLETION_OCCUPIED, /* another object has the key */
    COMPLETION_GONE,     /* the upload has ended, and its object is not there */
};

bool multipart_complete(struct s3_client *client, const struct multipart *multipart,
                        enum completion *completion, struct error *err);

/* Calls `take` with each open upload whose key has the prefix. */
bool multipart_list(struct s3_client *client, const char *prefix,
                    void (*take)(void *context, const char *key, const char *id), void *context,
                    struct error *err);
