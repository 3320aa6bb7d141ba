/* source.h: what the snapshot and the tail share: the server, the captured tables, and the queue
 * that they feed. It belongs to one thread at a time. */
#pragma once

#include "cdc/model/queue.h"
#include "cdc/model/roster.h"
#include "cdc/model/selection.h"
#include "cdc/mysql/server.h"

struct source {
    const struct endpoint *endpoint;
    struct cancel *cancel;
    struct queue *queue;
    struct selection selection; /* borrows its patterns */
    struct strings go_past;     /* borrowed: the places of obstacles that the user has accepted */
    bool reports_schema_changes;
    bool only_follows; /* no table is ever copied */

    struct connection *control; /* for everything but scans and dumps */
    struct server server;
    struct map charsets;   /* by name */
    struct map collations; /* by id */

    struct roster roster;
    struct bookmark bookmark; /* as of the last batch queued */
    bool is_copying;          /* another round will follow, if any table is unfinished */
};

/* Connects, and checks the server. The members above `control` must be set. */
bool source_open(struct source *source, struct error *err);
void source_close(struct source *source);

/* Another session on the server, for connection_close. NULL on failure. */
struct connection *source_connect(const struct source *source, unsigned read_timeout_s,
                                  struct error *err);

/* Replaces the control connection if it has died while idle. */
bool source_revive(struct source *source, struct error *err);

/* Whether a new table of this name is to be captured. */
bool source_captures(const struct source *source, const char *db, const char *name);

/* Has the batch carry the bookmark as it now stands. */
void source_save_bookmark(const struct source *source, struct batch *batch);

/* For changes that come from no binlog event. Borrows from the position. */
struct origin source_origin(const struct source *source, const struct position *position,
                            int64_t time_ms);

/* A batch from the queue that holds no changes yet. */
struct batch *source_fresh_batch(struct source *source);
