/* cascades.h: adds to a transaction the rows that its foreign keys have changed without a trace.
 *
 * Before the spooled events are delivered, each is given to the cascader
 * (common/cascade/cascader.h). The rows that it reports are spooled just before the event that
 * caused them, as items of their own. From there on they are counted, previewed and delivered like
 * logged rows.
 *
 * A checkpoint inside a transaction has the cascade store as it was at that transaction's start.
 * So after a restart, the events that are already delivered go to the cascader once more, and it
 * reports the same rows in the same order. */
#pragma once

#include "binlog/mapping.h"
#include "binlog/spool.h"
#include "common/cascade/cascader.h"
#include "common/ddl/statement.h"

struct transaction;

struct cascades {
    struct transaction *transaction;
    struct cascader *cascader; /* NULL until it is needed */
    struct mapping **mappings; /* for each node of its graph, one for the rows that it reports */
    bool has_work;             /* the spool has events for the cascader */
    bool may_have_garbage;     /* DDL has come since the store was last told which tables to keep */

    /* These describe the pass over the spool that is under way. */
    struct spool expanded;
    struct batch *decoded;  /* the logged event's changes */
    struct spooled pending; /* the item that is being filled, whose rows are in `rows` */
    struct buffer rows;
    uint64_t skipped;              /* how many of this event's rows are delivered already */
    uint64_t in_event, in_nesting; /* the rows of this event, and of its compressed transaction */
};

void cascades_init(struct cascades *cascades, struct transaction *transaction,
                   const char *spool_directory);
void cascades_free(struct cascades *cascades);
/* The graph for new mappings. It holds until cascades_reset, which must follow any DDL. */
struct cascade_graph *cascades_graph(struct cascades *cascades);
void cascades_reset(struct cascades *cascades);

/* Whether the rows event has to be spooled for the cascader. If so, *may_reach_guard says whether
 * its cascades could change a guarded table. */
bool cascades_need(struct cascades *cascades, const struct mapping *mapping,
                   const struct event *rows, bool *may_reach_guard);
/* Passes the spooled events to the cascader, and leaves in the spool what is to be delivered. */
bool cascades_expand(struct cascades *cascades, struct error *err);
/* For DML that was logged as text: its tables' rows and cascades are not known. */
void cascades_miss_statement(struct cascades *cascades, const struct statement *statement);

/* One of these ends a transaction. Undoing takes its writes to the store back. */
bool cascades_commit(struct cascades *cascades, struct error *err);
bool cascades_undo(struct cascades *cascades, struct error *err);
