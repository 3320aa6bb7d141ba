/* upload.h: one finished part, on its way from the staging directory to being an object. */
#pragma once

#include "sinks/s3/bucket.h"

struct upload {
    struct multipart multipart;
    char *series; /* its name; NULL for an upload that is only to be aborted */
    char *path;   /* the staged file; NULL unless this process sends it */
    uint64_t bytes;
    bool may_be_listed; /* by the state, so that another process may complete it */
    bool has_ended;     /* the job has nothing more to do with it */
    enum completion completion;
};

struct upload *upload_new(const char *key, const char *series);
void upload_free(void *upload);

/* These convert from and to its state record, which the caller frees. */
struct upload *upload_from_record(const char *key, const char *record);
char *upload_to_record(const struct upload *upload);

/* These are tasks for a pool, with a client as their context. The first sends the staged file and
 * removes it. The second sets `has_ended` if the upload is no longer open. */
request_task upload_send, upload_check, upload_complete, upload_abort;
