#include "cli/worker/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/exit_code.h"

#define SELF "/proc/self/exe"

/* After an upgrade, the path is a newer program's, and the link says so. */
static const char *find_program(char *path, size_t size)
{
    ssize_t length = readlink(SELF, path, size - 1);
    path[length > 0 ? length : 0] = '\0';
    return access(path, X_OK) == 0 ? path : SELF;
}

/* Only what is safe between fork and exec. A hangup of the whole group is meant for the worker. */
static _Noreturn void become(char **vector, pid_t parent, int output, int errors)
{
    sigset_t none;
    sigemptyset(&none);
    signal(SIGHUP, SIG_IGN);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0 &&
        sigprocmask(SIG_SETMASK, &none, NULL) == 0) {
#if __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234 /* librdkafka leaves some of its pipes open */
        closefrom(STDERR_FILENO + 1);
#endif
        execv(vector[0], vector);
    }
    _exit(EXIT_FAILED);
}

pid_t process_start(const struct strings *words, int output, int errors, struct error *err)
{
    char path[PATH_MAX], **vector = memory_zeroed(words->count + 2, sizeof *vector);
    vector[0] = (char *)find_program(path, sizeof path);
    for (size_t i = 0; i < words->count; i++)
        vector[i + 1] = words->items[i];
    pid_t parent = getpid(), pid = fork();
    if (!pid)
        become(vector, parent, output, errors);
    if (pid < 0)
        error_set(err, ERROR_TRANSIENT,
                  "cannot start a process: %s. Check the limits on processes and memory",
                  strerror(errno));
    free(vector);
    return pid;
}

bool process_has_ended(pid_t pid, int *code)
{
    int status = 0;
    if (waitpid(pid, &status, WNOHANG) == 0)
        return false;
    *code = WIFSIGNALED(status) ? EXIT_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}

void process_kill(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}
