/* masking.h: attaches the job's transforms to a shape, and refuses DDL that would take a column out
 * from under its mask. */
#pragma once

#include "cdc/route/shape.h"
#include "common/model/batch.h"

bool masking_covers(const struct transforms *transforms, const struct table *table,
                    const char *column, bool fold_case);

/* Plans the rewrites of a shape that has its columns, and gives those columns their new types. */
bool masking_plan(struct shape *shape, const struct transforms *transforms, bool fold_case,
                  struct error *err);
/* Fails if a mask would give every row the same value in a column of the shape's key. */
bool masking_check_key(const struct shape *shape, const struct transforms *transforms,
                       struct error *err);

/* Fails if the schema changes that begin the batch would let out what was masked. */
bool masking_check_ddl(const struct transforms *transforms, const struct batch *batch,
                       bool fold_case, struct error *err);
