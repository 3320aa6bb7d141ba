/* remote.c: a command with --group, which the job's worker runs. */
#include <errno.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/worker/caller.h"
#include "common/base/file.h"

int command_remote(struct invocation *invocation)
{
    struct caller caller = {0};
    struct buffer out = {0};
    struct error err;
    int code = EXIT_OK;
    bool ok = caller_open(&caller, invocation, &err) && caller_ask(&caller, &out, &code, &err);
    if (!file_write_all(STDOUT_FILENO, out.data, out.length) && errno != EPIPE)
        ok = error_set(&err, ERROR_FATAL, "cannot write to standard output: %s", strerror(errno));
    buffer_free(&out);
    caller_close(&caller);
    return ok ? code : exit_with(&err);
}
