#include "cdc/guard/window.h"

static void add(struct sliding_window *window, struct measurement *step, struct measurement reading,
                struct journal *journal)
{
    if (reading.amount) {
        journal_add(journal, &step->amount, (int64_t)reading.amount);
        journal_add(journal, &window->sum.amount, (int64_t)reading.amount);
    }
    if (reading.among) {
        journal_add(journal, &step->among, (int64_t)reading.among);
        journal_add(journal, &window->sum.among, (int64_t)reading.among);
    }
}

static void empty(struct sliding_window *window, struct measurement *step, struct journal *journal)
{
    add(window, step, (struct measurement){0 - step->amount, 0 - step->among}, journal);
}

static uint64_t step_at(int64_t window_s, int64_t time_ms)
{
    return (uint64_t)time_ms * WINDOW_STEPS / ((uint64_t)window_s * 1000);
}

void window_advance(struct sliding_window *window, int64_t window_s, int64_t time_ms,
                    struct journal *journal)
{
    uint64_t now = step_at(window_s, time_ms);
    if (now <= window->newest)
        return;
    for (uint64_t step = now; step > window->newest && now - step < COUNT_OF(window->steps); step--)
        empty(window, &window->steps[step % COUNT_OF(window->steps)], journal);
    journal_add(journal, &window->newest, (int64_t)(now - window->newest));
}

void window_add(struct sliding_window *window, struct measurement reading, struct journal *journal)
{
    add(window, &window->steps[window->newest % COUNT_OF(window->steps)], reading, journal);
}

bool window_is_empty_at(const struct sliding_window *window, int64_t window_s, int64_t time_ms)
{
    if (step_at(window_s, time_ms) >= window->newest + COUNT_OF(window->steps))
        return true;
    for (size_t i = 0; i < COUNT_OF(window->steps); i++)
        if (window->steps[i].amount || window->steps[i].among)
            return false;
    return true;
}

void window_clear(struct sliding_window *window, struct journal *journal)
{
    for (size_t i = 0; i < COUNT_OF(window->steps); i++)
        empty(window, &window->steps[i], journal);
}

cJSON *window_to_json(const struct sliding_window *window)
{
    cJSON *json = cJSON_CreateObject(), *steps = cJSON_AddArrayToObject(json, "steps");
    json_put_u64(json, "newest", window->newest);
    for (size_t i = 0; i < COUNT_OF(window->steps); i++) {
        if (!window->steps[i].amount && !window->steps[i].among)
            continue;
        cJSON *step = json_append_object(steps);
        json_put_u64(step, "at", i);
        json_put_u64(step, "amount", window->steps[i].amount);
        json_put_u64(step, "among", window->steps[i].among);
    }
    return json;
}

void window_from_json(struct sliding_window *window, const cJSON *json)
{
    const cJSON *steps = json_get(json, "steps"), *step;
    struct journal journal = {0};
    *window = (struct sliding_window){.newest = json_get_u64(json, "newest")};
    cJSON_ArrayForEach(step, steps)
        add(window, &window->steps[json_get_u64(step, "at") % COUNT_OF(window->steps)],
            (struct measurement){json_get_u64(step, "amount"), json_get_u64(step, "among")},
            &journal);
    free(journal.postings);
}
