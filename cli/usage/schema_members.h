/* schema_members.h: what editors are told of the objects in a job's lists. */
#pragma once

#include "common/config/settings.h"

/* Only its type, help and range count. NULL if the list has no such member. */
const struct setting *schema_member(const char *list, const char *name);
