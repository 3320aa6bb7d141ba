/* reset.c: tailrace reset. Forgets a job's state. */
#include "cdc/engine/reset.h"
#include "cli/commands.h"

int command_reset(struct invocation *invocation)
{
    struct error err;
    struct reset_request reset = {&invocation->job, invocation->file, &invocation->overrides};
    bool ok = map_get(&invocation->options, "--yes")
                  ? reset_job(&reset, &err)
                  : error_set(&err, ERROR_SETUP,
                              "this forgets the job's position and counts, so that "
                              "it copies everything again. To do that, add --yes");
    return ok ? EXIT_OK : exit_with(&err);
}
