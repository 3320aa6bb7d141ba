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
    struct table_state *table_state;
    struct splitter splitter;
    bool closed;        /* no further channel should take it up */
    uint64_t pinned_by; /* a bit for each channel */

    /* For marking the ends. Which row is the last shows only afterwards. */
    size_t workers;
    bool has_rows;               /* in the sink */
    struct scanned_batch latest; /* with rows, which waits for the next; its batch may be NULL */
};

struct channel {
    struct scan *scan;
    struct connection *view;
    uint64_t bit;
    unsigned long session; /* the view's id on the server */
    pthread_t thread;
    struct table_scan *table_scan; /* that it is on, or NULL */
    bool has_ended;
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
    struct batch *held_back; /* that has ended a table, and waits in the same way; or NULL */
    bool has_delivered, winds_down, failed;
    struct error error;
};

void scan_fail(struct scan *scan, const struct error *err);

/* delivery.c. The first takes the batch over, and borrows the keys. */
void delivery_add(struct scan *scan, struct table_scan *table_scan, struct scanned_batch scanned);
/* With the mutex, once no channel is on the table. */
void delivery_flush(struct scan *scan, struct table_scan *table_scan);
/* Once none is left. */
void delivery_finish(struct scan *scan);

/* channel.c: a thread that takes tables up and copies them. */
void *channel_run(void *channel);
/* warden.c: a thread that ends channels whose views do harm. It lasts as long as any runs. */
void *scan_watchdog_run(void *scan);
