/* meter.h: two sums over a sliding window of the source's time, which moves in sixtieths. */
#pragma once

#include "common/base/journal.h"
#include "common/base/json.h"

enum { METER_STEPS = 60 };

/* What a rule measures: `amount` rows, out of `among` if its limit is a fraction. A negative
 * `amount` is in two's complement. */
struct reading {
    uint64_t amount, among;
};

/* All zeros is an empty window. The sums cover its length, and at most a sixtieth more. */
struct meter {
    uint64_t newest; /* the number of its latest step since 1970 */
    struct reading sum, steps[METER_STEPS + 1];
};

/* Drops what has left the window by that time. A window never moves back. */
void meter_advance(struct meter *meter, int64_t window_s, int64_t time_ms, struct journal *journal);
void meter_add(struct meter *meter, struct reading reading, struct journal *journal);
void meter_clear(struct meter *meter, struct journal *journal);

cJSON *meter_to_json(const struct meter *meter);
void meter_from_json(struct meter *meter, const cJSON *json);
