/* describe.h: builds the dirty record for each change that has a row error. */
#pragma once

#include "cdc/dirty/dirty.h"
#include "cdc/route/routed_batch.h"
#include "common/config/job.h"
#include "common/model/json_value.h"

struct describer {
    const struct job *job;
    struct table *table; /* the definition that `plan` was made for */
    struct json_plan *plan;
    struct json_options options;
    struct buffer text;
    char settings[17];
};

void describer_init(struct describer *describer, const struct job *job);
void describer_free(struct describer *describer);

/* Gives each of the routed batch's row errors a record in the batch's arena, if it has none. */
void describe_row_errors(struct describer *describer, struct routed_batch *routed);
/* For messages, such as "shop.orders {"id":7}, at the stage write: ...". */
void dirty_add_summary(const struct dirty *dirty, struct buffer *out);
