/* drop.h: the transform that drops rows, by the rules of DataX's dx_filter. */
#pragma once

#include "cdc/route/rewrite.h"

/* Fails if the transform's value cannot be compared with the column's. */
bool drop_plan(struct rewrite *rewrite, struct error *err);
bool drop_matches(struct rewrite *rewrite, const struct value *value);
