/* lookup.h: reads a map of state records, wherever it has come from. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/map.h"
#include "common/model/position.h"

/* Puts in `changes` what would make the first map of records the second, leaving requests out. It
 * borrows the values. */
void records_compare(const struct map *from, const struct map *to, struct map *changes);
/* Fails if a record is not JSON, since its reader would take it for one that is not there. */
bool records_check(const struct map *records, struct error *err);
/* One record, for cJSON_Delete; NULL if there is none. */
cJSON *records_parse(const struct map *records, const char *key);

/* Whether they are of a job of queries, which says nothing about the next run's source or sink. */
bool records_are_of_queries(const struct map *records);
uint64_t records_sequence(const struct map *records);
/* `gtids` may be NULL. */
struct resume_offset records_resume_offset(const struct map *records, const char *key,
                                           struct gtids *gtids);
