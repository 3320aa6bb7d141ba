/* routes.c: completes a job's routes from the target's catalog. */
#include "common/base/escape.h"
#include "common/base/text.h"
#include "sinks/database/database.h"
#include "sinks/database/target_database.h"
#include "sinks/tables/route_columns.h"

static bool search_schema(struct target_database *target_db, struct route *route, struct error *err)
{
    struct target_connection *conn = target_db_control(target_db, err);
    struct buffer name = {0}, schema = {0};
    char *stored = driver_name(target_db->driver, route->to_table);
    add_hex(&name, stored, strlen(stored));
    free(stored);
    bool ok = conn && target_fetch(conn, &schema, err,
                                   "SELECT nspname FROM pg_class c JOIN pg_namespace n"
                                   " ON n.oid = relnamespace WHERE pg_table_is_visible(c.oid)"
                                   " AND relname = convert_from(decode('%s', 'hex'), 'UTF8')",
                                   buffer_text(&name));
    if (ok)
        string_replace(&route->to_db, schema.length ? buffer_text(&schema) : "public");
    buffer_free(&name);
    buffer_free(&schema);
    return ok;
}

static bool tells_rows_apart(const void *described, const char *name)
{
    const struct target *target = described;
    const struct target_column *target_column = target_find_column(target, name);
    bool has_natural_key = false;
    for (const struct unique *unique = target->is.uniques;
         target_column && unique && unique < target->is.uniques + target->is.unique_count;
         unique++) {
        if (strings_have(&unique->columns, target_column->name))
            return true;
        has_natural_key |= unique->columns.count != 1 ||
                           !target_find_column(target, unique->columns.items[0])->has_default;
    }
    return target_column && !has_natural_key;
}

static bool complete(struct target_database *target_db, struct route *route, struct error *err)
{
    if (target_db->job->sink.type->has_search_path && text_equal(route->to_db, "*") &&
        !search_schema(target_db, route, err))
        return false;
    if (!route_takes_targets_names(route) && !route->add_columns.count)
        return true;
    struct target *target = target_db_find(target_db, route->to_db, route->to_table);
    if (!target_db_describe(target_db, target, err))
        return false;
    struct strings columns = {0};
    for (size_t i = 0; i < target->is.target_column_count; i++)
        if (!target->is.target_columns[i].is_invisible)
            strings_include(&columns, target->is.target_columns[i].name);
    bool ok = route_take_columns(route, target->is.exists ? &columns : NULL, target->label, err);
    strings_free(&columns);
    if (ok)
        route_key_additions(route, tells_rows_apart, target);
    return ok;
}

bool database_complete_routes(struct job *job, struct cancel *cancel, struct error *err)
{
    struct target_database target_db;
    bool ok = true;
    target_db_init(&target_db, job, cancel);
    for (size_t i = 0; ok && i < job->routes.count; i++) {
        struct route *route = &job->routes.items[i];
        ok = !route_depends_on_target(route) || complete(&target_db, route, err);
    }
    target_db_free(&target_db);
    return ok;
}
