#include "common/config/output.h"

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/config/login.h"
#include "common/config/settings.h"
#include "common/config/url.h"

static bool resolve_write_mode(struct job *job, struct error *err)
{
    struct sink_settings *sink = &job->sink;
    bool to_database = job_writes_database(job);
    if (!setting_given(job, "sink.writeMode")) {
        sink->write_mode = !to_database           ? WRITE_NEW
                           : job_has_queries(job) ? WRITE_INSERT
                                                  : WRITE_UPSERT;
        return true;
    }
    bool has_verbs = job_has_queries(job) && sink->kind == SINK_MYSQL;
    if (to_database && !has_verbs &&
        (job_has_queries(job) ? sink->write_mode != WRITE_INSERT
                              : sink->write_mode == WRITE_IGNORE))
        return error_set(err, ERROR_SETUP,
                         "sink.writeMode: only queries into MySQL can ignore, and queries into "
                         "PostgreSQL can only insert");
    if (to_database)
        return sink->write_mode >= WRITE_UPSERT ||
               error_set(err, ERROR_SETUP,
                         "sink.writeMode for a database is upsert, insert or replace. To empty the "
                         "tables first, put TRUNCATE TABLE @table in sink.preSql");
    return (sink->kind == SINK_FILE && sink->write_mode < WRITE_UPSERT) ||
           error_set(err, ERROR_SETUP,
                     "sink.writeMode is only for a file: sink (new, append or truncate) or a "
                     "database (upsert, insert or replace). Take it out, or change it");
}

static void infer_compression(struct job *job)
{
    const char *ending = strrchr(job->sink.target, '.');
    if (!setting_given(job, "sink.compress"))
        job->sink.compression = text_equal(ending, ".gz")    ? COMPRESS_GZIP
                                : text_equal(ending, ".zst") ? COMPRESS_ZSTD
                                                             : COMPRESS_NONE;
}

/* The run's own file is always written anew, so that it can be tried again. */
static bool resolve_run(struct job *job, struct error *err)
{
    struct sink_settings *sink = &job->sink;
    const char *place = sink->kind == SINK_FILE ? strstr(sink->target, "{run}") : NULL;
    if (!place)
        return true;
    const char *slash = strrchr(sink->target, '/'), *name = slash ? slash + 1 : sink->target;
    if (!job_has_queries(job) || name >= place || template_varies(sink->target) ||
        sink->rotate.bytes || sink->rotate.seconds)
        return error_set(err, ERROR_SETUP,
                         "{run} is for a job of queries with one file, and follows the start of "
                         "that file's name");
    struct uuid_text id = random_uuid();
    for (char *dash = id.text; (dash = strchr(dash, '-'));)
        *dash = '_';
    struct buffer url = {0};
    buffer_printf(&url, "file:%s%.*s__%s%s", *sink->target == '/' ? "//" : "",
                  (int)(place - sink->target), sink->target, id.text, place + strlen("{run}"));
    sink->run.stem = string_slice(name, (size_t)(place - name));
    sink->run.write_mode = sink->write_mode;
    sink->write_mode = WRITE_TRUNCATE;
    free(sink->url);
    sink->url = buffer_take(&url);
    return url_read_sink(sink, err);
}

static bool check_routes(const struct job *job, struct error *err)
{
    for (size_t i = 0; i < job->routes.count; i++) {
        const struct route *route = &job->routes.items[i];
        if (route_takes_targets_names(route) &&
            (!job_writes_database(job) || !route->to_db || template_varies(route->to_db) ||
             template_varies(route->to_table)))
            return error_set(
                err, ERROR_SETUP,
                "routes[%zu].as can be [\"*\"] only for a database, and with one db.table in `to`",
                i);
    }
    for (size_t i = 0; i < job->routes.count; i++)
        if (job->routes.items[i].topic && job->sink.kind != SINK_KAFKA)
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
    if (job_has_queries(job)) {
        job->sink.delivery = DELIVERY_AT_LEAST_ONCE;
        job->sink.on_schema_change = SCHEMA_IGNORE;
    }
    if (job->sink.kind == SINK_FILE)
        infer_compression(job);
    if (job->sink.kind == SINK_FILE && strcasestr(job->sink.target, ".csv") &&
        !setting_given(job, "sink.format"))
        log_warning("the file's name says CSV, and the format is json. For CSV, add --format csv");
    if (job->sink.publish == PUBLISH_ATOMIC && job->mode != MODE_SNAPSHOT)
        return error_set(err, ERROR_SETUP,
                         "sink.publish atomic is for a job that ends with its copy: add --mode "
                         "snapshot, or leave it out");
    return resolve_write_mode(job, err) && resolve_run(job, err) && check_routes(job, err) &&
           resolve_format(job, err) &&
           (!job_writes_database(job) || login_resolve(job, &job->sink.endpoint, err));
}
