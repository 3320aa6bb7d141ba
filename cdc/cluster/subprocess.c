#include "cdc/cluster/subprocess.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/exit_code.h"
#include "common/base/process.h"

#define SELF "/proc/self/exe"
#define PARENT_VARIABLE "TAILRACE_WORKER_PID"

/* Prefers the program's path. An upgrade marks the link's target as deleted, and the link itself
 * then still runs this version. */
static const char *find_program(char *path, size_t size)
{
    ssize_t length = readlink(SELF, path, size - 1);
    path[length > 0 ? length : 0] = '\0';
    return access(path, X_OK) == 0 ? path : SELF;
}

pid_t subprocess_start(const struct strings *words, int output, int errors, struct error *err)
{
    char path[PATH_MAX];
    struct strings command = {0}, environment = {0};
    strings_printf(&command, "%s", find_program(path, sizeof path));
    for (size_t i = 0; i < words->count; i++)
        strings_printf(&command, "%s", words->items[i]);
    for (char **variable = environ; *variable; variable++)
        strings_printf(&environment, "%s", *variable);
    strings_printf(&environment, PARENT_VARIABLE "=%d", (int)getpid());
    /* A SIGHUP to the whole process group is meant for the worker alone. */
    struct process_options options = {&command, &environment, -1,
                                      output,   errors,       .blocked_signal = SIGHUP};
    pid_t pid = -1;
    int cause = process_spawn(&options, &pid);
    strings_free(&command);
    strings_free(&environment);
    if (cause)
        error_set(err, ERROR_TRANSIENT,
                  "cannot start a process: %s. Check the limits on processes and memory",
                  strerror(cause));
    return cause ? -1 : pid;
}

void subprocess_tie_to_worker(void)
{
    const char *parent = getenv(PARENT_VARIABLE);
    if (!parent)
        return;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != strtol(parent, NULL, 10))
        _exit(EXIT_FAILED);
    unsetenv(PARENT_VARIABLE);
}

bool subprocess_has_ended(pid_t pid, int *code)
{
    int status = 0;
    if (waitpid(pid, &status, WNOHANG) == 0)
        return false;
    *code = WIFSIGNALED(status) ? EXIT_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}

void subprocess_kill(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}
