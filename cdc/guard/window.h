/* window.h: two sums over a sliding window of the source's time, which moves in sixtieths. */
#pragma once

#include "common/base/journal.h"
#include "common/base/json.h"

enum { WINDOW_STEPS = 60 };

/* What a rule measures: `amount` rows, out of `among` if its limit is a fraction. A negative
 * `amount` is in two's complement. */
struct measurement {
    uint64_t amount, among;
};

/* All zeros is an empty window. The sums cover its length, and at most a sixtieth more. */
struct sliding_window {
    uint64_t newest; /* the number of its latest step since 1970 */
    struct measurement sum, steps[WINDOW_STEPS + 1];
};

/* Drops what has left the window by that time. A window never moves back. */
void window_advance(struct sliding_window *window, int64_t window_s, int64_t time_ms,
                    struct journal *journal);
void window_add(struct sliding_window *window, struct measurement reading, struct journal *journal);
/* Whether it would be empty if it were advanced to that time. */
bool window_is_empty_at(const struct sliding_window *window, int64_t window_s, int64_t time_ms);
void window_clear(struct sliding_window *window, struct journal *journal);

cJSON *window_to_json(const struct sliding_window *window);
void window_from_json(struct sliding_window *window, const cJSON *json);
