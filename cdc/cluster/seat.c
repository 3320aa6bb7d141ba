#include "cdc/cluster/seat.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"

enum { REPEAT_MS = 2000, PULSE_MS = 10000, FORGET_MS = 60000, MOST_NOTES_AT_ONCE = 1000 };

bool seat_open(struct seat *seat, const char *group, const struct sink_settings *sink,
               int64_t session_s, struct cancel *cancel, struct error *err)
{
    seat->id = worker_id_new();
    return board_open(&seat->board, group, sink, true, cancel, err) &&
           membership_open(&seat->membership, &seat->board, seat->id, session_s, err);
}

static void peer_free(void *freed)
{
    struct peer *peer = freed;
    card_clear(&peer->card);
    free(peer->difference);
    free(peer);
}

void seat_close(struct seat *seat)
{
    membership_close(&seat->membership);
    board_close(&seat->board);
    card_clear(&seat->own);
    map_free(&seat->peers, peer_free);
    plan_free(&seat->plan);
    strings_free(&seat->leadership.members);
    free(seat->id);
}

static void compare_folders(struct seat *seat, const char *id, struct peer *peer)
{
    if (!peer->card.has_files || text_equal(id, seat->id))
        return;
    char *difference = card_compare_folders(&seat->own, &peer->card);
    if (difference && !text_equal(difference, peer->difference))
        log_warning("the folder of the worker %s differs from this one's: %s. Give all the same "
                    "files, and send each SIGHUP",
                    worker_label(id), difference);
    else if (!difference && peer->difference)
        log_info("the folder of the worker %s is like this one's again", worker_label(id));
    free(peer->difference);
    peer->difference = difference;
}

static void read_card(struct seat *seat, const struct note *note)
{
    const char *id = json_get_string(note->json, "worker");
    if (!id)
        return;
    struct peer *peer = map_get(&seat->peers, id);
    if (!peer)
        map_put(&seat->peers, id, peer = memory_zeroed(1, sizeof *peer));
    bool was_leaving = peer->card.is_leaving;
    card_update(&peer->card, note->json);
    peer->heard_ms = clock_steady_ms();
    if (json_get(note->json, "files"))
        compare_folders(seat, id, peer);
    seat->leadership.is_due = true;
    if (peer->card.is_leaving && !was_leaving && !text_equal(id, seat->id))
        log_info("the worker %s is leaving", worker_label(id));
    uint64_t serial = json_get_u64(note->json, "serial");
    if (text_equal(id, seat->id) && serial > seat->echoed) {
        seat->echoed = serial;
        seat->echo_time_ms = note->time_ms;
    }
}

/* One that has just spoken may be joining. */
static void forget_former_members(struct seat *seat)
{
    for (size_t i = seat->peers.count; i--;) {
        const struct map_entry *entry = &seat->peers.entries[i];
        if (!strings_have(&seat->plan.members, entry->key) &&
            clock_steady_ms() - ((const struct peer *)entry->value)->heard_ms > FORGET_MS)
            peer_free(map_remove(&seat->peers, entry->key));
    }
}

static void read_plan(struct seat *seat, const struct note *note)
{
    struct plan plan = plan_from_json(note->json);
    bool is_news = !plan_equals(&plan, &seat->plan);
    plan_free(&seat->plan);
    seat->plan = plan;
    forget_former_members(seat);
    size_t own = 0;
    MAP_EACH(job, &plan.owners)
        own += text_equal(job->value, seat->id);
    if (is_news)
        log_info("the group has %zu worker%s, and this one has %zu of its %zu job%s",
                 plan.members.count, plan.members.count == 1 ? "" : "s", own, plan.owners.count,
                 plan.owners.count == 1 ? "" : "s");
}

bool seat_listen(struct seat *seat, int wait_ms,
                 void (*hear)(void *context, const struct note *note), void *context,
                 struct error *err)
{
    struct note note;
    for (int count = 0;
         count < MOST_NOTES_AT_ONCE && board_read(&seat->board, count ? 0 : wait_ms, &note);
         count++) {
        if (text_equal(note.kind, "card"))
            read_card(seat, &note);
        else if (text_equal(note.kind, "plan"))
            read_plan(seat, &note);
        else
            hear(context, &note);
        cJSON_Delete(note.json);
    }
    return board_check_exists(&seat->board, err) && membership_poll(&seat->membership, err);
}

/* Each card until one has come back has the files, so no lost one leaves the others without. */
static void post_card(struct seat *seat)
{
    cJSON *note = note_new("card");
    json_put_string(note, "worker", seat->id);
    json_put_u64(note, "serial", ++seat->posted);
    card_to_json(&seat->own, seat->echoed < seat->with_files, note);
    board_post(&seat->board, note);
    seat->posted_ms = clock_steady_ms();
}

bool seat_speak(struct seat *seat, struct error *err)
{
    if (seat->joins != seat->membership.joins) {
        seat->joins = seat->membership.joins;
        seat->with_files = seat_take_ticket(seat);
    }
    int64_t silence_ms = clock_steady_ms() - seat->posted_ms;
    if (seat->wanted > seat->posted ||
        silence_ms > (seat->echoed < seat->posted ? REPEAT_MS : PULSE_MS))
        post_card(seat);
    return seat_lead(seat, err);
}

uint64_t seat_take_ticket(struct seat *seat)
{
    return seat->wanted = seat->posted + 1;
}

bool seat_confirms(const struct seat *seat, uint64_t ticket)
{
    return seat->echoed >= ticket;
}

void seat_begin_leaving(struct seat *seat)
{
    if (!seat->own.is_leaving)
        seat_take_ticket(seat);
    seat->own.is_leaving = true;
}

void seat_set_files(struct seat *seat, struct map *files)
{
    map_free(&seat->own.files, free);
    seat->own.files = *files;
    seat->with_files = seat_take_ticket(seat);
    MAP_EACH(peer, &seat->peers)
        if (strings_have(&seat->plan.members, peer->key))
            compare_folders(seat, peer->key, peer->value);
}

static void replace_set(struct seat *seat, struct map *set, const struct map *next)
{
    bool is_same = next->count == set->count;
    MAP_EACH(job, next)
        is_same = is_same && map_get(set, job->key);
    map_free(set, free);
    *set = *next;
    if (!is_same)
        seat_take_ticket(seat);
}

void seat_set_duties(struct seat *seat, struct map *duties, struct map *anchors)
{
    replace_set(seat, &seat->own.duties, duties);
    replace_set(seat, &seat->own.anchors, anchors);
}

bool seat_owns(const struct seat *seat, const char *job)
{
    return text_equal(map_get(&seat->plan.owners, job), seat->id);
}

bool seat_awaits_release(const struct seat *seat, const char *job)
{
    for (size_t i = 0; i < seat->plan.members.count; i++) {
        const char *id = seat->plan.members.items[i];
        const struct peer *peer = map_get(&seat->peers, id);
        if (peer && !text_equal(id, seat->id) && map_get(&peer->card.duties, job))
            return true;
    }
    return false;
}

bool seat_is_ready(const struct seat *seat)
{
    const struct peer *self = map_get(&seat->peers, seat->id);
    return self && strings_have(&seat->plan.members, seat->id) &&
           clock_steady_ms() - self->heard_ms < 2 * PULSE_MS;
}
