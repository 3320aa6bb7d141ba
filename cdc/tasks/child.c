#include "cdc/tasks/child.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/text.h"

#define VARIABLE "TAILRACE_"

enum { GRACE_MS = 5000, LONGEST_VARIABLE = 32768, LONGEST_LINE = 1024 };

struct strings child_environment(void)
{
    static const char *const own[] = {"JOB=", "TASK=", "POOL=", "SINCE=", "TABLES=", NULL};
    struct strings environment = {0};
    for (char **variable = environ; *variable; variable++) {
        const char *rest = text_after(*variable, VARIABLE), *const *name = own;
        while (rest && *name && !text_after(rest, *name))
            name++;
        if (!rest || !*name)
            strings_add(&environment, *variable, strlen(*variable));
    }
    return environment;
}

void child_add_variable(struct strings *environment, const char *name, const char *value)
{
    strings_printf(environment, VARIABLE "%s=%s", name,
                   strlen(value) < LONGEST_VARIABLE ? value : "");
}

/* Standard input is a file rather than a pipe, so that a command that never reads blocks
 * nothing. */
static int file_with(const char *text)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || (file_write_all(fd, text, strlen(text)) && lseek(fd, 0, SEEK_SET) == 0))
        return fd;
    close(fd);
    return -1;
}

static void log_output(void *name, const char *line)
{
    log_info("%s: %s", (const char *)name, line);
}

void child_start(struct child *child, const char *name, const struct strings *command,
                 const struct strings *environment, const char *input, int64_t timeout_s)
{
    *child = (struct child){.began_ms = clock_steady_ms(), .timeout_s = timeout_s, .exit_code = -1};
    int fd = file_with(input ? input : "");
    int output = fd < 0          ? -1
                 : log_is_json() ? relay_open(&child->relay, LONGEST_LINE, log_output, (char *)name)
                                 : STDERR_FILENO;
    struct process_options options = {command, environment, fd,
                                      output,  output,      .has_own_group = true};
    int cause = output < 0 ? errno : process_spawn(&options, &child->pid);
    if (output > STDERR_FILENO)
        close(output);
    if (fd >= 0)
        close(fd);
    if (!cause)
        return;
    child->pid = 0;
    relay_close(&child->relay);
    snprintf(child->failure, sizeof child->failure, "could not start %.150s: %s", command->items[0],
             strerror(cause));
}

void child_cut_off(struct child *child)
{
    if (!child->pid || child->kill_due_ms)
        return;
    kill(-child->pid, SIGTERM);
    child->kill_due_ms = clock_steady_ms() + GRACE_MS;
}

static void note_end(struct child *child, const siginfo_t *end)
{
    char *failure = child->failure;
    size_t room = sizeof child->failure;
    if (child->has_timed_out)
        snprintf(failure, room, "took more than %" PRId64 " s", child->timeout_s);
    else if (end->si_code != CLD_EXITED)
        snprintf(failure, room, "was ended by signal %d", end->si_status);
    else if ((child->exit_code = end->si_status))
        snprintf(failure, room, "exited with %d", child->exit_code);
}

bool child_poll(struct child *child)
{
    if (!child->pid)
        return true;
    int64_t now_ms = clock_steady_ms();
    siginfo_t end = {0};
    /* The child is not reaped yet, so that no other process group can get its number. */
    waitid(P_PID, (id_t)child->pid, &end, WEXITED | WNOHANG | WNOWAIT);
    if (child->kill_due_ms && (end.si_pid || now_ms >= child->kill_due_ms))
        kill(-child->pid, SIGKILL);
    relay_pass_on(&child->relay);
    if (end.si_pid) {
        relay_close(&child->relay);
        waitpid(child->pid, NULL, 0);
        child->pid = 0;
        note_end(child, &end);
    } else if (!child->kill_due_ms && now_ms - child->began_ms >= child->timeout_s * 1000) {
        child->has_timed_out = true;
        child_cut_off(child);
    }
    return !child->pid;
}
