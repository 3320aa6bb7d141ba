#include "cli/worker/portrait.h"

#include "common/base/text.h"

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct sketch *)a)->name, ((const struct sketch *)b)->name);
}

static void list_differences(const struct seat *seat, struct strings *differences)
{
    MAP_EACH(entry, &seat->peers) {
        const struct peer *peer = entry->value;
        if (peer->difference && strings_have(&seat->plan.members, entry->key))
            strings_printf(differences, "the folder of %s differs: %s", worker_label(entry->key),
                           peer->difference);
    }
}

struct portrait *portrait_take(const struct crew *crew)
{
    const struct seat *seat = crew->seat;
    struct portrait *portrait = memory_zeroed(1, sizeof *portrait);
    *portrait = (struct portrait){.group = string_copy(seat->board.group),
                                  .worker = string_copy(worker_label(seat->id)),
                                  .is_ready = seat_is_ready(seat),
                                  .is_leader = seat->membership.office != NULL,
                                  .workers = seat->plan.members.count};
    for (size_t i = 0; i < crew->faults.count; i++)
        strings_printf(&portrait->faults, "%s", crew->faults.items[i]);
    list_differences(seat, &portrait->differences);
    MAP_EACH(entry, &crew->charges) {
        const struct charge *charge = entry->value;
        bool has_failed = !charge->pid && charge->last_error.message[0];
        if (charge->standing != STANDING_AWAY)
            *APPEND(portrait->sketches, portrait->count) = (struct sketch){
                string_copy(charge->name), string_copy(charge->directory), charge->standing,
                charge->restarts, string_copy(has_failed ? charge->last_error.message : NULL)};
    }
    if (portrait->count)
        qsort(portrait->sketches, portrait->count, sizeof *portrait->sketches, by_name);
    return portrait;
}

void portrait_free(struct portrait *portrait)
{
    if (!portrait)
        return;
    for (size_t i = 0; i < portrait->count; i++) {
        free(portrait->sketches[i].name);
        free(portrait->sketches[i].directory);
        free(portrait->sketches[i].last_error);
    }
    free(portrait->sketches);
    strings_free(&portrait->faults);
    strings_free(&portrait->differences);
    free(portrait->group);
    free(portrait->worker);
    free(portrait);
}

const struct sketch *portrait_find(const struct portrait *portrait, const char *name)
{
    for (size_t i = 0; i < portrait->count; i++)
        if (text_equal(portrait->sketches[i].name, name))
            return &portrait->sketches[i];
    return NULL;
}

void portrait_report(const struct portrait *portrait, const struct sketch *sketch,
                     struct report *report)
{
    const struct job job = {.name = sketch->name, .state = sketch->directory};
    struct error err;
    vitals_load(&report->vitals, sketch->directory);
    if (!report_open_own(report, &job, state_exists(sketch->directory), &err)) {
        report_close(report);
        *report = (struct report){.gap = err};
        report_open_own(report, &job, false, &err);
    }
    report->worker = portrait->worker;
    if (!report->view.asking.records.count && !report->gap.message[0])
        error_set(&report->gap, ERROR_FATAL, "its figures, since it has yet to run on this worker");
    if (sketch->standing == STANDING_RUNNING || sketch->standing == STANDING_STOPPING)
        return;
    report->is_running = false;
    report->status.phase = sketch->standing == STANDING_HALTED ? PHASE_FAILED
                           : sketch->last_error                ? PHASE_RETRYING
                                                               : PHASE_STOPPED;
    if (sketch->last_error)
        error_set(&report->status.last_error, ERROR_FATAL, "%s", sketch->last_error);
}

static cJSON *sketch_to_json(const struct portrait *portrait, const struct sketch *sketch,
                             bool is_whole)
{
    static const char *const lists[] = {"tables", "recentDirty", "pools"};
    struct report report = {.skips_dirty = !is_whole};
    portrait_report(portrait, sketch, &report);
    cJSON *json = report_to_json(&report);
    report_close(&report);
    for (size_t i = 0; !is_whole && i < COUNT_OF(lists); i++)
        cJSON_DeleteItemFromObject(json, lists[i]);
    json_put_number(json, "restarts", sketch->restarts);
    return json;
}

cJSON *portrait_to_json(const struct portrait *portrait, bool is_whole)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "group", portrait->group);
    json_put_string(json, "worker", portrait->worker);
    cJSON_AddBoolToObject(json, "leader", portrait->is_leader);
    json_put_number(json, "workers", portrait->workers);
    json_put_strings(json, "badFiles", &portrait->faults);
    json_put_strings(json, "differences", &portrait->differences);
    cJSON *jobs = cJSON_AddArrayToObject(json, "jobs");
    for (size_t i = 0; i < portrait->count; i++)
        cJSON_AddItemToArray(jobs, sketch_to_json(portrait, &portrait->sketches[i], is_whole));
    return json;
}
