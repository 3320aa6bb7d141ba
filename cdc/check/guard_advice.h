/* guard_advice.h: whether the guards and tasks name tables and columns that the job has. */
#pragma once

#include "cdc/capture/outlook.h"

void advise_on_guards(const struct outlook *outlook, const struct viewpoint *from,
                      struct findings *findings);
