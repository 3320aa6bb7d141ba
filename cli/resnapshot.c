/* resnapshot.c: tailrace resnapshot. Asks the job to copy some of its tables again. */
#include "cdc/monitor/asking.h"
#include "cli/commands.h"
#include "common/model/table_registry.h"

static bool ask(struct asking *asking, const struct strings *patterns, struct error *err)
{
    struct table_registry registry = {0};
    bool ok = registry_load(&registry, &asking->records, err);
    for (size_t i = 0; ok && i < patterns->count; i++)
        ok = registry_check_pattern(&registry, patterns->items[i], err);
    registry_free(&registry);
    return ok && asking_queue(asking, REQUEST_RESNAPSHOT, patterns, err);
}

int command_resnapshot(struct invocation *invocation)
{
    struct error err;
    struct asking asking = {0};
    struct job *job = &invocation->job;
    const char *tables = map_get(&invocation->options, "--tables");
    bool ok =
        (tables ||
         error_set(&err, ERROR_SETUP,
                   "say which tables to copy again: --tables LIST, or --tables '*.*' for all")) &&
        settings_apply_text(job, SCOPE_WHOLE_JOB, "source.tables", tables, &err) &&
        asking_open(&asking, job->state, &err) && ask(&asking, &job->source.tables, &err);
    asking_close(&asking);
    return ok ? EXIT_OK : exit_with(&err);
}
