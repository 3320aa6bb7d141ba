/* member.h: what a worker knows of its group: the assignment, and each member's info.
 *
 * A worker posts its member info on the control topic, with a serial number, and reads it back like
 * anyone else's. That round trip serves as a read barrier: member_new_barrier gives the serial
 * number of a message yet to be posted, and member_has_passed says whether it has come back.
 *
 * Invariant: a worker that has passed a barrier has read all that was on the control topic when it
 * asked for the barrier. So a worker that was paused or cut off cannot act on an old assignment. */
#pragma once

#include "cdc/cluster/assignment.h"
#include "cdc/cluster/membership.h"

struct peer {
    struct member_info info;
    int64_t received_ms;
    char *difference; /* how its folder differs from this worker's; or NULL */
};

/* All zeros is closed. It must not move once it is open. */
struct member {
    char *id;
    struct control_topic control;
    struct membership membership;
    struct member_info own; /* as it is to be posted */
    struct map peers;       /* by id, as last read; includes this worker */
    struct assignment assignment;

    /* Serial numbers of this worker's member info: the highest that is wanted, that is posted, that
     * has been read back, and from which the list of files is included. */
    uint64_t wanted, posted, echoed, files_serial;
    int64_t posted_ms, echo_time_ms;
    uint64_t joins; /* the group generations for which it has posted its info */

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

/* Reads what is on the control topic, waiting up to `wait_ms` for the first message. `handle` gets
 * each message that is neither a member's info nor an assignment. */
bool member_receive(struct member *self, int wait_ms,
                    void (*handle)(void *context, const struct control_message *message),
                    void *context, struct error *err);
/* Posts this worker's info if that is due, and does the leader's work if it leads. Fails only for
 * an error that retrying cannot mend. */
bool member_send(struct member *self, struct error *err);

/* Has the member info posted again, so call it after a change to `own` too. */
uint64_t member_new_barrier(struct member *self);
bool member_has_passed(const struct member *self, uint64_t barrier);
void member_begin_leaving(struct member *self);
/* Both take the maps over. */
void member_set_files(struct member *self, struct map *files);
void member_set_jobs(struct member *self, struct map *active, struct map *pinned);

bool member_owns(const struct member *self, const char *job);
/* Whether another member still has a process for the job. */
bool member_awaits_release(const struct member *self, const char *job);
/* Whether this worker is in the group, and has read its own info back lately. */
bool member_is_ready(const struct member *self);

/* leader.c */
bool member_lead(struct member *self, struct error *err);
