#include "common/state/state_view.h"

#include "common/base/log.h"
#include "common/state/lookup.h"
#include "common/state/status.h"

#include <stdlib.h>

bool state_view_open(struct state_view *state_view, const char *directory, struct error *err)
{
    return (state_view->state = state_observe(directory, err)) &&
           (state_view->skips_definitions ? state_load_without_definitions : state_load)(
               state_view->state, &state_view->records, err);
}

bool state_view_queue(struct state_view *state_view, enum request_kind kind,
                      const struct strings *arguments, struct error *err)
{
    if (records_are_of_queries(&state_view->records) &&
        (kind != REQUEST_DISCARD || state_is_in_use(state_view->state)))
        return error_set(err, ERROR_SETUP,
                         "a job of queries starts afresh at each run, so it takes no requests but "
                         "'dirty discard' between runs. Run it again");
    if (!requests_add(state_view->state, kind, arguments, err))
        return false;
    struct status status = records_status(&state_view->records);
    bool is_running = state_is_in_use(state_view->state);
    if (is_running && status.phase == PHASE_RETRYING)
        log_warning("queued, but nothing comes of it until the job is connected again: %s",
                    status.last_error.message);
    else
        log_info("queued; the job will apply it %s", is_running ? "now" : "when it next starts");
    return true;
}

void state_view_close(struct state_view *state_view)
{
    map_free(&state_view->records, free);
    state_close(state_view->state);
    state_view->state = NULL;
}
