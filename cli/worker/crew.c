#include "cli/worker/crew.h"

#include <poll.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/config/settings.h"
#include "common/model/records.h"
#include "common/state/state.h"

/* Many at once would queue for the same source's lock. */
enum { STARTS_AT_ONCE = 8, STARTS_APART_MS = 250, LOOK_INTERVAL_MS = 2000 };

static void adopt_file(struct crew *crew, const struct job_file *file, bool is_first)
{
    const char *name = file->job.name;
    struct charge *charge = map_get(&crew->charges, name);
    if (!charge) {
        map_put(&crew->charges, name, charge = charge_new(name, crew->state_root));
        if (!is_first)
            log_for_job(name, LOG_INFO, "added, from %s", file->path);
        if (setting_given(&file->job, "state"))
            log_for_job(name, LOG_WARNING, "state has no effect under a worker, which uses %s",
                        charge->directory);
    } else if (charge->content != file->content || !text_equal(charge->digest, file->digest)) {
        log_for_job(name, LOG_INFO, "its file has changed");
        charge_stop(charge);
    }
    string_replace(&charge->path, file->path);
    memcpy(charge->digest, file->digest, sizeof charge->digest);
    charge->content = file->content;
    charge_revive(charge);
}

static void announce_files(struct crew *crew)
{
    struct map digests = {0};
    MAP_EACH(entry, &crew->charges) {
        const struct charge *charge = entry->value;
        if (charge->is_listed)
            map_put(&digests, charge->name, string_copy(charge->digest));
    }
    seat_set_files(crew->seat, &digests);
}

void crew_adopt(struct crew *crew, const struct folder *folder)
{
    bool is_first = !crew->seat->with_files;
    strings_free(&crew->faults);
    MAP_EACH(fault, &folder->faults) {
        log_error("%s", (const char *)fault->value);
        strings_include(&crew->faults, fault->value);
    }
    MAP_EACH(file, &folder->files)
        adopt_file(crew, file->value, is_first);
    MAP_EACH(entry, &crew->charges) {
        struct charge *charge = entry->value;
        bool is_sound = map_get(&folder->files, charge->name);
        charge->is_spoilt = !is_sound && charge->pid && map_get(&folder->faults, charge->path);
        charge->is_listed = is_sound || charge->is_spoilt;
        if (!is_sound)
            log_for_job(
                charge->name, charge->is_listed ? LOG_WARNING : LOG_INFO,
                charge->is_listed
                    ? "it goes on as it is, but cannot start again or move until its file is mended"
                    : "removed; its state stays in Kafka");
    }
    announce_files(crew);
}

static void tend_processes(struct crew *crew)
{
    struct pollfd *logs = memory_zeroed(crew->charges.count, sizeof *logs);
    size_t count = 0;
    MAP_EACH(entry, &crew->charges) {
        const struct charge *charge = entry->value;
        if (charge->pid)
            logs[count++] = (struct pollfd){charge->log.fd, POLLIN, 0};
    }
    poll(logs, count, 0);
    count = 0;
    MAP_EACH(entry, &crew->charges) {
        struct charge *charge = entry->value;
        if (charge->pid)
            charge_tend(charge, logs[count++].revents != 0);
    }
    free(logs);
}

static void let_go(struct charge *charge)
{
    charge_stop(charge);
    if (charge->pid || charge->standing == STANDING_AWAY)
        return;
    if (charge_has_record(charge, RECORD_REQUEST))
        log_for_job(charge->name, LOG_WARNING,
                    "it leaves a request unapplied, which does not follow it. Give that again");
    if (charge->is_anchored)
        log_for_job(charge->name, LOG_WARNING,
                    "it leaves with a frozen table. Any held changes that are not in Kafka stay in "
                    "%s, for 'tailrace pool export --state'",
                    charge->directory);
    charge->standing = STANDING_AWAY;
    charge->ticket = charge->failures = 0;
    charge->due_ms = 0;
    charge->is_anchored = false;
    charge->last_error.message[0] = '\0';
}

/* Gives whether it has taken a ticket. */
static bool bring_on(struct crew *crew, struct charge *charge, bool has_room)
{
    struct seat *seat = crew->seat;
    if (charge->standing == STANDING_AWAY)
        charge->standing = STANDING_WAITING;
    if (charge->standing != STANDING_WAITING || clock_steady_ms() < charge->due_ms ||
        seat_awaits_release(seat, charge->name)) {
        charge->ticket = 0;
        return false;
    }
    if (!charge->ticket && has_room) {
        charge->ticket = seat_take_ticket(seat);
        return true;
    }
    if (charge->ticket && seat_confirms(seat, charge->ticket)) {
        charge->ticket = 0;
        charge_start(charge, crew->overrides, seat->echo_time_ms);
    }
    return false;
}

/* Not all of its held changes need be able to follow it. */
static bool has_frozen_table(const struct charge *charge)
{
    char *vault = state_path(charge->directory, VAULT_FILE);
    bool has_hold = access(vault, F_OK) == 0 && charge_has_record(charge, RECORD_HOLD);
    free(vault);
    return has_hold;
}

static void announce_duties(struct crew *crew)
{
    bool looks = clock_steady_ms() >= crew->next_look_ms;
    struct map duties = {0}, anchors = {0};
    if (looks)
        crew->next_look_ms = clock_steady_ms() + LOOK_INTERVAL_MS;
    MAP_EACH(entry, &crew->charges) {
        struct charge *charge = entry->value;
        if (looks && charge->standing != STANDING_AWAY)
            charge->is_anchored = has_frozen_table(charge);
        if (charge->pid || charge->ticket)
            map_put(&duties, charge->name, string_copy(""));
        if (charge->is_anchored)
            map_put(&anchors, charge->name, string_copy(""));
    }
    seat_set_duties(crew->seat, &duties, &anchors);
}

void crew_tend(struct crew *crew)
{
    struct seat *seat = crew->seat;
    size_t starts = 0, room = clock_steady_ms() >= crew->next_starts_ms ? STARTS_AT_ONCE : 0;
    for (size_t i = crew->charges.count; i--;) {
        struct charge *charge = crew->charges.entries[i].value;
        if (charge->is_spoilt && !charge->pid) {
            charge->is_listed = false;
            announce_files(crew);
        }
        if (charge->is_listed && !seat->own.is_leaving && seat_owns(seat, charge->name))
            starts += bring_on(crew, charge, starts < room);
        else
            let_go(charge);
        if (!charge->is_listed && !charge->pid)
            charge_free(map_remove(&crew->charges, charge->name));
    }
    if (starts == STARTS_AT_ONCE)
        crew->next_starts_ms = clock_steady_ms() + STARTS_APART_MS;
    tend_processes(crew);
    announce_duties(crew);
}

bool crew_has_jobs(const struct crew *crew)
{
    MAP_EACH(entry, &crew->charges)
        if (((const struct charge *)entry->value)->standing != STANDING_AWAY)
            return true;
    return false;
}

void crew_free(struct crew *crew)
{
    map_free(&crew->charges, charge_free);
    strings_free(&crew->faults);
}
