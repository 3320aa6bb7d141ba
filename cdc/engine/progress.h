/* progress.h: tells people how a run is going: a bar on a terminal, otherwise a line now and then,
 * and a summary at the end. */
#pragma once

#include "common/state/status.h"

struct progress {
    bool draws_bar;
    struct counts at_start;
    int64_t start_ms, scan_start_ms, next_draw_ms, next_line_ms;
    uint64_t written_at_last_line;
};

/* No bar is drawn if events go to the same terminal. */
void progress_start(struct progress *progress, const struct status *status, bool events_to_stdout);

/* Serves as the pipeline's `observe` callback. */
void progress_observe(void *progress, const struct status *status,
                      const struct resume_offset *resume_offset);

/* `lock_us` is 0 if this run took no lock. */
void progress_summarise(const struct progress *progress, const struct status *status,
                        const struct resume_offset *resume_offset, uint64_t lock_us);
