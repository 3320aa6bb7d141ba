/* trip.h: whether a rule's limit is exceeded, and how that is told. */
#pragma once

#include "cdc/guard/watch.h"
#include "common/model/batch.h"

struct trip {
    const struct watch *watch;
    const struct check *check;
    struct reading reading;      /* for a row count, its change and what it was */
    const struct change *change; /* that is no row; or NULL */
    const char *column;          /* that is dropped */
    const struct origin *origin; /* NULL for a table that is about to be copied */
};

/* Strictly, and in integers. */
bool check_is_exceeded(const struct check *check, struct reading reading);

/* For each enum guard_action: an alert about all that has tripped at once; or NULL. Its "names"
 * are the tables. */
struct reports {
    cJSON *of[GUARD_ALERT + 1];
};

void trip_report(const struct trip *trip, struct reports *reports);

/* The parts that a breach's alert shares with it. Both take a report that may be NULL. */
cJSON *report_add_message(cJSON *report, const char *event, const char *action,
                          const char *message);
void report_add_table(cJSON *report, const char *db, const char *name);
