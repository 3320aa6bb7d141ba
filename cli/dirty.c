/* dirty.c: tailrace dirty. Lists the job's dirty records, or asks it to replay or discard some. */
#include <inttypes.h>

#include "cdc/dirty/describe.h"
#include "cdc/dirty/dirty_store.h"
#include "cli/commands.h"
#include "common/base/log.h"
#include "common/base/number.h"
#include "common/base/text.h"
#include "common/state/lookup.h"
#include "common/state/state_view.h"
#include "common/state/status.h"

struct view {
    struct state_view state_view;
    struct dirty_store *dirty_store;
    struct dirty_filter filter;
    struct strings terms;
};

/* As of the last checkpoint, so that it agrees with the status. */
static bool view_open(struct view *view, const struct invocation *invocation, unsigned fates,
                      struct error *err)
{
    struct buffer term = {0};
    bool ok = true;
    MAP_EACH(option, &invocation->options) {
        if (text_equal(option->key, "--by-cause"))
            continue;
        term.length = 0;
        buffer_printf(&term, "%s=%s", option->key + strlen("--"), (const char *)option->value);
        strings_add(&view->terms, term.data, term.length);
        ok = ok && dirty_filter_add_term(&view->filter, buffer_text(&term), err);
    }
    buffer_free(&term);
    view->filter.fates = view->filter.fates ? view->filter.fates : fates;
    if (fates == FATES_LISTED && view->filter.fates & 1U << FATE_OUTSTANDING)
        view->filter.fates |= FATES_OUTSTANDING;
    const char *directory = invocation->job.state;
    return ok && state_view_open(&view->state_view, directory, err) &&
           (view->dirty_store =
                dirty_store_open(directory, records_sequence(&view->state_view.records), err));
}

static int view_close(struct view *view, bool ok, const struct error *err)
{
    dirty_store_close(view->dirty_store);
    state_view_close(&view->state_view);
    dirty_filter_free(&view->filter);
    strings_free(&view->terms);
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
    buffer_printf(&line, "%" PRId64 "  %s  %s  ", dirty->id, fate_names[dirty->fate], dirty->op);
    dirty_add_summary(dirty, &line);
    return print_line(&line, false, err);
}

struct cause {
    char *table, *kind, *text;
    int64_t stage, first_id;
    uint64_t count;
};

static void cause_free(void *freed)
{
    struct cause *cause = freed;
    free(cause->table);
    free(cause->kind);
    free(cause->text);
    free(cause);
}

/* Beyond so many, those of one table and kind are taken together. */
static bool add_to_cause(void *causes, const struct dirty *dirty, struct error *err)
{
    enum { MOST_CAUSES = 1000 };
    (void)err;
    struct buffer key = {0}, table = {0};
    buffer_printf(&table, "%s.%s", dirty->db, dirty->table);
    buffer_printf(&key, "%s\n%" PRId64 "\n%s\n", buffer_text(&table), dirty->stage, dirty->kind);
    size_t text_at = key.length;
    message_add_cause(dirty->message, &key);
    if (((struct map *)causes)->count >= MOST_CAUSES && !map_get(causes, buffer_text(&key))) {
        key.length = text_at;
        buffer_add_text(&key, "other causes");
    }
    struct cause *cause = map_get(causes, buffer_text(&key));
    if (!cause) {
        map_put(causes, key.data, cause = memory_zeroed(1, sizeof *cause));
        *cause = (struct cause){buffer_take(&table),
                                string_copy(dirty->kind),
                                string_copy(key.data + text_at),
                                dirty->stage,
                                dirty->id,
                                0};
    }
    cause->count++;
    buffer_free(&key);
    buffer_free(&table);
    return true;
}

static int commoner_first(const void *a, const void *b)
{
    const struct cause *left = *(struct cause *const *)a, *right = *(struct cause *const *)b;
    if (left->count != right->count)
        return left->count < right->count ? 1 : -1;
    return left->first_id < right->first_id ? -1 : 1;
}

static bool print_cause(const struct cause *cause, bool as_json, struct error *err)
{
    struct buffer line = {0};
    const char *stage = ROW_ERROR_STAGE_NAMES[cause->stage];
    if (!as_json) {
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

static bool print_causes(struct view *view, bool as_json, struct error *err)
{
    struct map causes = {0};
    bool ok = dirty_store_each(view->dirty_store, &view->filter, true, add_to_cause, &causes, err);
    struct cause **sorted = memory_zeroed(causes.count, sizeof(struct cause *));
    for (size_t i = 0; i < causes.count; i++)
        sorted[i] = causes.entries[i].value;
    qsort(sorted, causes.count, sizeof(struct cause *), commoner_first);
    for (size_t i = 0; ok && i < causes.count; i++)
        ok = print_cause(sorted[i], as_json, err);
    free(sorted);
    map_free(&causes, cause_free);
    return ok;
}

int command_dirty_list(struct invocation *invocation)
{
    struct error err;
    struct view view = {0};
    bool ok = view_open(&view, invocation, FATES_LISTED, &err) &&
              (map_get(&invocation->options, "--by-cause")
                   ? print_causes(&view, invocation->json, &err)
                   : dirty_store_each(view.dirty_store, &view.filter, true, print_record,
                                      &invocation->json, &err));
    return view_close(&view, ok || err.kind == ERROR_SINK_CLOSED, &err);
}

struct choice {
    uint64_t count, keyless;
    int64_t last_id;
};

static bool choose(void *context, const struct dirty *dirty, struct error *err)
{
    (void)err;
    struct choice *choice = context;
    choice->count++;
    choice->keyless += !dirty->identity;
    choice->last_id = dirty->id;
    return true;
}

/* For the records that there are now, and none that comes before the job applies it. */
static bool ask(struct view *view, enum request_kind kind, struct error *err)
{
    struct choice choice = {0};
    if (kind == REQUEST_REPLAY && records_are_of_queries(&view->state_view.records))
        return error_set(err, ERROR_SETUP,
                         "the records of a job of queries cannot be read again. Mend their cause, "
                         "and run the job again");
    if (!dirty_store_each(view->dirty_store, &view->filter, true, choose, &choice, err))
        return false;
    struct status status = records_status(&view->state_view.records);
    bool has_lost_some =
        kind == REQUEST_DISCARD && !view->terms.count && counts_dirty(&status.counts);
    if (!choice.count && !has_lost_some) {
        log_info("there is no such dirty record%s",
                 kind == REQUEST_REPLAY ? ", unless it is being replayed already" : "");
        return true;
    }
    if (kind == REQUEST_REPLAY && choice.keyless) {
        error_set(err, ERROR_SETUP,
                  "%s of them are from a table without a key, and cannot be read again. Copy it "
                  "again with: tailrace resnapshot",
                  group_digits(choice.keyless).text);
        if (choice.keyless == choice.count)
            return false;
        log_warning("%s", err->message);
    }
    struct buffer term = {0};
    buffer_printf(&term, "through=%" PRId64, choice.last_id);
    if (choice.count)
        strings_add(&view->terms, term.data, term.length);
    buffer_free(&term);
    log_info("%s dirty record%s to %s", group_digits(choice.count).text,
             choice.count == 1 ? "" : "s", kind == REQUEST_REPLAY ? "replay" : "discard");
    return state_view_queue(&view->state_view, kind, &view->terms, err);
}

int command_dirty_replay(struct invocation *invocation)
{
    struct error err;
    struct view view = {0};
    /* Asking again for those that are under way would only start the replay again. */
    bool ok = view_open(&view, invocation, 1U << FATE_OUTSTANDING, &err) &&
              ask(&view, REQUEST_REPLAY, &err);
    return view_close(&view, ok, &err);
}

int command_dirty_discard(struct invocation *invocation)
{
    struct error err;
    struct view view = {0};
    bool ok = view_open(&view, invocation, FATES_LISTED, &err) && ask(&view, REQUEST_DISCARD, &err);
    return view_close(&view, ok, &err);
}
