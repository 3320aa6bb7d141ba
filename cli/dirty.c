/* dirty.c: tailrace dirty. Lists the job's dirty records, or asks it to replay or discard some. */
#include <inttypes.h>

#include "cdc/dirty/describe.h"
#include "cdc/dirty/dirty_view.h"
#include "cli/commands.h"
#include "common/base/number.h"
#include "common/base/text.h"

static bool view_open(struct dirty_view *view, const struct invocation *invocation,
                      unsigned statuses, struct error *err)
{
    struct strings terms = {0};
    MAP_EACH(option, &invocation->options)
        if (!text_equal(option->key, "--by-cause"))
            strings_printf(&terms, "%s=%s", option->key + strlen("--"),
                           (const char *)option->value);
    return dirty_view_open(view, invocation->job.state, terms, statuses, err);
}

static int view_close(struct dirty_view *view, bool ok, const struct error *err)
{
    dirty_view_close(view);
    return ok ? EXIT_OK : exit_with(err);
}

static bool print_line(struct buffer *line, bool as_json, struct error *err)
{
    if (!as_json)
        text_make_printable(buffer_text(line));
    bool ok = puts(buffer_text(line)) >= 0;
    buffer_free(line);
    return ok || error_set(err, ERROR_SINK_CLOSED, "nothing reads standard output any more");
}

static bool print_record(void *as_json, const struct dirty *dirty, struct error *err)
{
    struct buffer line = {0};
    if (*(bool *)as_json) {
        dirty_add_json(dirty, true, &line);
        return print_line(&line, true, err);
    }
    buffer_printf(&line, "%" PRId64 "  %s  %s  ", dirty->id, dirty_status_names[dirty->status],
                  dirty->op);
    dirty_add_summary(dirty, &line);
    return print_line(&line, false, err);
}

static bool print_cause(void *as_json, const struct dirty_cause *cause, struct error *err)
{
    struct buffer line = {0};
    const char *stage = ROW_ERROR_STAGE_NAMES[cause->stage];
    if (!*(bool *)as_json) {
        buffer_printf(&line, "%9s  %s  %s/%s  %s", group_digits(cause->count).text, cause->table,
                      stage, cause->kind, cause->text);
        return print_line(&line, false, err);
    }
    cJSON *json = cJSON_CreateObject();
    json_put_number(json, "count", cause->count);
    json_put_string(json, "table", cause->table);
    json_put_string(json, "stage", stage);
    json_put_string(json, "kind", cause->kind);
    json_put_string(json, "cause", cause->text);
    json_put_number(json, "firstId", (uint64_t)cause->first_id);
    char *text = json_finish(json);
    buffer_add_text(&line, text);
    free(text);
    return print_line(&line, true, err);
}

int command_dirty_list(struct invocation *invocation)
{
    struct error err;
    struct dirty_view view = {0};
    bool ok = view_open(&view, invocation, DIRTY_LISTED_SET, &err) &&
              (map_get(&invocation->options, "--by-cause")
                   ? dirty_view_each_cause(&view, print_cause, &invocation->json, &err)
                   : dirty_store_each(view.dirty_store, &view.filter, true, print_record,
                                      &invocation->json, &err));
    return view_close(&view, ok || err.kind == ERROR_SINK_CLOSED, &err);
}

int command_dirty_replay(struct invocation *invocation)
{
    struct error err;
    struct dirty_view view = {0};
    /* Records that are being replayed are left out, since asking again would restart their
     * replay. */
    bool ok = view_open(&view, invocation, 1U << DIRTY_OUTSTANDING, &err) &&
              dirty_view_request(&view, REQUEST_REPLAY, &err);
    return view_close(&view, ok, &err);
}

int command_dirty_discard(struct invocation *invocation)
{
    struct error err;
    struct dirty_view view = {0};
    bool ok = view_open(&view, invocation, DIRTY_LISTED_SET, &err) &&
              dirty_view_request(&view, REQUEST_DISCARD, &err);
    return view_close(&view, ok, &err);
}
