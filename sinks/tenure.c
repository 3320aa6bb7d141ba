#include "sinks/tenure.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/state/state.h"

struct tenure tenure_new(uint64_t rank)
{
    struct tenure tenure = {.rank = rank, .is_workers = rank != 0};
    uint64_t random = (uint64_t)clock_steady_us();
    (void)!getrandom(&random, sizeof random, 0);
    snprintf(tenure.id, sizeof tenure.id, "%016" PRIx64, random);
    return tenure;
}

char *tenure_claim(struct tenure *tenure)
{
    /* The clock orders processes even across a state that was deleted. */
    uint64_t now_ms = (uint64_t)clock_wall_ms();
    if (!tenure->rank)
        tenure->rank = now_ms > tenure->top_rank ? now_ms : tenure->top_rank + 1;
    snprintf(tenure->claim, sizeof tenure->claim, "%s-%u", tenure->id, ++tenure->claims);
    tenure->is_current = false;
    tenure->patient_until_ms = 0;
    memcpy(tenure->rival_at_claim, tenure->rival, sizeof tenure->rival);
    cJSON *json = cJSON_CreateObject();
    json_put_u64(json, "version", STATE_VERSION);
    json_put_string(json, "claim", tenure->claim);
    json_put_u64(json, "rank", tenure->rank);
    return json_finish(json);
}

static void note_rival(struct tenure *tenure, const char *claim, uint64_t rank)
{
    snprintf(tenure->rival, sizeof tenure->rival, "%s", claim);
    if (tenure->rank)
        tenure->is_outranked |=
            rank > tenure->rank || (rank == tenure->rank && strcmp(claim, tenure->id) > 0);
}

bool tenure_read(struct tenure *tenure, const char *record, struct error *err)
{
    cJSON *json = cJSON_Parse(record);
    uint64_t version = json_get_u64(json, "version"), rank = json_get_u64(json, "rank");
    const char *claim = json_get_string(json, "claim");
    tenure->is_current = text_equal(claim, tenure->claim);
    if (rank > tenure->top_rank)
        tenure->top_rank = rank;
    if (claim && !text_after(claim, tenure->id))
        note_rival(tenure, claim, rank);
    cJSON_Delete(json);
    return version <= STATE_VERSION ||
           error_set(err, ERROR_SETUP,
                     "the state in the sink has format version %" PRIu64
                     ", and this tailrace knows "
                     "only up to %d. Use the newer tailrace that wrote it",
                     version, STATE_VERSION);
}

void tenure_suspect_fence(struct tenure *tenure)
{
    tenure->patient_until_ms = clock_steady_ms() + (int64_t)TENURE_PATIENCE_S * 1000;
}

bool tenure_awaits_rival(const struct tenure *tenure)
{
    return clock_steady_ms() < tenure->patient_until_ms &&
           text_equal(tenure->rival, tenure->rival_at_claim);
}

bool tenure_check(const struct tenure *tenure, const struct job *job, struct error *err)
{
    if (tenure->is_outranked && tenure->is_workers)
        return error_set(err, ERROR_FATAL,
                         "another tailrace has taken the job %s over, and fenced this one. That is "
                         "as it should be after a pause; if it recurs, see that only one group has "
                         "the job",
                         job->name);
    return !tenure->is_outranked || tenure_lost(job, err);
}

bool tenure_lost(const struct job *job, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "another tailrace has taken the job %s over, and fenced this one. If they are "
                     "different jobs, give each its own --name",
                     job->name);
}
