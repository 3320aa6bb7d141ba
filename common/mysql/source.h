/* source.h: what the snapshot and the tail share: the server, the captured tables, and the queue
 * that they feed. It belongs to one thread at a time. */
#pragma once

#include "common/model/queue.h"
#include "common/model/selection.h"
#include "common/model/table_registry.h"
#include "common/mysql/server.h"

/* While some tables are scanned, the tail goes on for the rest. Then it goes back for those. */
enum deferral { DEFERRAL_NONE, DEFERRAL_AHEAD, DEFERRAL_CATCHING_UP };

struct source {
    const struct endpoint *endpoint;
    struct cancel *cancel;
    struct queue *queue;
    struct selection selection; /* borrows its patterns */
    struct strings go_past;     /* borrowed: the places of obstacles that the user has accepted */
    const struct guards *guards;
    const struct map *frozen; /* by id; or NULL. Only its keys may be looked at */
    bool reports_schema_changes;
    /* For a sink that alters its own tables to match; else NULL. It does not rename those that
     * these match, and `renames_tables` says whether it does the others. */
    const struct strings *routed;
    bool renames_tables;
    /* The format has no use for a `t` by default, and the user has not said what to do with one. */
    bool skips_truncates_unasked;
    bool only_follows; /* a new table is not copied */
    bool has_worked;   /* this process has reached the server before */

    struct retention retention;
    int64_t watch_due_ms;       /* 0 until source_begin_watch */
    struct connection *control; /* for everything but scans and dumps */
    struct server server;
    struct map charsets;   /* by name */
    struct map collations; /* by id */

    struct table_registry registry;
    struct resume_offset resume_offset; /* as of the last batch queued */
    struct gtids gtids;                 /* before that */
    struct failover_overlap overlap;
    enum deferral deferral;
    bool lacks_binlog; /* a snapshot job that cannot read the binlog, and so has no resume offset */
    bool is_copying;   /* another round will follow, if any table is unfinished */
};

/* Connects, and learns what the server is. The members above `control` must be set. */
bool source_open(struct source *source, struct error *err);
void source_close(struct source *source);

/* Another session on the server, for connection_close. NULL on failure. */
struct connection *source_connect(const struct source *source, struct error *err);
struct connection *source_connect_for_dump(const struct source *source, struct error *err);

/* Replaces the control connection if it has died while idle. */
bool source_revive(struct source *source, struct error *err);
/* Gives the server's retention, and has source_watch look again from now on. */
struct retention source_begin_watch(struct source *source);
/* Now and then, reads the retention again, and fails if the server has begun to apply writes that
 * it does not log. If the server cannot be asked, that is left for the next time. */
bool source_watch(struct source *source, bool *has_new_retention, struct error *err);

bool source_is_frozen(const struct source *source, const char *db, const char *name);

/* Whether a new table of this name is to be captured. */
bool source_captures(const struct source *source, const char *db, const char *name);

/* Whether the definition has brought a foreign key whose changes will not be logged. */
bool source_misses_cascades(const struct source *source, const struct table *table);
void source_warn_of_cascade(const struct source *source, const struct table_state *table_state);

/* Has the batch carry the resume offset as it now stands. */
void source_save_resume_offset(const struct source *source, struct batch *batch);

/* For changes that come from no binlog event. Borrows from the position. */
struct origin source_origin(const struct source *source, const struct position *position,
                            int64_t time_ms);

/* For a `t` that the job itself sends, now and at its resume offset. */
struct origin source_emptying(const struct source *source, enum emptying why);
/* A batch from the queue that holds no changes yet. */
struct batch *source_fresh_batch(struct source *source);
/* Takes an unfinished copy back, with a `t` if the sink has any of it. */
void source_restart_copy(struct source *source, struct table_state *table_state,
                         struct batch *batch);
