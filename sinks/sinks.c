#include "sinks/sinks.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "cdc/base/clock.h"
#include "cdc/base/text.h"

/* A pipe or a device, such as /dev/null, cannot be cut back. */
static bool is_stream(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode);
}

struct tenure tenure_new(void)
{
    struct tenure tenure = {0};
    uint64_t random = (uint64_t)clock_steady_us();
    (void)!getrandom(&random, sizeof random, 0);
    snprintf(tenure.id, sizeof tenure.id, "%016" PRIx64, random);
    return tenure;
}

/* The clock orders processes even across a state that was deleted. */
void tenure_take_rank(struct tenure *tenure, uint64_t top_rank)
{
    uint64_t now_ms = (uint64_t)clock_wall_ms();
    if (!tenure->rank)
        tenure->rank = now_ms > top_rank ? now_ms : top_rank + 1;
}

bool tenure_lost(const struct job *job, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "another tailrace has taken the job %s over, and fenced this one. If they are "
                     "different jobs, give each its own --name",
                     job->name);
}

bool sink_holds_state(const struct job *job)
{
    return job->sink.kind == SINK_KAFKA && job->sink.delivery == DELIVERY_EXACTLY_ONCE;
}

struct sink *sink_open(const struct sink_request *request, struct error *err)
{
    const struct sink_settings *sink = &request->job->sink;
    if (sink->kind == SINK_KAFKA)
        return kafka_sink_open(request, err);
    if (sink->kind == SINK_FILE && !is_stream(sink->target))
        return file_sink_open(request, err);
    return stream_sink_open(request, err);
}

void sink_mark_identity(cJSON *mark, const char *identity)
{
    json_put_string(mark, "identity", identity);
}

bool sink_check_identity(const struct sink_request *request, const char *identity,
                         struct error *err)
{
    const char *saved = json_get_string(request->mark, "identity");
    return !saved || text_equal(saved, identity) ||
           error_set(err, ERROR_OTHER_JOB,
                     "the state in %s belongs to another sink: %s, not %s. Use that sink, or give "
                     "this job its own --state",
                     request->job->state, saved, identity);
}
