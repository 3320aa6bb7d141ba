/* capture.h: the source's side of an attempt: copy what is not yet copied, then follow the binlog
 * until more is to be copied, such as a stale table.
 *
 * This folder is the one place where the snapshot and the tail meet. It runs on the source's
 * thread, and gives the pipeline nothing but batches, through the queue. */
#pragma once

#include "binlog/history.h"
#include "binlog/tail.h"
#include "common/config/job.h"
#include "snapshot/locking.h"

struct capture {
    const struct job *job;
    const struct source_ops *ops;
    struct source source;
    struct history *history;
    bool sink_keeps_uncommitted; /* rows from after the last checkpoint outlast a crash */
    bool replays;                /* dirty records are to be replayed before any copy */
    bool thaws; /* a table is thawing, so its hold must first catch up with the binlog */
    struct locking locking;
    struct resume_offset deferred_at; /* where the deferred tables wait, if there are any */
    struct scan_progress progress;
    uint64_t lock_us;       /* the longest time that a lock was held for a boundary */
    enum activity activity; /* the last that was announced */
    bool has_tail_failed;
    bool wants_restart;       /* the attempt has ended so that the next can plan anew */
    int64_t next_look_ms;     /* when the tail next asks whether work is due */
    uint64_t fills;           /* the tables that have been read into the cascade store */
    struct map fill_backoffs; /* by table id; see cascade_fill.h */
    struct {
        /* These are sets of table ids, made at the attempt's start. */
        struct map
            unlisted; /* the tables that the server lacked, and the sink was not asked about */
        struct map planned;           /* those that it was asked about */
        struct map with_foreign_rows; /* those of them whose rows it cannot tell from others */
        struct map beyond_emptying;   /* and those whose rows no `t` would remove */
        int64_t began_ms;             /* the wall time at which the current repairs began */
    } repairs;
};

void capture_init(struct capture *capture, const struct job *job, struct queue *queue,
                  struct cancel *cancel);
void capture_free(struct capture *capture);

/* Whether the next round has any table to copy. */
bool capture_has_copying(const struct capture *capture);
/* Whether it has any table to copy, or to read into the cascade store. */
bool capture_has_scanning(const struct capture *capture);
/* Whether the job should leave off following the binlog, and call rounds_copy. */
bool capture_has_work(const struct capture *capture);
/* Tells the pipeline of a new phase, unless it is in that already. */
void capture_announce(struct capture *capture, enum activity activity);

/* Learns from the catalog what the table registry lacks, as of the resume offset. */
bool capture_load_catalog(struct capture *capture, struct batch *batch, struct error *err);

/* These three deliver the binlog's changes to the rows that are copied so far. */
bool capture_follow(struct capture *capture, const struct tail_limit *limit, struct error *err);
bool capture_follow_to(struct capture *capture, const struct position *until, struct error *err);
bool capture_follow_to_now(struct capture *capture, struct error *err);

/* Waits for about that long, following the binlog meanwhile if the job has a position in it. */
bool capture_pause(void *capture, int64_t duration_ms, struct error *err);
/* Succeeds when a job that has an end reaches it. */
bool capture_run(struct capture *capture, struct error *err);
