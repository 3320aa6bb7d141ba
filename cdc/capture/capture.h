/* capture.h: the source's side of a run: copy what is not yet copied, then follow the binlog.
 *
 * This is the one place where the snapshot and the tail meet. */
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
    bool sink_keeps_strays; /* rows that it got after the last checkpoint stay there */
    bool replays;           /* some dirty records first */
    bool thaws;             /* some table, whose hold is to take in the binlog up to now */
    struct locking locking;
    struct resume_offset deferred_at; /* if any table is deferred */
    struct scan_progress progress;
    uint64_t lock_us; /* the longest lock for a boundary */
};

void capture_init(struct capture *capture, const struct job *job, struct queue *queue,
                  struct cancel *cancel);
void capture_free(struct capture *capture);

bool capture_has_copying(const struct capture *capture);

/* Learns from the catalog what the table registry lacks, as of the resume offset. */
bool capture_load_catalog(struct capture *capture, struct batch *batch, struct error *err);

/* These deliver the binlog, for what is copied so far. */
bool capture_follow(struct capture *capture, const struct tail_limit *limit, struct error *err);
bool capture_follow_to(struct capture *capture, const struct position *until, struct error *err);
bool capture_follow_to_now(struct capture *capture, struct error *err);

/* Passes about that much time, following the binlog if the job has a place in it. */
bool capture_pause(void *capture, int64_t duration_ms, struct error *err);
/* Succeeds when a job that has an end reaches it. */
bool capture_run(struct capture *capture, struct error *err);
