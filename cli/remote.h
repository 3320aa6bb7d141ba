/* remote.h: the command line's two ends of a command that is given with --group. */
#pragma once

#include "cdc/cluster/caller.h"
#include "cli/usage/command.h"

/* For the caller: what to send. */
struct remote_command remote_command_of(struct invocation *invocation);
/* For the worker: see struct request_handlers. */
bool remote_build_command(const cJSON *call, struct strings *words, bool *needs_settings);
