#include "common/base/long_step.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/number.h"

enum { QUIET_MS = 2000, INTERVAL_MS = 5000 };

struct long_step long_step_begin(const char *doing, size_t total)
{
    return (struct long_step){doing, 0, total, clock_steady_ms() + QUIET_MS};
}

void long_step_next(struct long_step *step)
{
    int64_t now_ms = clock_steady_ms();
    if (now_ms >= step->due_ms) {
        log_info("%s: %s of %s tables", step->doing, group_digits(step->done).text,
                 group_digits(step->total).text);
        step->due_ms = now_ms + INTERVAL_MS;
    }
    step->done++;
}
