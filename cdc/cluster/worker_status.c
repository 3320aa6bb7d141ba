#include "cdc/cluster/worker_status.h"

#include "common/base/text.h"

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct job_status *)a)->name, ((const struct job_status *)b)->name);
}

static void list_differences(const struct member *self, struct strings *differences)
{
    MAP_EACH(entry, &self->peers) {
        const struct peer *peer = entry->value;
        if (peer->difference && strings_have(&self->assignment.members, entry->key))
            strings_printf(differences, "the folder of %s differs: %s", worker_label(entry->key),
                           peer->difference);
    }
}

struct worker_status *worker_status_take(const struct supervisor *supervisor)
{
    const struct member *self = supervisor->self;
    struct worker_status *worker_status = memory_zeroed(1, sizeof *worker_status);
    *worker_status = (struct worker_status){.group = string_copy(self->control.group),
                                            .worker = string_copy(worker_label(self->id)),
                                            .is_ready = member_is_ready(self),
                                            .is_leader = self->membership.leader_generation != NULL,
                                            .workers = self->assignment.members.count};
    for (size_t i = 0; i < supervisor->bad_files.count; i++)
        strings_printf(&worker_status->bad_files, "%s", supervisor->bad_files.items[i]);
    list_differences(self, &worker_status->differences);
    MAP_EACH(entry, &supervisor->managed_jobs) {
        const struct managed_job *managed = entry->value;
        bool has_failed = !managed->pid && managed->last_error.message[0];
        if (managed->state != MANAGED_UNASSIGNED)
            *APPEND(worker_status->job_statuses, worker_status->count) = (struct job_status){
                string_copy(managed->name), string_copy(managed->directory), managed->state,
                managed->restarts, string_copy(has_failed ? managed->last_error.message : NULL)};
    }
    if (worker_status->count)
        qsort(worker_status->job_statuses, worker_status->count,
              sizeof *worker_status->job_statuses, by_name);
    return worker_status;
}

void worker_status_free(struct worker_status *worker_status)
{
    if (!worker_status)
        return;
    for (size_t i = 0; i < worker_status->count; i++) {
        free(worker_status->job_statuses[i].name);
        free(worker_status->job_statuses[i].directory);
        free(worker_status->job_statuses[i].last_error);
    }
    free(worker_status->job_statuses);
    strings_free(&worker_status->bad_files);
    strings_free(&worker_status->differences);
    free(worker_status->group);
    free(worker_status->worker);
    free(worker_status);
}

const struct job_status *worker_status_find(const struct worker_status *worker_status,
                                            const char *name)
{
    for (size_t i = 0; i < worker_status->count; i++)
        if (text_equal(worker_status->job_statuses[i].name, name))
            return &worker_status->job_statuses[i];
    return NULL;
}

void worker_status_report(const struct worker_status *worker_status,
                          const struct job_status *job_status, struct report *report)
{
    const struct job job = {.name = job_status->name, .state = job_status->directory};
    struct error err;
    live_stats_load(&report->live_stats, job_status->directory);
    if (!report_open_own(report, &job, state_exists(job_status->directory), &err)) {
        report_close(report);
        *report = (struct report){.omission = err};
        report_open_own(report, &job, false, &err);
    }
    report->worker = worker_status->worker;
    if (!report->view.state_view.records.count && !report->omission.message[0])
        error_set(&report->omission, ERROR_FATAL,
                  "its figures, since it has yet to run on this worker");
    if (job_status->state == MANAGED_RUNNING || job_status->state == MANAGED_STOPPING)
        return;
    report->is_running = false;
    report->status.phase = job_status->state == MANAGED_HALTED ? PHASE_FAILED
                           : job_status->last_error            ? PHASE_RETRYING
                                                               : PHASE_STOPPED;
    if (job_status->last_error)
        error_set(&report->status.last_error, ERROR_FATAL, "%s", job_status->last_error);
}

static cJSON *job_status_to_json(const struct worker_status *worker_status,
                                 const struct job_status *job_status, bool is_whole)
{
    static const char *const lists[] = {"tables", "recentDirty", "pools"};
    struct report report = {.skips_dirty = !is_whole};
    worker_status_report(worker_status, job_status, &report);
    cJSON *json = report_to_json(&report);
    report_close(&report);
    for (size_t i = 0; !is_whole && i < COUNT_OF(lists); i++)
        cJSON_DeleteItemFromObject(json, lists[i]);
    json_put_number(json, "restarts", job_status->restarts);
    return json;
}

cJSON *worker_status_to_json(const struct worker_status *worker_status, bool is_whole)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "group", worker_status->group);
    json_put_string(json, "worker", worker_status->worker);
    cJSON_AddBoolToObject(json, "leader", worker_status->is_leader);
    json_put_number(json, "workers", worker_status->workers);
    json_put_strings(json, "badFiles", &worker_status->bad_files);
    json_put_strings(json, "differences", &worker_status->differences);
    cJSON *jobs = cJSON_AddArrayToObject(json, "jobs");
    for (size_t i = 0; i < worker_status->count; i++)
        cJSON_AddItemToArray(
            jobs, job_status_to_json(worker_status, &worker_status->job_statuses[i], is_whole));
    return json;
}
