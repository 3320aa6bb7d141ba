/* member.h: what a worker knows of its group: the assignment, and the member infos of the others.
 *
 * Invariant: once a ticket is confirmed, the worker has read all that was on the control topic when
 * it took the ticket. So one that was paused or cut off cannot act on an assignment that had been
 * replaced. */
#pragma once

#include "cdc/cluster/assignment.h"
#include "cdc/cluster/membership.h"

struct peer {
    struct member_info info;
    int64_t received_ms;
    char *difference; /* of its folder from this worker's; or NULL */
};

/* All zeros is closed. It must not move once it is open. */
struct member {
    char *id;
    struct control_topic control;
    struct membership membership;
    struct member_info own; /* as it is to be posted */
    struct map peers;       /* by id, as they have been read; this worker too */
    struct assignment assignment;

    /* The serial numbers of its own member infos. */
    uint64_t wanted, posted, echoed, files_serial;
    int64_t posted_ms, echo_time_ms;
    uint64_t joins; /* that it has answered with a member info */

    struct leadership {
        uint64_t joins, barrier, failures;
        struct strings members;
        int64_t began_ms, retry_ms;
        bool is_due, has_published;
    } leadership;
};

/* Close it even after a failure. */
bool member_open(struct member *self, const char *group, const struct sink_settings *sink,
                 int64_t session_s, struct cancel *cancel, struct error *err);
void member_close(struct member *self);

/* Reads what is on the control topic, waiting up to that long for the first note. `hear` gets those
 * that are neither a member info nor an assignment. */
bool member_receive(struct member *self, int wait_ms,
                    void (*handle)(void *context, const struct control_message *message),
                    void *context, struct error *err);
/* Posts its member info if that is due, and leads if it is the leader. Fails if it never can. */
bool member_send(struct member *self, struct error *err);

/* Call it after a change to the own member info too. */
uint64_t member_new_barrier(struct member *self);
bool member_has_passed(const struct member *self, uint64_t barrier);
void member_begin_leaving(struct member *self);
/* Both take the maps over. */
void member_set_files(struct member *self, struct map *files);
void member_set_jobs(struct member *self, struct map *active, struct map *pinned);

bool member_owns(const struct member *self, const char *job);
/* Whether another member still has a process for it. */
bool member_awaits_release(const struct member *self, const char *job);
/* Whether it is in the group, and has heard itself lately. */
bool member_is_ready(const struct member *self);

/* leading.c */
bool member_lead(struct member *self, struct error *err);
