/* table_request.c: tailrace resnapshot and tailrace accept, which ask the job to copy some of its
 * tables again, or to take stale ones as they are. */
#include "cli/commands.h"
#include "common/base/log.h"
#include "common/model/selection.h"
#include "common/model/table_registry.h"
#include "common/state/state_view.h"

static void warn_unless_stale(const struct table_registry *registry, const char *pattern)
{
    MAP_EACH(entry, &registry->tables) {
        const struct table_state *table_state = entry->value;
        if (table_state->stale &&
            pattern_matches(pattern, table_state->db, table_state->name, false))
            return;
    }
    log_warning("'%s' matches no table that is stale now", pattern);
}

static bool ask(struct state_view *state_view, enum request_kind kind,
                const struct strings *patterns, struct error *err)
{
    struct table_registry registry = {0};
    bool ok = registry_load(&registry, &state_view->records, err);
    for (size_t i = 0; ok && i < patterns->count; i++)
        if ((ok = registry_check_pattern(&registry, patterns->items[i], err)) &&
            kind == REQUEST_ACCEPT)
            warn_unless_stale(&registry, patterns->items[i]);
    registry_free(&registry);
    return ok && state_view_queue(state_view, kind, patterns, err);
}

static int request(struct invocation *invocation, enum request_kind kind, const char *purpose)
{
    struct error err;
    struct state_view state_view = {0};
    struct job *job = &invocation->job;
    const char *tables = map_get(&invocation->options, "--tables");
    bool ok =
        (tables ||
         error_set(&err, ERROR_SETUP,
                   "say which tables to %s: --tables LIST, or --tables '*.*' for all", purpose)) &&
        settings_apply_text(job, SCOPE_WHOLE_JOB, "source.tables", tables, &err) &&
        state_view_open(&state_view, job->state, &err) &&
        ask(&state_view, kind, &job->source.tables, &err);
    state_view_close(&state_view);
    return ok ? EXIT_OK : exit_with(&err);
}

int command_resnapshot(struct invocation *invocation)
{
    return request(invocation, REQUEST_RESNAPSHOT, "copy again");
}

int command_accept(struct invocation *invocation)
{
    return request(invocation, REQUEST_ACCEPT, "accept");
}
