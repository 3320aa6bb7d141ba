/* route_columns.h: completes the routes that depend on a table that the target has. Such a route
 * has `as`, and names one table. */
#pragma once

#include "common/config/routes.h"

bool route_depends_on_target(const struct route *route);
/* Gives the route whose `as` is ["*"] the target's columns, which are NULL if it is missing. */
bool route_take_columns(struct route *route, const struct strings *columns, const char *label,
                        struct error *err);
/* Puts those of the route's added columns in its key that tell the target's rows apart, as they are
 * named there. A change would otherwise also reach the rows of other days or shards. */
void route_key_additions(struct route *route, bool (*tells_apart)(const void *, const char *name),
                         const void *target);
