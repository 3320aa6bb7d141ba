/* lookup.h: helpers for reading a map of state records, whether it came from the directory or the
 * sink. */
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

/* Whether the records were saved by a job of queries. Those do not bind the next run to a source or
 * a sink. */
bool records_are_of_queries(const struct map *records);
uint64_t records_sequence(const struct map *records);
/* `gtids` may be NULL. */
struct resume_offset records_resume_offset(const struct map *records, const char *key,
                                           struct gtids *gtids);
