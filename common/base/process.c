#include "common/base/process.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

/* The caller frees the vector, which borrows the strings. */
static char **as_vector(const struct strings *list)
{
    char **vector = memory_zeroed(list->count + 1, sizeof *vector);
    for (size_t i = 0; i < list->count; i++)
        vector[i] = list->items[i];
    return vector;
}

static void set_attributes(posix_spawnattr_t *attributes, const struct process_options *options)
{
    enum { SIGNALS = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF };
    sigset_t blocked, all;
    sigemptyset(&blocked);
    if (options->blocked_signal)
        sigaddset(&blocked, options->blocked_signal);
    sigfillset(&all);
    posix_spawnattr_init(attributes);
    posix_spawnattr_setsigmask(attributes, &blocked);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setflags(attributes,
                             options->has_own_group ? SIGNALS | POSIX_SPAWN_SETPGROUP : SIGNALS);
}

int process_spawn(const struct process_options *options, pid_t *pid)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    set_attributes(&attributes, options);
    posix_spawn_file_actions_init(&actions);
    if (options->input < 0)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    else
        posix_spawn_file_actions_adddup2(&actions, options->input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, options->output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, options->errors, STDERR_FILENO);
#if __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234 /* the client libraries leave descriptors open */
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#endif
    char **words = as_vector(options->command), **variables = as_vector(options->environment);
    int cause =
        posix_spawnp(pid, options->command->items[0], &actions, &attributes, words, variables);
    free(words);
    free(variables);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause;
}
