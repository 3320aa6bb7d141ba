/* secrets.h: finds the columns whose values a job keeps secret, and what is computed from them.
 *
 * A column is secret if a transform masks it, if the format debezium masks or excludes it, or if
 * its generation expression or default names a secret column and allowUnmasked does not name it.
 *
 * Invariant: the router accepts no definition that would deliver a secret column in clear. */
#pragma once

#include "cdc/route/shape.h"

/* A flag for each column of the source's table, for the caller to free. */
bool *secrets_find(const struct job *job, struct table *table, bool fold_case);

/* Whether secrets_check can fail for this definition. */
bool secrets_need_check(const struct job *job, const struct table *table);

/* Fails if the shape delivers a column that is computed from a secret one, without a mask.
 * `current` is the catalog's definition, which supplies any unknown inputs; or NULL. */
bool secrets_check(const struct job *job, const struct shape *shape, const struct table *current,
                   bool fold_case, struct error *err);
