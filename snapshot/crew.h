/* crew.h: what the threads of a scan share. Nothing outside snapshot/ includes it. */
#pragma once

#include "snapshot/scan.h"
#include "snapshot/splitter.h"

struct stint {
    struct tracked *tracked;
    struct splitter splitter;
    bool closed;        /* no further channel should take it up */
    uint64_t pinned_by; /* a bit for each channel */
};

struct channel {
    struct scan *scan;
    struct connection *view;
    uint64_t bit;
    unsigned long session; /* the view's id on the server */
    pthread_t thread;
    struct stint *stint; /* that it is on, or NULL */
    bool has_ended;
};

struct scan {
    struct source *source;
    const struct boundary *boundary;
    const struct scan_plan *plan;
    struct origin origin;
    pthread_t warden;
    pthread_mutex_t proof_mutex;
    atomic_bool has_ended;

    pthread_mutex_t mutex; /* guards the rest, the channels, the targets and the progress */
    pthread_cond_t changed;
    struct channel *channels;
    size_t running;
    struct stint *stints;
    size_t stint_count, next_stint;
    bool has_delivered, winds_down, failed;
    struct error error;
};

void scan_fail(struct scan *scan, const struct error *err);

/* channel.c: a thread that takes tables up and copies them. */
void *channel_run(void *channel);
/* warden.c: a thread that ends channels whose views do harm. It lasts as long as any runs. */
void *warden_run(void *scan);
