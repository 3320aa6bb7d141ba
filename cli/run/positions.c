#include "cli/run/positions.h"

#include "sinks/database/warehouse.h"

static bool take_names(struct warehouse *house, struct route *route, struct error *err)
{
    struct target *target = warehouse_find(house, route->to_db, route->to_table);
    if (!warehouse_describe(house, target, err))
        return false;
    if (!target->is.exists)
        return error_set(err, ERROR_SETUP,
                         "the target has no table %s to take the order of columns from. Create it",
                         target->label);
    strings_free(&route->as);
    for (size_t i = 0; i < target->is.slot_count; i++)
        strings_include(&route->as, target->is.slots[i].name);
    return true;
}

bool positions_resolve(struct job *job, struct cancel *cancel, struct error *err)
{
    if (!job_writes_database(job))
        return true;
    struct warehouse house;
    bool ok = true;
    warehouse_init(&house, job, cancel);
    for (size_t i = 0; ok && i < job->routes.count; i++)
        ok = !route_takes_targets_names(&job->routes.items[i]) ||
             take_names(&house, &job->routes.items[i], err);
    warehouse_free(&house);
    return ok;
}
