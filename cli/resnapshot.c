/* resnapshot.c: tailrace resnapshot. Asks the job to copy some of its tables again. */
#include "cli/commands.h"
#include "common/model/table_registry.h"
#include "common/state/state_view.h"

static bool ask(struct state_view *state_view, const struct strings *patterns, struct error *err)
{
    struct table_registry registry = {0};
    bool ok = registry_load(&registry, &state_view->records, err);
    for (size_t i = 0; ok && i < patterns->count; i++)
        ok = registry_check_pattern(&registry, patterns->items[i], err);
    registry_free(&registry);
    return ok && state_view_queue(state_view, REQUEST_RESNAPSHOT, patterns, err);
}

int command_resnapshot(struct invocation *invocation)
{
    struct error err;
    struct state_view state_view = {0};
    struct job *job = &invocation->job;
    const char *tables = map_get(&invocation->options, "--tables");
    bool ok =
        (tables ||
         error_set(&err, ERROR_SETUP,
                   "say which tables to copy again: --tables LIST, or --tables '*.*' for all")) &&
        settings_apply_text(job, SCOPE_WHOLE_JOB, "source.tables", tables, &err) &&
        state_view_open(&state_view, job->state, &err) &&
        ask(&state_view, &job->source.tables, &err);
    state_view_close(&state_view);
    return ok ? EXIT_OK : exit_with(&err);
}
