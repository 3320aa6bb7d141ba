/* router.h: gives changes the names, columns and keys that the sink is to see, and filters rows.
 *
 * Invariant: replaying what comes out gives exactly the rows that pass each table's filter. */
#pragma once

#include "cdc/model/batch.h"
#include "cdc/route/shape.h"

struct router;

/* Fails if some route's `where` is no condition. */
bool router_check_syntax(const struct job *job, struct error *err);

/* The job must outlive it. */
struct router *router_new(const struct job *job, bool fold_case);
void router_free(struct router *router); /* takes NULL */

/* Notes where the table's rows go, and gives that; valid until the next call for the same name.
 * Tell it of every captured table before any change, so that it knows which are merged. NULL on
 * failure. */
const struct shape *router_shape(struct router *router, struct table *table, struct error *err);

/* Whether rows of another table go to the same place, and no added column tells them apart. */
bool router_is_mingled(const struct router *router, const struct shape *shape);

/* Rewrites the batch's changes, and adds those that it drops to *filtered. */
bool router_apply(struct router *router, struct batch *batch, uint64_t *filtered,
                  struct error *err);
