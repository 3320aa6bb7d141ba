/* route_advice.h: warns of routes that work, but most likely not as they were meant to. */
#pragma once

#include "cli/outlook.h"

void advise_on_routes(const struct outlook *outlook, const struct viewpoint *from,
                      struct findings *findings);
