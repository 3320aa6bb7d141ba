/* route_advice.h: finds routes, transforms and limits that most likely do not do what was meant. */
#pragma once

#include "cdc/capture/table_plan.h"

void advise_on_routes(const struct table_plan *table_plan, const struct plan_input *from,
                      struct findings *findings);
