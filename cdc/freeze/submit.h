/* submit.h: checks a command's request against the job's pools, and queues it for the job. */
#pragma once

#include "cdc/freeze/pool_view.h"

/* The request is tried on the view first, which gives it the number of its pool. */
bool freeze_request_submit(struct freeze_request *request, struct pool_view *view,
                           struct error *err);

/* Submits a thaw for every frozen pool, as one request, or else for none. Adds their numbers to the
 * array. */
bool freeze_request_submit_all(const struct freeze_request *request, struct pool_view *view,
                               cJSON *numbers, struct error *err);

/* Whether every hold of the pool can be thawed in that way. */
bool pool_can_thaw(const struct pools *pools, const struct pool *pool, enum thaw how);
