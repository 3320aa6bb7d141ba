/* plan.h: which worker is to run each job. The group's leader works it out from their cards. */
#pragma once

#include "cdc/cluster/card.h"

/* All zeros is empty. */
struct plan {
    struct strings members;
    struct map owners; /* by job, the text of a member */
};

/* Gives each job to one of the members that have its file and are not leaving, as evenly as that
 * allows, and moves as few as it can. `cards` has one for each member, or NULL. */
struct plan plan_make(const struct plan *last, const struct strings *members,
                      const struct card *const *cards);
bool plan_equals(const struct plan *a, const struct plan *b);

void plan_to_json(const struct plan *plan, cJSON *json);
struct plan plan_from_json(const cJSON *json);
void plan_free(struct plan *plan);
