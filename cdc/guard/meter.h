/* meter.h: two sums over a sliding window of the source's time, which moves in sixtieths. */
#pragma once

#include "common/base/journal.h"
#include "common/base/json.h"

enum { METER_STEPS = 60 };

/* `amount` may be negative, as two's complement. */
struct reading {
    uint64_t amount, among;
};

/* All zeros is empty. It spans the window, and at most a sixtieth more. */
struct meter {
    uint64_t newest; /* the number of its latest step since 1970 */
    struct reading sum, steps[METER_STEPS + 1];
};

/* Drops what has left the window by then. An earlier time than the last counts as that. */
void meter_advance(struct meter *meter, int64_t window_s, int64_t time_ms, struct journal *journal);
void meter_add(struct meter *meter, struct reading reading, struct journal *journal);
void meter_clear(struct meter *meter, struct journal *journal);

cJSON *meter_to_json(const struct meter *meter);
void meter_from_json(struct meter *meter, const cJSON *json);
