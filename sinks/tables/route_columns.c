#include "sinks/tables/route_columns.h"

bool route_depends_on_target(const struct route *route)
{
    return route->as.count && route->to_db && !template_varies(route->to_db) &&
           !template_varies(route->to_table);
}

bool route_take_columns(struct route *route, const struct strings *columns, const char *label,
                        struct error *err)
{
    if (!route_takes_targets_names(route))
        return true;
    if (!columns)
        return error_set(err, ERROR_SETUP,
                         "the target has no table %s to take the order of columns from. Create it",
                         label);
    strings_free(&route->as);
    for (size_t i = 0; i < columns->count; i++)
        strings_include(&route->as, columns->items[i]);
    return true;
}

void route_key_additions(struct route *route, bool (*tells_apart)(const void *, const char *name),
                         const void *target)
{
    size_t count = route->add_columns.count;
    for (size_t i = 0; count <= route->as.count && i < count; i++)
        if (tells_apart(target, route->as.items[route->as.count - count + i]))
            strings_include(&route->keyed_additions, route->add_columns.entries[i].key);
}
