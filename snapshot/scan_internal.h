/* scan_internal.h: what the threads of a scan share. Nothing outside snapshot/ includes it. */
#pragma once

#include "snapshot/scan.h"
#include "snapshot/splitter.h"

/* A batch of rows, and the range of keys that they fill if it `is_placed`. */
struct scanned_batch {
    struct batch *batch;
    const char *after, *through;
    bool is_placed;
};

struct table_scan {
    struct scan_target *target;
    struct table_state *table_state;
    struct row_store *stored_rows; /* or NULL */
    struct splitter splitter;
    bool closed;        /* no further channel should take it up */
    uint64_t pinned_by; /* a bit for each channel */

    /* These serve to mark the table's first and last rows. `workers` counts the channels on it. */
    size_t workers;
    bool has_rows;               /* some rows have been queued, by this scan or an earlier one */
    struct scanned_batch latest; /* held back until the next; its batch may be NULL */
};

struct channel {
    struct scan *scan;
    struct connection *view;
    uint64_t bit;
    unsigned long session; /* the view's id on the server */
    pthread_t thread;
    struct table_scan *table_scan; /* the table that it is copying, or NULL */
    bool has_ended;
    struct reservation reservation; /* for the large row that it has last read */
};

struct scan {
    struct source *source;
    const struct boundary *boundary;
    const struct scan_plan *plan;
    struct origin origin;
    pthread_t watchdog;
    pthread_mutex_t touched_mutex;
    atomic_bool has_ended;

    pthread_mutex_t mutex; /* guards the rest, the channels, the targets and the progress */
    pthread_cond_t changed;
    struct channel *channels;
    size_t running;
    struct table_scan *table_scans;
    size_t table_scan_count, next_table_scan;
    struct batch *held_back; /* the last batch of the table that ended most recently; or NULL */
    bool has_delivered, winds_down, failed;
    bool has_store_failed; /* the cascade store lacks a batch, so no later one may be queued */
    struct error error;
};

/* These fail the scan and cancel its source. The second is for a caller that holds the mutex. */
void scan_fail(struct scan *scan, const struct error *err);
void scan_fail_locked(struct scan *scan, const struct error *err);

/* Queues a scanned batch. It takes the batch over, and copies the keys. */
void delivery_add(struct scan *scan, struct table_scan *table_scan, struct scanned_batch scanned);
/* Queues the batch that a table has held back. The caller holds the mutex. */
void delivery_flush(struct scan *scan, struct table_scan *table_scan);
/* Queues the batch that the scan has held back. The last channel calls it, with the mutex. */
void delivery_finish(struct scan *scan);

/* channel.c: a thread that takes tables up and copies them. */
void *channel_run(void *channel);
/* scan_watchdog.c: a thread that lasts as long as any channel runs. */
void *scan_watchdog_run(void *scan);
