/* pool_command.h: what the commands about pools share. */
#pragma once

#include "cdc/freeze/pool_view.h"
#include "cli/commands.h"

/* Opens the view, with any --pool. */
bool pool_command_begin(struct pool_view *view, const struct invocation *invocation,
                        bool applies_queued, struct error *err);
/* Closes it, and gives the exit code. */
int pool_command_end(struct pool_view *view, bool ok, const struct error *err);

/* Adds the items of an option that takes a list, if it is given. */
bool option_list(const struct invocation *invocation, const char *option, struct strings *list,
                 struct error *err);
