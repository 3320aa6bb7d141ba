/* seat.h: what a worker knows of its group: the plan, and the cards of the others.
 *
 * Invariant: once a ticket is confirmed, the worker has read all that was on the board when it took
 * the ticket. So one that was paused or cut off cannot act on a plan that had been replaced. */
#pragma once

#include "cdc/cluster/membership.h"
#include "cdc/cluster/plan.h"

struct peer {
    struct card card;
    int64_t heard_ms;
    char *difference; /* of its folder from this worker's; or NULL */
};

/* All zeros is closed. It must not move once it is open. */
struct seat {
    char *id;
    struct board board;
    struct membership membership;
    struct card own;  /* as it is to be posted */
    struct map peers; /* by id, as they have been read; this worker too */
    struct plan plan;

    /* The serial numbers of its own cards. */
    uint64_t wanted, posted, echoed, with_files;
    int64_t posted_ms, echo_time_ms;
    uint64_t joins; /* that it has answered with a card */

    struct leadership {
        uint64_t joins, ticket, failures;
        struct strings members;
        int64_t began_ms, retry_ms;
        bool is_due, has_published;
    } leadership;
};

/* Close it even after a failure. */
bool seat_open(struct seat *seat, const char *group, const struct sink_settings *sink,
               int64_t session_s, struct cancel *cancel, struct error *err);
void seat_close(struct seat *seat);

/* Reads what is on the board, waiting up to that long for the first note. `hear` gets those that
 * are neither a card nor a plan. */
bool seat_listen(struct seat *seat, int wait_ms,
                 void (*hear)(void *context, const struct note *note), void *context,
                 struct error *err);
/* Posts its card if that is due, and leads if it is the leader. Fails if it never can. */
bool seat_speak(struct seat *seat, struct error *err);

/* Call it after a change to the own card too. */
uint64_t seat_take_ticket(struct seat *seat);
bool seat_confirms(const struct seat *seat, uint64_t ticket);
void seat_begin_leaving(struct seat *seat);
/* Both take the maps over. */
void seat_set_files(struct seat *seat, struct map *files);
void seat_set_duties(struct seat *seat, struct map *duties, struct map *anchors);

bool seat_owns(const struct seat *seat, const char *job);
/* Whether another member still has a process for it. */
bool seat_awaits_release(const struct seat *seat, const char *job);
/* Whether it is in the group, and has heard itself lately. */
bool seat_is_ready(const struct seat *seat);

/* leading.c */
bool seat_lead(struct seat *seat, struct error *err);
