/* type.c: the descriptor of the s3:// sink, and the checks of its URL and settings. */
#include "common/base/text.h"
#include "common/config/settings.h"
#include "common/config/source_kind.h"
#include "sinks/file/file.h"
#include "sinks/s3/s3.h"

#define BUCKET_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

enum { MOST_PATH_BYTES = 700, RECORD_BYTES = 1 << 20 };

static bool refuse_url(const char *fault, struct error *err)
{
    return error_set(err, ERROR_SETUP,
                     "--sink (sink.url) %s. Write it as s3://bucket/lake/{table}/part.jsonl, and "
                     "name any other service than AWS in sink.s3.endpoint",
                     fault);
}

/* Clients and services differ in what they make of an empty folder's name, or of dots. */
static bool check_path(const char *path, struct error *err)
{
    if (strlen(path) > MOST_PATH_BYTES || !is_utf8_text(path, strlen(path)))
        return refuse_url("has a path that is too long, or is not UTF-8", err);
    for (const char *next = path; *next; next++)
        if ((uint8_t)*next < ' ')
            return refuse_url("has a control character", err);
    for (const char *part = path; part;) {
        size_t length = strcspn(part, "/");
        if (!length && !part[length])
            return refuse_url("does not end in a name for the objects", err);
        if (length <= 2 && strspn(part, ".") == length)
            return refuse_url("has a folder whose name is empty or only dots", err);
        part = part[length] ? part + length + 1 : NULL;
    }
    return !strstr(path, "{run}") || refuse_url("has {run}, which is only for a file: sink", err);
}

static bool read_url(struct sink_settings *sink, const char *rest, struct error *err)
{
    size_t length = strspn(rest, BUCKET_LETTERS);
    sink->target = rest;
    if (!length || strspn(rest, ".") == length || (rest[length] && rest[length] != '/'))
        return refuse_url("must begin with a bucket's name, without a user or a port", err);
    return check_path(rest + length + (rest[length] == '/'), err);
}

static bool validate_settings(struct job *job, struct error *err)
{
    setting_set_default(job, "sink.rotate.bytes", "268435456"); /* Parquet has its own */
    if (!file_validate_settings(job, err))
        return false;
    setting_set_default(job, "sink.rotate.seconds", job->sink.format->has_footer ? "300" : "60");
    return true;
}

static bool holds_state(const struct job *job)
{
    return job_source_kind(job)->can_resume;
}

static bool uses_system_authorities(const struct job *job)
{
    return !job->sink.s3.ca;
}

static uint64_t state_record_bytes(const struct job *job)
{
    (void)job;
    return RECORD_BYTES;
}

const struct sink_type s3_sink_type = {.schemes = {"s3://"},
                                       .read_url = read_url,
                                       .audiences = 1 << FOR_EVENTS | 1 << FOR_FILES | 1 << FOR_S3 |
                                                    1 << FOR_STATE_HOLDERS,
                                       .validate = validate_settings,
                                       .open = s3_sink_open,
                                       .holds_state = holds_state,
                                       .uses_system_authorities = uses_system_authorities,
                                       .state_record_bytes = state_record_bytes,
                                       .has_write_modes = true,
                                       .always_carries_side_files = true};
