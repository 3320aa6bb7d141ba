#include "cdc/monitor/asking.h"

#include "common/base/log.h"
#include "common/state/lookup.h"
#include "common/state/status.h"

#include <stdlib.h>

bool asking_open(struct asking *asking, const char *directory, struct error *err)
{
    return (asking->state = state_observe(directory, err)) &&
           (asking->skips_definitions ? state_load_without_definitions
                                      : state_load)(asking->state, &asking->records, err);
}

bool asking_queue(struct asking *asking, enum request_kind kind, const struct strings *arguments,
                  struct error *err)
{
    if (records_are_of_queries(&asking->records) &&
        (kind != REQUEST_DISCARD || state_is_in_use(asking->state)))
        return error_set(err, ERROR_SETUP,
                         "a job of queries starts afresh at each run, so it takes no requests but "
                         "'dirty discard' between runs. Run it again");
    if (!requests_add(asking->state, kind, arguments, err))
        return false;
    struct status status = records_status(&asking->records);
    bool is_running = state_is_in_use(asking->state);
    if (is_running && status.phase == PHASE_RETRYING)
        log_warning("queued, but nothing comes of it until the job is connected again: %s",
                    status.last_error.message);
    else
        log_info("queued; the job will apply it %s", is_running ? "now" : "when it next starts");
    return true;
}

void asking_close(struct asking *asking)
{
    map_free(&asking->records, free);
    state_close(asking->state);
    asking->state = NULL;
}
