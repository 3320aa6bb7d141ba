#include "cdc/guard/meter.h"

static void add(struct meter *meter, struct reading *step, struct reading reading,
                struct journal *journal)
{
    if (reading.amount) {
        journal_add(journal, &step->amount, (int64_t)reading.amount);
        journal_add(journal, &meter->sum.amount, (int64_t)reading.amount);
    }
    if (reading.among) {
        journal_add(journal, &step->among, (int64_t)reading.among);
        journal_add(journal, &meter->sum.among, (int64_t)reading.among);
    }
}

static void empty(struct meter *meter, struct reading *step, struct journal *journal)
{
    add(meter, step, (struct reading){0 - step->amount, 0 - step->among}, journal);
}

void meter_advance(struct meter *meter, int64_t window_s, int64_t time_ms, struct journal *journal)
{
    uint64_t now = (uint64_t)time_ms * METER_STEPS / ((uint64_t)window_s * 1000);
    if (now <= meter->newest)
        return;
    for (uint64_t step = now; step > meter->newest && now - step < COUNT_OF(meter->steps); step--)
        empty(meter, &meter->steps[step % COUNT_OF(meter->steps)], journal);
    journal_add(journal, &meter->newest, (int64_t)(now - meter->newest));
}

void meter_add(struct meter *meter, struct reading reading, struct journal *journal)
{
    add(meter, &meter->steps[meter->newest % COUNT_OF(meter->steps)], reading, journal);
}

void meter_clear(struct meter *meter, struct journal *journal)
{
    for (size_t i = 0; i < COUNT_OF(meter->steps); i++)
        empty(meter, &meter->steps[i], journal);
}

cJSON *meter_to_json(const struct meter *meter)
{
    cJSON *json = cJSON_CreateObject(), *steps = cJSON_AddArrayToObject(json, "steps");
    json_put_u64(json, "newest", meter->newest);
    for (size_t i = 0; i < COUNT_OF(meter->steps); i++) {
        if (!meter->steps[i].amount && !meter->steps[i].among)
            continue;
        cJSON *step = json_append_object(steps);
        json_put_u64(step, "at", i);
        json_put_u64(step, "amount", meter->steps[i].amount);
        json_put_u64(step, "among", meter->steps[i].among);
    }
    return json;
}

void meter_from_json(struct meter *meter, const cJSON *json)
{
    const cJSON *steps = json_get(json, "steps"), *step;
    struct journal journal = {0};
    *meter = (struct meter){.newest = json_get_u64(json, "newest")};
    cJSON_ArrayForEach(step, steps)
        add(meter, &meter->steps[json_get_u64(step, "at") % COUNT_OF(meter->steps)],
            (struct reading){json_get_u64(step, "amount"), json_get_u64(step, "among")}, &journal);
    free(journal.postings);
}
