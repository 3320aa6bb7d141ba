#include "sinks/sinks.h"

#include <sys/stat.h>

#include "common/base/text.h"
#include "common/config/source_kind.h"

/* A pipe or a device, such as /dev/null, cannot be cut back. */
static bool is_stream(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode);
}

bool sink_holds_state(const struct job *job)
{
    return (job_writes_database(job) && job_source_kind(job)->can_resume) ||
           (job->sink.kind == SINK_KAFKA && job->sink.delivery == DELIVERY_EXACTLY_ONCE);
}

struct sink *sink_open(const struct sink_request *request, struct error *err)
{
    const struct sink_settings *sink = &request->job->sink;
    if (job_writes_database(request->job))
        return database_sink_open(request, err);
    if (sink->kind == SINK_KAFKA)
        return kafka_sink_open(request, err);
    if (sink->kind == SINK_FILE && !is_stream(sink->target))
        return file_sink_open(request, err);
    return stream_sink_open(request, err);
}

bool sink_commit_now(struct sink *sink, const struct map *records, struct error *err)
{
    return sink->ops->state_store->commit(sink, records, err) && sink_sync(sink, err);
}

void sink_save_identity(cJSON *checkpoint, const char *identity)
{
    json_put_string(checkpoint, "identity", identity);
}

bool sink_check_identity(const struct sink_request *request, const char *identity,
                         struct error *err)
{
    const char *saved = json_get_string(request->checkpoint, "identity");
    return !saved || text_equal(saved, identity) ||
           error_set(err, ERROR_OTHER_JOB,
                     "the state in %s belongs to another sink: %s, not %s. Use that sink, or give "
                     "this job its own --state",
                     request->job->state, saved, identity);
}
