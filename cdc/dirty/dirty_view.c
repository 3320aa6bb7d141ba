#include "cdc/dirty/dirty_view.h"

#include <inttypes.h>

#include "common/base/log.h"
#include "common/base/number.h"
#include "common/state/lookup.h"
#include "common/state/status.h"

bool dirty_view_open(struct dirty_view *view, const char *directory, struct strings terms,
                     unsigned statuses, struct error *err)
{
    view->terms = terms;
    for (size_t i = 0; i < terms.count; i++)
        if (!dirty_filter_add_term(&view->filter, terms.items[i], err))
            return false;
    view->filter.statuses = view->filter.statuses ? view->filter.statuses : statuses;
    if (statuses == DIRTY_LISTED_SET && view->filter.statuses & 1U << DIRTY_OUTSTANDING)
        view->filter.statuses |= DIRTY_OUTSTANDING_SET;
    return state_view_open(&view->state_view, directory, err) &&
           (view->dirty_store =
                dirty_store_open(directory, records_sequence(&view->state_view.records), err));
}

void dirty_view_close(struct dirty_view *view)
{
    dirty_store_close(view->dirty_store);
    state_view_close(&view->state_view);
    dirty_filter_free(&view->filter);
    strings_free(&view->terms);
}

static void cause_free(void *freed)
{
    struct dirty_cause *cause = freed;
    free(cause->table);
    free(cause->kind);
    free(cause->text);
    free(cause);
}

/* Beyond MOST_CAUSES, the new causes of each table, stage and kind are counted as one. */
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
    struct dirty_cause *cause = map_get(causes, buffer_text(&key));
    if (!cause) {
        map_put(causes, key.data, cause = memory_zeroed(1, sizeof *cause));
        *cause = (struct dirty_cause){buffer_take(&table),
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

static int most_frequent_first(const void *a, const void *b)
{
    const struct dirty_cause *left = *(struct dirty_cause *const *)a,
                             *right = *(struct dirty_cause *const *)b;
    if (left->count != right->count)
        return left->count < right->count ? 1 : -1;
    return left->first_id < right->first_id ? -1 : 1;
}

bool dirty_view_each_cause(struct dirty_view *view,
                           bool (*visit)(void *context, const struct dirty_cause *cause,
                                         struct error *err),
                           void *context, struct error *err)
{
    struct map causes = {0};
    bool ok = dirty_store_each(view->dirty_store, &view->filter, true, add_to_cause, &causes, err);
    struct dirty_cause **sorted = memory_zeroed(causes.count, sizeof(struct dirty_cause *));
    for (size_t i = 0; i < causes.count; i++)
        sorted[i] = causes.entries[i].value;
    qsort(sorted, causes.count, sizeof(struct dirty_cause *), most_frequent_first);
    for (size_t i = 0; ok && i < causes.count; i++)
        ok = visit(context, sorted[i], err);
    free(sorted);
    map_free(&causes, cause_free);
    return ok;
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

bool dirty_view_request(struct dirty_view *view, enum request_kind kind, struct error *err)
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
    if (choice.count)
        strings_printf(&view->terms, "through=%" PRId64, choice.last_id);
    log_info("%s dirty record%s to %s", group_digits(choice.count).text,
             choice.count == 1 ? "" : "s", kind == REQUEST_REPLAY ? "replay" : "discard");
    return state_view_queue(&view->state_view, kind, &view->terms, err);
}
