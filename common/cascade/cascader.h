/* cascader.h: keeps the cascade store up to date with logged changes, and works out the cascades
 * that the server has not logged.
 *
 * Before MySQL 9.6, and on MariaDB, InnoDB deletes and updates a parent's children by itself, and
 * the binlog has only the parent's row. The cascader does the same to the stored rows: it finds the
 * children by the foreign key's index, changes each, and goes on to that row's own children.
 *
 * Where it cannot do that exactly, the cascade is *missed*. Each table that it may have reached is
 * then marked stale, and its stored rows are given up.
 *
 * Invariant: every cascade into a row that the sink has is either reported or missed. */
#pragma once

#include "common/cascade/graph.h"

struct cascader;

struct cascade_output {
    /* Takes a delete or an update of a captured table's row, which is valid only for the call. */
    bool (*add)(void *context, const struct cascade_node *node, const struct change *change,
                struct error *err);
    struct batch *(*batch)(void *context); /* takes the state records of what is missed */
    void *context;
};

/* It borrows the source, and holds until DDL changes the table registry or the store is undone. */
struct cascader *cascader_new(struct source *source, const struct cascade_output *output);
void cascader_free(struct cascader *cascader); /* takes NULL */
struct cascade_graph *cascader_graph(struct cascader *cascader);

/* Whether logged changes of the table go to the store. */
bool cascader_stores(const struct cascader *cascader, const struct cascade_node *node);
/* A hash of the stored tables that the node's cascades are worked out from. While it stays the
 * same, one event gives the same rows each time it is read. */
uint64_t cascader_digest(struct cascader *cascader, struct cascade_node *node);

/* Whether a cascade of this transaction has changed rows of the table. A statement on several
 * tables logs a row as it read it, even if a cascade has since updated or deleted that row. */
bool cascader_has_reached(const struct cascader *cascader, const struct cascade_node *node);

/* How the changes of one rows event are to be taken. */
struct logged_event {
    struct cascade_node *node;
    bool cascades;     /* the server has run cascades for them without logging those */
    const char *doubt; /* why those cascades have to be missed; or NULL */
    /* The images may be out of date. Each change is corrected by the stored row, and reported. */
    bool is_restated;
};

/* Call the first once with all of the event's changes, and then the second with each. */
bool cascader_prepare(struct cascader *cascader, const struct logged_event *event,
                      const struct batch *changes, struct error *err);
bool cascader_apply(struct cascader *cascader, const struct logged_event *event,
                    const struct change *change, struct error *err);

/* For changes of the table whose rows are not known: gives up its stored rows, or misses whatever
 * such a change could have cascaded to. */
void cascader_forget(struct cascader *cascader, struct cascade_node *node);
void cascader_miss(struct cascader *cascader, struct cascade_node *node, enum parent_change change,
                   const char *reason);
