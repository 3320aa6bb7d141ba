/* route_advice.h: finds routes, transforms and limits that most likely do not do what was meant. */
#pragma once

#include "cdc/capture/outlook.h"

void advise_on_routes(const struct outlook *outlook, const struct viewpoint *from,
                      struct findings *findings);
