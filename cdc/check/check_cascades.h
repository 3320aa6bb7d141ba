/* check_cascades.h: what the dry run says about foreign keys that cascade. */
#pragma once

#include "cdc/capture/capture.h"
#include "common/base/findings.h"
#include "common/model/sink.h"

/* Reports the cascades that cannot be worked out, and the disk that the others will take. It gives
 * the tables in the source's registry the plan's definitions. */
void check_cascades(struct capture *capture, const struct table_plan *table_plan,
                    struct findings *findings);
