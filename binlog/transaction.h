/* transaction.h: gathers a source transaction's changes, and queues them once they count.
 *
 * Invariant: a batch's resume offset is exactly as far as its changes go, so a restart from any
 * committed batch neither skips nor repeats. */
#pragma once

#include "binlog/changes.h"
#include "binlog/logged_sql.h"
#include "binlog/mapping.h"
#include "binlog/preview.h"
#include "binlog/stream.h"

enum stage {
    BETWEEN,    /* transactions */
    AFTER_GTID, /* by a GTID; a lone statement or a BEGIN follows */
    OPEN,
};

/* The one in progress starts at the source's resume offset. */
struct transaction {
    struct source *source;
    struct history *history;
    const struct stream *stream; /* that its events come from */
    struct mappings mappings;
    struct spool spool;
    struct rows_workspace workspace;
    struct batch *batch; /* held only while one event is handled */

    enum stage stage;
    struct gtid_event gtid_event;
    uint64_t events;
    uint64_t begin, xid; /* as an origin has them */
    uint32_t thread;
    bool is_committing;
    bool may_be_undone, is_xa;
    bool is_delivered;  /* from another server's binlog */
    bool is_split;      /* the same, in part */
    bool needs_preview; /* it has guarded rows, so the rest cannot flow on before its end */
    bool is_previewed; /* some of those have left with its preview, in this run or an earlier one */
    struct impact_count impact_count;
    const struct resume_offset *limit; /* nothing after it is delivered; may be NULL */
    const char *rows_file; /* NULL unless the spool's events lie in another file than the stream */
};

/* Borrows its arguments. `limit` may be NULL. */
void transaction_init(struct transaction *transaction, struct source *source,
                      struct history *history, const struct stream *stream,
                      const struct resume_offset *limit, const char *spool_directory);
void transaction_free(struct transaction *transaction);

struct batch *transaction_batch(struct transaction *transaction);

/* The next read may block, so whatever is ready has to be within the pipeline's reach. */
void transaction_offer_batch(struct transaction *transaction);

bool transaction_add_gtid(struct transaction *transaction, const struct event *event,
                          struct error *err);
/* Once it has ended, or if there is none: moves the resume offset to where the stream is. */
void transaction_advance_offset(struct transaction *transaction);
void transaction_begin(struct transaction *transaction, bool is_xa);

/* A table map or a rows event. */
bool transaction_add_rows(struct transaction *transaction, const struct event *event,
                          struct error *err);

/* Any statement but those that begin or end a transaction, which do nothing here. */
bool transaction_add_statement(struct transaction *transaction, const struct logged_sql *sql,
                               const struct event *event, struct error *err);

/* For an event that hides changes to unknown tables. `err` says what it is. */
bool transaction_skip_gap(struct transaction *transaction, const struct event *event,
                          struct error *err);

bool transaction_commit(struct transaction *transaction, const struct event *event,
                        struct error *err);
bool transaction_roll_back(struct transaction *transaction, const struct event *event,
                           struct error *err);
