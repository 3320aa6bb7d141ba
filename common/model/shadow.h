/* shadow.h: recognises the working tables of gh-ost and pt-online-schema-change by their names.
 *
 * For an original table T, they are _T_gho, _T_ghc, _T_ghk, _T_del or _T_TIMESTAMP_del; and _T_new
 * and _T_old, with more underscores in front while a name is taken. */
#pragma once

#include <stdbool.h>

#include "common/base/map.h"

/* Whether `name` is a working table's, and its original is in a map whose keys are ids. */
bool shadow_has_original_in(const struct map *by_id, const char *db, const char *name);

/* Whether `name` is the copy that takes the place of `original`, and so holds the same rows. */
bool shadow_replaces(const char *name, const char *original);
