/* subprocess.h: this program, run again as a child that cannot outlive the worker. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

/* `words` are the arguments after the program's name. Standard input is empty. Call it only on the
 * main thread, since the child is killed when the calling thread ends. -1 on failure. */
pid_t subprocess_start(const struct strings *words, int output, int errors, struct error *err);
/* The child's side, for the start of main: if a worker has started this process, has the kernel
 * kill it when the worker ends, and exits if the worker has ended already. */
void subprocess_tie_to_worker(void);
/* Does not wait. If a signal has ended the child, *code is EXIT_SIGNAL plus its number. */
bool subprocess_has_ended(pid_t pid, int *code);
/* Kills the child, and waits for it to end. */
void subprocess_kill(pid_t pid);
