#include "cli/worker/desk.h"

#include "cdc/monitor/vitals.h"
#include "cli/worker/call.h"
#include "common/base/clock.h"
#include "common/base/text.h"

enum { MOST_CALLS = 4096, MOST_AT_ONCE = 8 };
enum { FRESH_MS = 5000, SETTLING_MS = 10000, REMEMBERED_MS = 40000 };

static bool is_known(const struct seat *seat, const char *job)
{
    MAP_EACH(peer, &seat->peers)
        if (strings_have(&seat->plan.members, peer->key) &&
            map_get(&((const struct peer *)peer->value)->card.files, job))
            return true;
    return false;
}

/* Until then, its directory may be as it was when the job last left this worker. */
static bool is_under_way(const struct charge *charge)
{
    struct vitals vitals;
    vitals_load(&vitals, charge->directory);
    int64_t started_ms = clock_wall_ms() - (clock_steady_ms() - charge->since_ms);
    return charge->pid && vitals.is_ready && vitals.time_ms > started_ms;
}

static bool has_settled(const struct charge *charge)
{
    return charge->failures || charge->standing == STANDING_HALTED ||
           (charge->standing == STANDING_RUNNING &&
            (is_under_way(charge) || clock_steady_ms() - charge->since_ms > SETTLING_MS));
}

/* The leader speaks for a job that nobody has. */
static bool is_ours(const struct crew *crew, const char *job)
{
    const struct seat *seat = crew->seat;
    if (!job)
        return true;
    const struct charge *charge = map_get(&crew->charges, job);
    if (seat_owns(seat, job))
        return charge && has_settled(charge);
    return seat->membership.office && seat->leadership.has_published && !is_known(seat, job);
}

void desk_hear(void *context, const struct note *note)
{
    struct desk *desk = context;
    const char *id = json_get_string(note->json, "id");
    if (!text_equal(note->kind, "call") || !id || map_get(&desk->calls, id) ||
        desk->calls.count >= MOST_CALLS || !is_ours(desk->crew, json_get_string(note->json, "job")))
        return;
    map_put(&desk->calls, id, call_new(note, seat_take_ticket(desk->crew->seat)));
}

/* One that has waited through a pause may have been answered by the job's next worker. */
static bool is_void(const struct desk *desk, const struct call *call)
{
    if (!call->json)
        return clock_steady_ms() - call->began_ms > REMEMBERED_MS;
    return !call->pid && (clock_steady_ms() - call->began_ms > FRESH_MS ||
                          desk->crew->seat->echo_time_ms - call->time_ms > FRESH_MS ||
                          !is_ours(desk->crew, json_get_string(call->json, "job")));
}

void desk_tend(struct desk *desk)
{
    size_t running = 0;
    MAP_EACH(entry, &desk->calls)
        running += ((const struct call *)entry->value)->pid != 0;
    for (size_t i = desk->calls.count; i--;) {
        struct call *call = desk->calls.entries[i].value;
        if (is_void(desk, call)) {
            call_free(map_remove(&desk->calls, desk->calls.entries[i].key));
        } else if (call->pid) {
            call_tend(desk, call);
        } else if (call->json && running < MOST_AT_ONCE &&
                   seat_confirms(desk->crew->seat, call->ticket)) {
            call_begin(desk, call);
            running += call->pid != 0;
        }
    }
}

void desk_free(struct desk *desk)
{
    map_free(&desk->calls, call_free);
}
