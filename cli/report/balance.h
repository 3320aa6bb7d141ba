/* balance.h: how a job's events add up, by stage and by table, once any has been dirty. */
#pragma once

#include "cdc/base/json.h"
#include "cdc/base/map.h"

/* Both are from a map of state records. The first adds lines for people, and the second an array.
 */
void balance_describe(const struct map *records, struct strings *lines);
void balance_put_tables(const struct map *records, cJSON *json, const char *key);
