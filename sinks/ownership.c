#include "sinks/ownership.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/state/state.h"

struct ownership ownership_new(uint64_t epoch)
{
    struct ownership ownership = {.epoch = epoch, .is_workers = epoch != 0};
    uint64_t random = (uint64_t)clock_steady_us();
    (void)!getrandom(&random, sizeof random, 0);
    snprintf(ownership.id, sizeof ownership.id, "%016" PRIx64, random);
    return ownership;
}

char *ownership_claim(struct ownership *ownership)
{
    /* The clock orders processes even across a state that was deleted. */
    uint64_t now_ms = (uint64_t)clock_wall_ms();
    if (!ownership->epoch)
        ownership->epoch = now_ms > ownership->top_epoch ? now_ms : ownership->top_epoch + 1;
    snprintf(ownership->claim, sizeof ownership->claim, "%s-%u", ownership->id,
             ++ownership->claims);
    ownership->is_current = false;
    ownership->wait_until_ms = 0;
    memcpy(ownership->rival_at_claim, ownership->rival, sizeof ownership->rival);
    cJSON *json = cJSON_CreateObject();
    json_put_u64(json, "version", STATE_VERSION);
    json_put_string(json, "claim", ownership->claim);
    json_put_u64(json, "rank", ownership->epoch);
    return json_finish(json);
}

static void note_rival(struct ownership *ownership, const char *claim, uint64_t epoch)
{
    snprintf(ownership->rival, sizeof ownership->rival, "%s", claim);
    if (ownership->epoch)
        ownership->is_superseded |= epoch > ownership->epoch ||
                                    (epoch == ownership->epoch && strcmp(claim, ownership->id) > 0);
}

bool ownership_read(struct ownership *ownership, const char *record, struct error *err)
{
    cJSON *json = cJSON_Parse(record);
    uint64_t version = json_get_u64(json, "version"), epoch = json_get_u64(json, "rank");
    const char *claim = json_get_string(json, "claim");
    ownership->is_current = text_equal(claim, ownership->claim);
    if (epoch > ownership->top_epoch)
        ownership->top_epoch = epoch;
    if (claim && !text_after(claim, ownership->id))
        note_rival(ownership, claim, epoch);
    cJSON_Delete(json);
    return version <= STATE_VERSION ||
           error_set(err, ERROR_SETUP,
                     "the state in the sink has format version %" PRIu64
                     ", and this tailrace knows "
                     "only up to %d. Use the newer tailrace that wrote it",
                     version, STATE_VERSION);
}

void ownership_suspect_fence(struct ownership *ownership)
{
    ownership->wait_until_ms = clock_steady_ms() + (int64_t)OWNERSHIP_PATIENCE_S * 1000;
}

bool ownership_awaits_rival(const struct ownership *ownership)
{
    return clock_steady_ms() < ownership->wait_until_ms &&
           text_equal(ownership->rival, ownership->rival_at_claim);
}

bool ownership_check(const struct ownership *ownership, const struct job *job, struct error *err)
{
    if (ownership->is_superseded && ownership->is_workers)
        return error_set(err, ERROR_FATAL,
                         "another tailrace has taken the job %s over, and fenced this one. That is "
                         "as it should be after a pause; if it recurs, see that only one group has "
                         "the job",
                         job->name);
    return !ownership->is_superseded || ownership_lost(job, err);
}

bool ownership_lost(const struct job *job, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "another tailrace has taken the job %s over, and fenced this one. If they are "
                     "different jobs, give each its own --name",
                     job->name);
}
