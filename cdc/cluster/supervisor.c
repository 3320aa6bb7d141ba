#include "cdc/cluster/supervisor.h"

#include <poll.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/state/state.h"

/* Starts are spread out, since many at once would queue for the same source's lock. */
enum { STARTS_AT_ONCE = 8, STARTS_APART_MS = 250, PIN_CHECK_INTERVAL_MS = 2000 };

static void adopt_file(struct supervisor *supervisor, const struct job_file *file, bool is_first)
{
    const char *name = file->job.name;
    struct managed_job *managed = map_get(&supervisor->managed_jobs, name);
    if (!managed) {
        map_put(&supervisor->managed_jobs, name,
                managed = managed_job_new(name, supervisor->state_root));
        if (!is_first)
            log_for_job(name, LOG_INFO, "added, from %s", file->path);
        if (setting_given(&file->job, "state"))
            log_for_job(name, LOG_WARNING, "state has no effect under a worker, which uses %s",
                        managed->directory);
    } else if (managed->content_hash != file->content_hash ||
               !text_equal(managed->digest, file->digest)) {
        log_for_job(name, LOG_INFO, "its file has changed");
        managed_job_stop(managed);
    }
    string_replace(&managed->path, file->path);
    memcpy(managed->digest, file->digest, sizeof managed->digest);
    managed->content_hash = file->content_hash;
    managed_job_retry_now(managed);
}

static void announce_files(struct supervisor *supervisor)
{
    struct map digests = {0};
    MAP_EACH(entry, &supervisor->managed_jobs) {
        const struct managed_job *managed = entry->value;
        if (managed->is_listed)
            map_put(&digests, managed->name, string_copy(managed->digest));
    }
    member_set_files(supervisor->self, &digests);
}

void supervisor_adopt(struct supervisor *supervisor, const struct job_folder *folder)
{
    bool is_first = !supervisor->self->files_serial;
    strings_free(&supervisor->bad_files);
    MAP_EACH(fault, &folder->bad_files) {
        log_error("%s", (const char *)fault->value);
        strings_include(&supervisor->bad_files, fault->value);
    }
    MAP_EACH(file, &folder->files)
        adopt_file(supervisor, file->value, is_first);
    MAP_EACH(entry, &supervisor->managed_jobs) {
        struct managed_job *managed = entry->value;
        bool is_sound = map_get(&folder->files, managed->name);
        managed->has_bad_file =
            !is_sound && managed->pid && map_get(&folder->bad_files, managed->path);
        managed->is_listed = is_sound || managed->has_bad_file;
        if (!is_sound)
            log_for_job(
                managed->name, managed->is_listed ? LOG_WARNING : LOG_INFO,
                managed->is_listed
                    ? "it goes on as it is, but cannot start again or move until its file is mended"
                    : "removed; its state stays in Kafka");
    }
    announce_files(supervisor);
}

static void poll_processes(struct supervisor *supervisor)
{
    struct pollfd *logs = memory_zeroed(supervisor->managed_jobs.count, sizeof *logs);
    size_t count = 0;
    MAP_EACH(entry, &supervisor->managed_jobs) {
        const struct managed_job *managed = entry->value;
        if (managed->pid)
            logs[count++] = (struct pollfd){managed->log.fd, POLLIN, 0};
    }
    poll(logs, count, 0);
    count = 0;
    MAP_EACH(entry, &supervisor->managed_jobs) {
        struct managed_job *managed = entry->value;
        if (managed->pid)
            managed_job_poll(managed, logs[count++].revents != 0);
    }
    free(logs);
}

static void release(struct managed_job *managed)
{
    managed_job_stop(managed);
    if (managed->pid || managed->state == MANAGED_UNASSIGNED)
        return;
    if (managed_job_has_record(managed, RECORD_REQUEST))
        log_for_job(managed->name, LOG_WARNING,
                    "it leaves a request unapplied, which does not follow it. Give that again");
    if (managed->is_pinned)
        log_for_job(managed->name, LOG_WARNING,
                    "it leaves with a frozen table. Any held changes that are not in Kafka stay in "
                    "%s, for 'tailrace pool export --state'",
                    managed->directory);
    managed->state = MANAGED_UNASSIGNED;
    managed->barrier = managed->failures = 0;
    managed->due_ms = 0;
    managed->is_pinned = false;
    managed->last_error.message[0] = '\0';
}

/* Starts a waiting job once it has passed a read barrier. Returns whether it has asked for a new
 * one. */
static bool prepare_start(struct supervisor *supervisor, struct managed_job *managed, bool has_room)
{
    struct member *self = supervisor->self;
    if (managed->state == MANAGED_UNASSIGNED)
        managed->state = MANAGED_WAITING;
    if (managed->state != MANAGED_WAITING || clock_steady_ms() < managed->due_ms ||
        member_awaits_release(self, managed->name)) {
        managed->barrier = 0;
        return false;
    }
    if (!managed->barrier && has_room) {
        managed->barrier = member_new_barrier(self);
        return true;
    }
    if (managed->barrier && member_has_passed(self, managed->barrier)) {
        managed->barrier = 0;
        managed_job_start(managed, supervisor->overrides, self->echo_time_ms);
    }
    return false;
}

/* Such a job is pinned to its worker, since its held changes may not all be able to move with
 * it. */
static bool has_frozen_table(const struct managed_job *managed)
{
    char *hold_store = state_path(managed->directory, HOLD_STORE_FILE);
    bool has_hold = access(hold_store, F_OK) == 0 && managed_job_has_record(managed, RECORD_HOLD);
    free(hold_store);
    return has_hold;
}

static void announce_jobs(struct supervisor *supervisor)
{
    bool checks_pins = clock_steady_ms() >= supervisor->next_pin_check_ms;
    struct map active = {0}, pinned = {0};
    if (checks_pins)
        supervisor->next_pin_check_ms = clock_steady_ms() + PIN_CHECK_INTERVAL_MS;
    MAP_EACH(entry, &supervisor->managed_jobs) {
        struct managed_job *managed = entry->value;
        if (checks_pins && managed->state != MANAGED_UNASSIGNED)
            managed->is_pinned = has_frozen_table(managed);
        if (managed->pid || managed->barrier)
            map_put(&active, managed->name, string_copy(""));
        if (managed->is_pinned)
            map_put(&pinned, managed->name, string_copy(""));
    }
    member_set_jobs(supervisor->self, &active, &pinned);
}

void supervisor_poll(struct supervisor *supervisor)
{
    struct member *self = supervisor->self;
    size_t starts = 0, room = clock_steady_ms() >= supervisor->next_starts_ms ? STARTS_AT_ONCE : 0;
    for (size_t i = supervisor->managed_jobs.count; i--;) {
        struct managed_job *managed = supervisor->managed_jobs.entries[i].value;
        if (managed->has_bad_file && !managed->pid) {
            managed->is_listed = false;
            announce_files(supervisor);
        }
        if (managed->is_listed && !self->own.is_leaving && member_owns(self, managed->name))
            starts += prepare_start(supervisor, managed, starts < room);
        else
            release(managed);
        if (!managed->is_listed && !managed->pid)
            managed_job_free(map_remove(&supervisor->managed_jobs, managed->name));
    }
    if (starts == STARTS_AT_ONCE)
        supervisor->next_starts_ms = clock_steady_ms() + STARTS_APART_MS;
    poll_processes(supervisor);
    announce_jobs(supervisor);
}

bool supervisor_has_jobs(const struct supervisor *supervisor)
{
    MAP_EACH(entry, &supervisor->managed_jobs)
        if (((const struct managed_job *)entry->value)->state != MANAGED_UNASSIGNED)
            return true;
    return false;
}

void supervisor_free(struct supervisor *supervisor)
{
    map_free(&supervisor->managed_jobs, managed_job_free);
    strings_free(&supervisor->bad_files);
}
