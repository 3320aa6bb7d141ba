/* trip.h: decides whether a guard's rule is exceeded, and words the alert. */
#pragma once

#include "cdc/guard/watch.h"
#include "common/model/batch.h"

struct trip {
    const struct watch *watch;
    const struct check *check;
    struct measurement reading;  /* for maxRowCountChange, the change and the old count */
    const struct change *change; /* a TRUNCATE or DDL; or NULL */
    const char *column;          /* the column that is dropped, or NULL */
    const struct origin *origin; /* NULL for a table that is about to be copied */
};

/* Whether the limit is strictly exceeded. Fractions are compared in integers. */
bool check_is_exceeded(const struct check *check, struct measurement reading);

/* One alert for each enum guard_action, about all rules that have tripped together; or NULL. Its
 * member "names" lists the tables. */
struct trip_alerts {
    cJSON *of[GUARD_ALERT + 1];
};

void trip_report(const struct trip *trip, struct trip_alerts *reports);

/* These also build the alert for an exceeded error limit. The first makes a new alert if it is
 * given NULL. */
cJSON *alert_add_message(cJSON *report, const char *event, const char *action, const char *message);
void alert_add_table(cJSON *report, const char *db, const char *name);
