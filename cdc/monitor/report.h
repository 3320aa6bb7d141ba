/* report.h: all that is shown of a job, from its last checkpoint and its live stats. The terminal,
 * the page and the metrics are each a view of this. */
#pragma once

#include "cdc/dirty/account.h"
#include "cdc/freeze/pool_view.h"
#include "cdc/monitor/live_stats.h"
#include "common/state/status.h"

enum { RECENT_DIRTY = 10 };

/* Before opening a report, the caller may fill in `live_stats` and set `skips_dirty`. */
struct report {
    struct live_stats live_stats;
    bool skips_dirty;
    struct error omission; /* why dirty records or tasks are missing, if it is set */
    struct pool_view view; /* with the records and the table registry */
    char *name, *gtids;
    const char *worker; /* that has the job; borrowed, or NULL */
    bool is_running;
    struct status status;
    struct position position;
    int64_t position_age_ms; /* or -1 */
    struct map accounts;     /* of each captured table, and of those that once were */
    struct strings frozen, stale;
    struct strings dirty_objects, dirty_lines; /* the latest, newest first */
};

/* Close it even after a failure. */
bool report_open(struct report *report, const struct job *job, struct error *err);
/* Like report_open, for a job that this process runs, which may have yet to make a checkpoint. */
bool report_open_own(struct report *report, const struct job *job, bool has_directory,
                     struct error *err);
void report_close(struct report *report);

/* The server's limits on its binlog's age and size; -1 if it has none, or that is not known. */
int64_t report_retention_s(const struct report *report);
int64_t report_retention_bytes(const struct report *report);

enum copy_stage { COPY_NONE, COPY_WAITING, COPY_UNDER_WAY, COPY_DONE };

extern const char *const copy_stage_names[];

struct copy_progress {
    enum copy_stage stage;
    uint64_t rows, rows_expected;
};

struct copy_progress report_copy_of(const struct report *report, const struct account *account);

/* report_json.c */
cJSON *report_to_json(const struct report *report);
