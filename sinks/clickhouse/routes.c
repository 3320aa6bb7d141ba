/* routes.c: completes a job's routes from the tables that ClickHouse has. */
#include "sinks/clickhouse/catalog.h"
#include "sinks/clickhouse/clickhouse.h"
#include "sinks/tables/route_columns.h"

static bool is_in_order(const void *described, const char *name)
{
    const struct ch_target *target = described;
    const struct ch_column *column = ch_target_column(target, name);
    return column && strings_have(&target->order, column->name);
}

/* The columns are those that an INSERT without a list takes, less any that the job fills itself. */
static bool complete(struct ch_catalog *catalog, struct route *route, struct error *err)
{
    const struct ch_target *target = ch_catalog_get(catalog, route->to_db, route->to_table, err);
    if (!target)
        return false;
    struct strings columns = {0};
    for (size_t i = 0; i < target->column_count; i++) {
        const struct ch_column *column = &target->columns[i];
        if (!column->is_computed &&
            !(ch_column_is_internal(target, column) &&
              (sink_holds_state(catalog->client->job) || target->is_made_by_job)))
            strings_include(&columns, column->name);
    }
    bool ok = route_take_columns(route, target->exists ? &columns : NULL, target->label, err);
    strings_free(&columns);
    if (ok)
        route_key_additions(route, is_in_order, target);
    return ok;
}

bool ch_complete_routes(struct job *job, struct cancel *cancel, struct error *err)
{
    struct ch_client client = {0};
    struct ch_catalog catalog = {.client = &client};
    bool ok = true;
    for (size_t i = 0; ok && i < job->routes.count; i++) {
        struct route *route = &job->routes.items[i];
        ok = !route_depends_on_target(route) ||
             ((client.job || ch_client_open(&client, job, cancel, err)) &&
              complete(&catalog, route, err));
    }
    ch_catalog_free(&catalog);
    ch_client_free(&client);
    return ok;
}
