/* pool_view.h: a job's pools as a command sees them, beside a job that may be running. */
#pragma once

#include "cdc/pool/agenda.h"
#include "cdc/pool/orders.h"
#include "cdc/pool/vault.h"
#include "cli/commands.h"
#include "cli/report/asking.h"

/* All zeros is closed. */
struct pool_view {
    const struct invocation *invocation;
    struct asking asking;
    struct pools pools; /* those whose tasks are all released count as closed */
    struct vault vault;
    struct agenda agenda;
    struct roster roster;
    struct strings tasks;
    struct ordering ordering;
    uint64_t number; /* from --pool, or 0 */
    size_t queued;   /* orders that the job has yet to apply */
};

/* If it `foresees`, the pools are as those orders will leave them. Close it even after a failure.
 */
bool pool_view_open(struct pool_view *view, const struct invocation *invocation, bool foresees,
                    struct error *err);
/* Gives the exit code. */
int pool_view_close(struct pool_view *view, bool ok, const struct error *err);

/* Adds the items of an option that takes a list, if it is given. */
bool option_list(const struct invocation *invocation, const char *option, struct strings *list,
                 struct error *err);

/* pool_show.c */

/* One line for each of its tables. */
void pool_print_tables(const struct pool_view *view, const struct pool *pool);
void pool_print_heading(const struct pool *pool);
