#include "sinks/file/watermark.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "sinks/file/pending_operations.h"

/* The number always has all its digits, so that one write replaces it whole. */
enum { DIGITS = 20 };

struct attribute {
    char name[40];
};

static struct attribute attribute_of(const struct watermark *watermark)
{
    struct attribute attribute;
    snprintf(attribute.name, sizeof attribute.name, "user.tailrace.%s", watermark->id);
    return attribute;
}

static char *hidden_path(const struct watermark *watermark)
{
    return string_printf("%s.tailrace.%s", watermark->directory, watermark->id);
}

/* The hidden file wins, since the attribute is not written once there is one. */
static bool load(struct watermark *watermark, struct error *err)
{
    char *path = hidden_path(watermark), digits[DIGITS + 1] = "";
    struct buffer text = {0};
    bool has_file = file_load(path, DIGITS, &text);
    bool ok = has_file ||
              (errno == ENOENT &&
               (getxattr(watermark->directory, attribute_of(watermark).name, digits, DIGITS) >= 0 ||
                errno == ENODATA || errno == ENOTSUP || errno == ENOENT || errno == EACCES)) ||
              file_failed(watermark->directory, ERROR_SETUP, err);
    watermark->stored = strtoull(has_file ? buffer_text(&text) : digits, NULL, 10);
    buffer_free(&text);
    free(path);
    return ok;
}

/* A job may be allowed to append to a file, but to change nothing in that file's directory. */
static bool excuse_failure(struct watermark *watermark, const char *path, struct error *err)
{
    if (errno != EACCES && errno != EPERM && errno != EROFS)
        return file_failed(path, ERROR_FATAL, err);
    log_warning("cannot keep a watermark in %s (%s), so an older copy of the state directory would "
                "repeat events unnoticed. Let the job write to that directory",
                watermark->directory, strerror(errno));
    watermark->is_denied = true;
    return true;
}

static bool save(struct watermark *watermark, uint64_t sequence, struct error *err)
{
    char *path = hidden_path(watermark), digits[DIGITS + 1];
    snprintf(digits, sizeof digits, "%0*" PRIu64, DIGITS, sequence);
    bool ok = access(path, F_OK) != 0 &&
              setxattr(watermark->directory, attribute_of(watermark).name, digits, DIGITS, 0) == 0;
    if (!ok) {
        int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        ok =
            (fd >= 0 && file_write_all(fd, digits, DIGITS)) || excuse_failure(watermark, path, err);
        if (fd >= 0)
            close(fd);
    }
    watermark->stored = sequence;
    free(path);
    return ok;
}

/* The id is worked out rather than drawn, so that a job which is reset reuses its attribute. */
static uint64_t hash_job(const struct job *job, const struct naming *naming)
{
    struct buffer text = {0};
    char *tables = strings_join(&job->source.tables, ",");
    buffer_printf(&text, "%s\n%s\n%s:%u\n%s", naming->template, job->name,
                  job->source.endpoint.host, job->source.endpoint.port, tables);
    uint64_t hash = hash_bytes(HASH_START, text.data, text.length);
    free(tables);
    buffer_free(&text);
    return hash;
}

bool watermark_refuse(const char *path, struct error *err)
{
    return error_set(err, ERROR_OTHER_JOB,
                     "%s has events from after the job's last checkpoint, so its state directory "
                     "is an older copy, and going on would repeat them. Put the latest state "
                     "directory back; or run 'tailrace reset --yes', and copy again to a new path",
                     path);
}

bool watermark_open(struct watermark *watermark, const struct sink_request *request,
                    const struct naming *naming, struct error *err)
{
    const cJSON *saved = json_get(request->checkpoint, "watermark");
    const char *id = json_get_string(saved, "id");
    watermark->directory = naming->directory;
    watermark->is_snapshot = request->job->mode == MODE_SNAPSHOT;
    watermark->final = watermark->is_snapshot ? 0 : json_get_u64(saved, "sequence");
    snprintf(watermark->id, sizeof watermark->id, "%016" PRIx64,
             id ? (uint64_t)strtoull(id, NULL, 16) : hash_job(request->job, naming));
    if (!load(watermark, err))
        return false;
    if (!request->checkpoint || request->is_overtaken || watermark->is_snapshot ||
        watermark->stored <= json_get_u64(request->checkpoint, CHECKPOINT_SEQUENCE))
        return true;
    watermark_refuse(request->job->sink.target, err);
    return error_set(err, err->kind,
                     "%s. If the files are from the same backup, put them in a new directory of "
                     "that name, and leave any file .tailrace.%s out",
                     err->message, watermark->id);
}

void watermark_flush(struct watermark *watermark, bool is_final, cJSON *checkpoint)
{
    if (is_final && !watermark->is_snapshot)
        watermark->final = json_get_u64(checkpoint, CHECKPOINT_SEQUENCE);
    cJSON *json = cJSON_AddObjectToObject(checkpoint, "watermark");
    json_put_string(json, "id", watermark->id);
    json_put_u64(json, "sequence", watermark->final);
}

bool watermark_store(struct watermark *watermark, uint64_t sequence, struct error *err)
{
    uint64_t final = watermark->final;
    uint64_t covered = final < sequence ? final : sequence;
    return covered == watermark->stored || watermark->is_denied || save(watermark, covered, err);
}
