#include "cli/pool_command.h"

#include "common/config/scalars.h"

bool pool_command_begin(struct pool_view *view, const struct invocation *invocation,
                        bool applies_queued, struct error *err)
{
    const char *number = map_get(&invocation->options, "--pool");
    int64_t parsed = 0;
    if (number && !scalar_number(number, 1, INT64_MAX, &parsed, err))
        return error_wrap(err, "--pool");
    view->number = (uint64_t)parsed;
    return pool_view_open(view, &invocation->job, applies_queued, err);
}

int pool_command_end(struct pool_view *view, bool ok, const struct error *err)
{
    pool_view_close(view);
    fflush(stdout);
    return ok ? EXIT_OK : exit_with(err);
}

bool option_list(const struct invocation *invocation, const char *option, struct strings *list,
                 struct error *err)
{
    char *text = string_copy(map_get(&invocation->options, option));
    if (!text)
        return true;
    split_list(text, list);
    free(text);
    return list->count || error_set(err, ERROR_SETUP, "%s: the list is empty. Give one", option);
}
