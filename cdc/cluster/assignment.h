/* assignment.h: which worker is to run each job. The group's leader computes it. */
#pragma once

#include "cdc/cluster/member_info.h"

/* All zeros is empty. */
struct assignment {
    struct strings members;
    struct map owners; /* from a job's name to a member's id */
};

/* Gives each job to one of the members that have its file and are not leaving, as evenly as that
 * allows, and moves as few jobs as it can. `infos` has an entry for each member, which is NULL if
 * the member has sent none. */
struct assignment assignment_make(const struct assignment *last, const struct strings *members,
                                  const struct member_info *const *infos);
bool assignment_equals(const struct assignment *a, const struct assignment *b);

void assignment_to_json(const struct assignment *assignment, cJSON *json);
struct assignment assignment_from_json(const cJSON *json);
void assignment_free(struct assignment *assignment);
