/* pool_graph.h: the state of a pool, of its tables, and of the tasks downstream. */
#pragma once

#include "cdc/freeze/pool_view.h"

/* A task, with its state in one pool. */
struct node {
    const struct task_state *task_state;
    const char *state;
    char *detail; /* or NULL */
    struct node **children;
    size_t child_count;
    bool has_parent;
};

struct graph {
    struct node *nodes; /* parents first */
    size_t count;
};

struct graph graph_of(const struct pool_view *view, const struct pool *pool);
void graph_free(struct graph *graph);

const char *pool_state(const struct pool *pool);
/* The pool's hold on the table; NULL once the table flows again. */
const struct hold *hold_in(const struct pool_view *view, const struct pool *pool, const char *id);
const char *pool_table_state(const struct hold *hold, const struct pool *pool);

cJSON *pool_to_json(const struct pool_view *view, const struct pool *pool);
