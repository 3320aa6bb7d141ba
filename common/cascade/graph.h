/* graph.h: the tables whose changes can cascade into a captured table, and the foreign keys between
 * them. No I/O.
 *
 * The graph starts from the captured tables, and follows their foreign keys up. From a table that
 * is not captured it follows only the keys whose cascades go on down. It is made from the table
 * registry, and holds only until DDL changes that. */
#pragma once

#include "common/mysql/source.h"

/* What happens to a parent's row. */
enum parent_change { PARENT_DELETED, PARENT_UPDATED, PARENT_CHANGE_COUNT };

struct cascade_edge {
    const struct foreign_key *key;
    struct cascade_node *parent, *child;
    enum referential_action actions[PARENT_CHANGE_COUNT];
    /* The numbers of the key's columns in each table. They are NULL if the edge has a doubt. */
    size_t *columns, *parent_columns;
    const char *doubt; /* why the children of a parent cannot be found; or NULL */
    /* The rows that this change updates get values that only the server can work out. */
    bool hides_values[PARENT_CHANGE_COUNT];
    bool follows_delete; /* a delete further up can set its parent's referenced columns to NULL */
    bool is_missed[PARENT_CHANGE_COUNT]; /* for cascader.h, which reports that once */
};

struct cascade_node {
    char *db, *name;
    struct table_state *table_state; /* NULL if the registry has no such table */
    struct table *table;             /* NULL if its definition is not known */
    struct foreign_keys keys;        /* its own, or else those that it is presumed to have */
    bool is_followed;                /* it is captured, and its cascades are to be delivered */
    bool is_in_between;              /* a cascade into it can go on to another table */
    bool is_below_unknown;           /* it is a descendant of a table with unknown foreign keys */
    struct cascade_edge **children;  /* in the order in which InnoDB runs them */
    struct cascade_edge **parents;
    size_t child_count, parent_count;
    size_t number; /* its place in the graph's map */
    uint64_t walk;
};

struct cascade_graph {
    const struct source *source;
    struct map nodes; /* by id; each table that the cascade store holds has one too */
    /* An ancestor whose foreign keys are not known may be the child of any table. This node stands
     * for all of those, and is NULL if there is no such ancestor. */
    struct cascade_node *any_table;
    uint64_t walks;
};

void cascade_graph_build(struct cascade_graph *graph, const struct source *source);
void cascade_graph_free(struct cascade_graph *graph);
/* NULL if the table is not in the graph. */
struct cascade_node *cascade_graph_find(const struct cascade_graph *graph, const char *db,
                                        const char *name);

/* Which edges a walk takes. */
enum cascade_walk {
    WALK_DOWN,
    WALK_LINKED, /* both ways, along the edges whose parent is in between */
};

/* Visits the node, and once each node that can be reached from it. */
void cascade_graph_walk(struct cascade_graph *graph, struct cascade_node *start,
                        enum cascade_walk edges, void (*visit)(void *, struct cascade_node *),
                        void *context);

/* What an edge does to its child's rows, which are parents in their turn. */
static inline enum parent_change cascade_edge_effect(const struct cascade_edge *edge,
                                                     enum parent_change change)
{
    return change == PARENT_DELETED && edge->actions[change] == REFERENCE_CASCADES ? PARENT_DELETED
                                                                                   : PARENT_UPDATED;
}

/* Whether what `edge` does for this change can set off `next`, which is an edge from its child. */
bool cascade_edge_leads_to(const struct cascade_edge *edge, enum parent_change change,
                           const struct cascade_edge *next);
/* Whether the store is to have an index for the edge from the start. One that only updates has none
 * until it has been seen to, since some frameworks put that on every key. */
bool cascade_edge_needs_index(const struct cascade_edge *edge);
/* Whether the store is to hold the table. */
bool cascade_node_needs_rows(const struct cascade_graph *graph, const struct cascade_node *node);
