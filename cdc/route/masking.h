/* masking.h: which transforms a table has, and that no DDL takes a column out from under a mask. */
#pragma once

#include "cdc/route/shape.h"
#include "common/model/batch.h"

bool masking_covers(const struct transforms *transforms, const struct table *table,
                    const char *column, bool fold_case);

/* Once the shape has its columns: plans its rewrites, and gives those columns their new types. */
bool masking_plan(struct shape *shape, const struct transforms *transforms, bool fold_case,
                  struct error *err);
/* Once it has its key too. */
bool masking_check_key(const struct shape *shape, const struct transforms *transforms,
                       struct error *err);

/* Fails if the schema changes that begin the batch would let out what was masked. */
bool masking_check_ddl(const struct transforms *transforms, const struct batch *batch,
                       bool fold_case, struct error *err);
