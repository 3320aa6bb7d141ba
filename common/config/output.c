#include "common/config/output.h"

#include "common/base/clock.h"
#include "common/config/login.h"
#include "common/config/settings.h"
#include "common/config/source_kind.h"

bool output_refuse_write_mode(struct error *err)
{
    return error_set(
        err, ERROR_SETUP,
        "sink.writeMode is only for a file: sink or s3:// (new, append or truncate), or a "
        "database (upsert, insert or replace). Take it out, or change it");
}

static bool check_routes(const struct job *job, struct error *err)
{
    for (size_t i = 0; i < job->routes.count; i++) {
        const struct route *route = &job->routes.items[i];
        if (route_takes_targets_names(route) &&
            (!job->sink.type->writes_tables || !route->to_db || template_varies(route->to_db) ||
             template_varies(route->to_table)))
            return error_set(
                err, ERROR_SETUP,
                "routes[%zu].as can be [\"*\"] only for a database, and with one db.table in `to`",
                i);
    }
    for (size_t i = 0; i < job->routes.count; i++)
        if (job->routes.items[i].topic && !job->sink.type->sends_messages)
            return error_set(err, ERROR_SETUP,
                             "routes[%zu].topic is only for a kafka:// sink. Use `to` in its place",
                             i);
    return true;
}

static bool resolve_format(struct job *job, struct error *err)
{
    const struct sink_settings *sink = &job->sink;
    for (const struct setting_default *own = sink->format->defaults; own && own->key; own++)
        setting_set_default(job, own->key, own->value);
    if (sink->time_zone && !clock_knows_zone(sink->time_zone))
        return error_set(err, ERROR_SETUP,
                         "sink.timeZone: '%s' is neither an offset such as +08:00, nor a zone in "
                         "/usr/share/zoneinfo",
                         sink->time_zone);
    return !sink->format->validate || sink->format->validate(job, err);
}

bool output_resolve(struct job *job, struct error *err)
{
    if (!job_source_kind(job)->can_resume) {
        job->sink.delivery = DELIVERY_AT_LEAST_ONCE;
        job->sink.on_schema_change = SCHEMA_IGNORE;
    }
    const struct sink_type *type = job->sink.type;
    if (setting_given(job, "sink.writeMode") && !type->has_write_modes)
        return output_refuse_write_mode(err);
    return (!type->validate || type->validate(job, err)) && check_routes(job, err) &&
           resolve_format(job, err) &&
           (!job->sink.type->writes_tables || login_resolve(job, &job->sink.endpoint, err));
}
