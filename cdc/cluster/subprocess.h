/* subprocess.h: this program, run again as a child that cannot outlive the worker. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

/* The words follow the program's name. Standard input is empty. Only for the main thread, whose
 * end is what kills the child. -1 on failure. */
pid_t subprocess_start(const struct strings *words, int output, int errors, struct error *err);
/* The child's side, for the start of main: if a worker has started this process, has the kernel
 * kill it when the worker ends, and exits if the worker has ended already. */
void subprocess_tie_to_worker(void);
/* Without waiting. *code is 128 and the number of a signal that has ended it. */
bool subprocess_has_ended(pid_t pid, int *code);
/* And waits for that. */
void subprocess_kill(pid_t pid);
