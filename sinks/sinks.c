#include "sinks/sinks.h"

#include "common/base/text.h"

#define ADDRESS(name, text) &name##_sink_type,

const struct sink_type *const sink_types[] = {SINK_TYPES(ADDRESS) NULL};

bool sink_holds_state(const struct job *job)
{
    return job->sink.type->holds_state && job->sink.type->holds_state(job);
}

bool sink_complete_routes(struct job *job, struct cancel *cancel, struct error *err)
{
    return !job->sink.type->complete_routes || job->sink.type->complete_routes(job, cancel, err);
}

struct sink *sink_open(const struct sink_request *request, struct error *err)
{
    return request->job->sink.type->open(request, err);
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
