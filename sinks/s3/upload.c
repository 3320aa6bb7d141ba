#include "sinks/s3/upload.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { LEAST_PART_BYTES = 16 << 20, MOST_PARTS = 10000 };

struct upload *upload_new(const char *key, const char *series)
{
    struct upload *upload = memory_zeroed(1, sizeof *upload);
    upload->multipart.key = string_copy(key);
    upload->series = string_copy(series);
    return upload;
}

void upload_free(void *freed)
{
    struct upload *upload = freed;
    multipart_free(&upload->multipart);
    free(upload->series);
    free(upload->path);
    free(upload);
}

static const char *text_of(const cJSON *json, const char *key)
{
    return json_get_string(json, key) ? json_get_string(json, key) : "";
}

struct upload *upload_from_record(const char *key, const char *record)
{
    cJSON *json = cJSON_Parse(record);
    struct upload *upload = upload_new(key, text_of(json, "objects"));
    upload->multipart.id = string_copy(text_of(json, "id"));
    upload->multipart.tag = string_copy(text_of(json, "tag"));
    json_get_strings(json, "etags", &upload->multipart.etags);
    upload->may_be_listed = true;
    cJSON_Delete(json);
    return upload;
}

char *upload_to_record(const struct upload *upload)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "objects", upload->series);
    json_put_string(json, "id", upload->multipart.id);
    json_put_string(json, "tag", upload->multipart.tag);
    json_put_strings(json, "etags", &upload->multipart.etags);
    return json_finish(json);
}

/* Even an empty file is sent as one part, since an upload needs one. */
bool upload_send(void *client, void *item, struct error *err)
{
    struct upload *upload = item;
    uint64_t part_bytes = upload->bytes / MOST_PARTS + 1;
    part_bytes = part_bytes < LEAST_PART_BYTES ? LEAST_PART_BYTES : part_bytes;
    struct http_file_range part = {.fd = open(upload->path, O_RDONLY | O_CLOEXEC)};
    if (part.fd < 0)
        return error_set(err, ERROR_FATAL, "cannot read %s: %s", upload->path, strerror(errno));
    bool ok = multipart_begin(client, &upload->multipart, err);
    while (ok && (part.offset < upload->bytes || !upload->multipart.etags.count)) {
        uint64_t left = upload->bytes - part.offset;
        part.length = left < part_bytes ? left : part_bytes;
        ok = multipart_add(client, &upload->multipart, &part, err);
        part.offset += part.length;
    }
    close(part.fd);
    unlink(upload->path);
    return ok;
}

bool upload_check(void *client, void *item, struct error *err)
{
    struct upload *upload = item;
    bool is_open, ok = multipart_is_open(client, &upload->multipart, &is_open, err);
    upload->has_ended = ok && !is_open;
    return ok;
}

bool upload_complete(void *client, void *item, struct error *err)
{
    struct upload *upload = item;
    if (!multipart_complete(client, &upload->multipart, &upload->completion, err))
        return false;
    upload->has_ended = upload->completion != COMPLETION_OCCUPIED;
    return true;
}

bool upload_abort(void *client, void *item, struct error *err)
{
    const struct upload *upload = item;
    return !upload->multipart.id || multipart_abort(client, &upload->multipart, false, err);
}
