/* drop.h: the transform that drops rows, by the rules of DataX's dx_filter. */
#pragma once

#include "cdc/route/rewrite.h"

/* Fails if the transform's value cannot be compared with the column's. */
bool drop_plan(struct rewrite *rewrite, struct error *err);
/* Sets *drops. It fails, and the record is dirty, if a regular expression gives up. */
bool drop_test(struct rewrite *rewrite, const struct value *value, bool *drops, struct error *err);
