/* guard_advice.h: whether the guards and tasks name tables and columns that the job has. */
#pragma once

#include "cdc/capture/table_plan.h"

void advise_on_guards(const struct table_plan *table_plan, const struct plan_input *from,
                      struct findings *findings);
