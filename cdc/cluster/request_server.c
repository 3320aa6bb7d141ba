#include "cdc/cluster/request_server.h"

#include "cdc/cluster/call.h"
#include "cdc/monitor/live_stats.h"
#include "common/base/clock.h"
#include "common/base/text.h"

enum { MOST_CALLS = 4096, MOST_AT_ONCE = 8 };
enum { FRESH_MS = 5000, SETTLING_MS = 10000, REMEMBERED_MS = 40000 };

static bool is_known(const struct member *self, const char *job)
{
    MAP_EACH(peer, &self->peers)
        if (strings_have(&self->assignment.members, peer->key) &&
            map_get(&((const struct peer *)peer->value)->info.files, job))
            return true;
    return false;
}

/* Until the job is connected, its directory may be as it was when the job last left this worker. */
static bool is_under_way(const struct managed_job *managed)
{
    struct live_stats live_stats;
    live_stats_load(&live_stats, managed->directory);
    int64_t started_ms = clock_wall_ms() - (clock_steady_ms() - managed->since_ms);
    return managed->pid && live_stats.is_ready && live_stats.time_ms > started_ms;
}

static bool has_settled(const struct managed_job *managed)
{
    return managed->failures || managed->state == MANAGED_HALTED ||
           (managed->state == MANAGED_RUNNING &&
            (is_under_way(managed) || clock_steady_ms() - managed->since_ms > SETTLING_MS));
}

/* Whether this worker should answer for the job. The leader answers for a job that nobody has. */
static bool is_ours(const struct supervisor *supervisor, const char *job)
{
    const struct member *self = supervisor->self;
    if (!job)
        return true;
    const struct managed_job *managed = map_get(&supervisor->managed_jobs, job);
    if (member_owns(self, job))
        return managed && has_settled(managed);
    return self->membership.leader_generation && self->leadership.has_published &&
           !is_known(self, job);
}

void request_server_handle(void *context, const struct control_message *message)
{
    struct request_server *request_server = context;
    const char *id = json_get_string(message->json, "id");
    if (!text_equal(message->kind, "call") || !id || map_get(&request_server->calls, id) ||
        request_server->calls.count >= MOST_CALLS ||
        !is_ours(request_server->supervisor, json_get_string(message->json, "job")))
        return;
    map_put(&request_server->calls, id,
            call_new(message, member_new_barrier(request_server->supervisor->self)));
}

/* A call that has waited while this worker was paused may have been answered by the job's next
 * worker. */
static bool is_expired(const struct request_server *request_server, const struct call *call)
{
    if (!call->json)
        return clock_steady_ms() - call->began_ms > REMEMBERED_MS;
    return !call->pid &&
           (clock_steady_ms() - call->began_ms > FRESH_MS ||
            request_server->supervisor->self->echo_time_ms - call->time_ms > FRESH_MS ||
            !is_ours(request_server->supervisor, json_get_string(call->json, "job")));
}

void request_server_poll(struct request_server *request_server)
{
    size_t running = 0;
    MAP_EACH(entry, &request_server->calls)
        running += ((const struct call *)entry->value)->pid != 0;
    for (size_t i = request_server->calls.count; i--;) {
        struct call *call = request_server->calls.entries[i].value;
        if (is_expired(request_server, call)) {
            call_free(map_remove(&request_server->calls, request_server->calls.entries[i].key));
        } else if (call->pid) {
            call_poll(request_server, call);
        } else if (call->json && running < MOST_AT_ONCE &&
                   member_has_passed(request_server->supervisor->self, call->barrier)) {
            call_begin(request_server, call);
            running += call->pid != 0;
        }
    }
}

void request_server_free(struct request_server *request_server)
{
    map_free(&request_server->calls, call_free);
}
