#include "common/config/job.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/config/login.h"
#include "common/config/output.h"
#include "common/config/settings.h"
#include "common/config/url.h"
#include "common/model/selection.h"
#include "common/model/start_spec.h"

void job_init(struct job *job)
{
    *job = (struct job){.source.endpoint.section = "source",
                        .sink = {.type = sink_types[0], .endpoint.section = "sink"},
                        .error_limit.common = {.record = NO_LIMIT, .share = NO_LIMIT}};
    settings_set_defaults(job);
    job->sink.format = format_types[job->sink.format_index];
}

void job_free(struct job *job)
{
    free(job->sink.run.stem);
    free(job->source.from_name);
    debezium_free(&job->sink.debezium);
    settings_free(job);
    login_free(&job->source.endpoint);
    login_free(&job->sink.endpoint);
}

bool job_has_end(const struct job *job)
{
    return job->mode == MODE_SNAPSHOT || job->until_caught_up;
}

bool job_repairs(const struct job *job)
{
    return job->repair.mode == REPAIR_AUTO &&
           (job->mode != MODE_TAIL || setting_given(job, "repair"));
}

bool job_overwrites_rows(const struct job *job)
{
    return !job_only_appends(job) && job->sink.write_mode != WRITE_INSERT &&
           job->sink.write_mode != WRITE_IGNORE;
}

bool job_has_queries(const struct job *job)
{
    return job->source.queries.count > 0;
}

bool job_can_repeat(const struct job *job)
{
    int mode = job->sink.write_mode;
    return mode != WRITE_NEW && mode != WRITE_APPEND && mode != WRITE_INSERT;
}

bool job_delivers_schema_changes(const struct job *job)
{
    return job->sink.schema_changes || job->sink.type->writes_tables;
}

bool job_format_reads_schema_changes(const struct job *job)
{
    return job->sink.format->reads_schema_changes && job->sink.format->reads_schema_changes(job);
}

bool job_routes_schema_changes(const struct job *job)
{
    return job_delivers_schema_changes(job) || job_format_reads_schema_changes(job);
}

bool job_keeps_shapes(const struct job *job)
{
    return !job->routes.count && !job->transforms.count && !job->sink.home &&
           !job->sink.types.count && !job->sink.layouts.count;
}

bool job_withholds(const struct job *job)
{
    for (size_t i = 0; i < job->routes.count; i++) {
        const struct route *route = &job->routes.items[i];
        if (route->where || route->columns.count || route->exclude_columns.count)
            return true;
    }
    return job->transforms.count || job->transforms.has_secrets;
}

bool job_format_conceals_columns(const struct job *job)
{
    return job->sink.format->conceals_columns && job->sink.format->conceals_columns(job);
}

enum column_visibility job_column_visibility(const struct job *job, const struct table *table,
                                             const struct column *column)
{
    return job_format_conceals_columns(job) ? job->sink.format->visibility(job, table, column)
                                            : COLUMN_SHOWN;
}

const char *job_refuses_earlier_files(const struct job *job)
{
    if (job->sink.write_mode == WRITE_TRUNCATE)
        return NULL;
    /* No `t` precedes a first copy, so readers would keep the rows that have been deleted since. */
    if (job->sink.format->is_read_by_name && !job_only_appends(job) && job->mode != MODE_TAIL)
        return "A new copy cannot follow another change log. Name another path, or set "
               "sink.writeMode to truncate";
    return job->sink.write_mode == WRITE_NEW
               ? "Name another path, or set sink.writeMode to append or truncate"
               : NULL;
}

bool job_only_appends(const struct job *job)
{
    return job->sink.format->only_appends && job->sink.format->only_appends(job);
}

char *job_describe_form(const struct job *job)
{
    const struct sink_settings *sink = &job->sink;
    struct buffer form = {0};
    if (sink->format->describe)
        sink->format->describe(job, &form);
    else
        buffer_printf(&form, "%s; ", sink->format->name);
    if (sink->compression)
        buffer_add_text(&form, sink->compression == COMPRESS_GZIP ? "gzip; " : "zstd; ");
    if (sink->rotate.bytes || sink->rotate.seconds)
        buffer_add_text(&form, "rotated; ");
    if (!form.length)
        return NULL;
    form.length -= strlen("; ");
    return buffer_take(&form);
}

bool job_resolve_state(struct job *job, struct error *err)
{
    enum { LONGEST_NAME = 100 };
    job->sink.format = format_types[job->sink.format_index];
    if (strchr(job->name, '/') || strlen(job->name) > LONGEST_NAME)
        return error_set(err, ERROR_SETUP,
                         "name goes into the state directory's name, so it can have no slash and "
                         "at most %d bytes",
                         LONGEST_NAME);
    if (!job->state) {
        struct buffer path = {0};
        buffer_printf(&path, "./%s.state", job->name);
        job->state = buffer_take(&path);
    }
    return true;
}

static bool check_patterns(const char *key, const struct strings *patterns, struct error *err)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (!pattern_check(patterns->items[i], err))
            return error_wrap(err, "%s", key);
    return true;
}

static bool check_from(struct job *job, struct error *err)
{
    const char *from = job->source.from;
    struct start_spec spec;
    if (!from)
        return true;
    if (!start_spec_parse(&spec, from, err))
        return error_wrap(err, "%s",
                          job->source.from_name ? job->source.from_name : "--from (source.from)");
    if (spec.kind == START_SPEC_OFFSET && !setting_given(job, "mode")) /* its copy has been made */
        job->mode = MODE_TAIL;
    if (job->mode != MODE_TAIL)
        return error_set(err, ERROR_SETUP,
                         "--from (source.from) is for a job with no snapshot: add --mode tail, or "
                         "leave it out");
    return true;
}

static bool check_go_past(const struct strings *places, struct error *err)
{
    struct position position;
    for (size_t i = 0; i < places->count; i++)
        if (!position_parse(&position, places->items[i]))
            return error_set(err, ERROR_SETUP,
                             "--go-past (source.goPast): '%s' is not FILE:OFFSET. Copy it from the "
                             "error that stopped the job",
                             places->items[i]);
    return true;
}

static bool check_signal_table(const char *table, struct error *err)
{
    const char *dot = table ? strchr(table, '.') : NULL;
    return !table || (dot && dot != table && dot[1]) ||
           error_set(err, ERROR_SETUP, "source.signalTable: '%s' is not db.table", table);
}

static bool check_queries(const struct job *job, struct error *err)
{
    static const char *const for_tables[] = {
        "source.tables",      "source.exclude",  "guards",           "tasks",
        "errorLimit.action",  "sink.publish",    "sink.stateSchema", "sink.onSchemaChange",
        "sink.schemaChanges", "sink.delivery",   "repair",           "repairExcept",
        "sink.indexes",       "snapshot.filters"};
    for (size_t i = 0; i < COUNT_OF(for_tables); i++)
        if (setting_given(job, for_tables[i]))
            return error_set(err, ERROR_SETUP, "%s is not for a job of queries. Take it out",
                             for_tables[i]);
    return job->mode == MODE_SNAPSHOT ||
           error_set(err, ERROR_SETUP,
                     "queries cannot follow the binlog, so they need mode snapshot. To follow "
                     "tables, name them in source.tables");
}

static bool resolve_source(struct job *job, struct error *err)
{
    if (!job->source.url)
        return error_set(err, ERROR_SETUP,
                         "no source is given: add --source mysql://user@host, or source.url");
    if (job_has_queries(job) && !check_queries(job, err))
        return false;
    if (!job->source.tables.count && !job_has_queries(job))
        return error_set(err, ERROR_SETUP,
                         "no tables are given: add --tables 'db.*', or source.tables");
    return url_read_source(job->source.url, &job->source.endpoint, err) &&
           login_resolve(job, &job->source.endpoint, err) &&
           check_go_past(&job->source.go_past, err) &&
           check_signal_table(job->source.signal_table, err) &&
           check_patterns("source.tables", &job->source.tables, err) &&
           check_patterns("source.exclude", &job->source.exclude, err) &&
           check_patterns("source.cascadesExcept", &job->source.cascades_except, err) &&
           check_patterns("repairExcept", &job->repair.except, err) && check_from(job, err);
}

/* What the job would need for a setting to apply to it, or NULL if it does. */
static const char *lacking_for(const struct job *job, enum audience audience)
{
    static const char *const sinks[] = {
        [FOR_EVENTS] = "a sink other than a database",
        [FOR_FILES] = "a file: sink or s3://",
        [FOR_S3] = "an s3:// sink",
        [FOR_KAFKA] = "a kafka:// sink",
        [FOR_DATABASES] = "a mysql://, postgresql:// or clickhouse:// sink",
        [FOR_TRANSACTIONAL_DATABASES] = "a mysql:// or postgresql:// sink",
        [FOR_CLICKHOUSE] = "a clickhouse:// sink",
        [FOR_CHOSEN_TYPES] = "a postgresql:// or clickhouse:// sink",
        [FOR_POSTGRESQL] = "a postgresql:// sink",
        [FOR_STATE_HOLDERS] = "a Kafka or database sink, or s3://"};
    if (audience == FOR_QUERIES)
        return job_has_queries(job) ? NULL : "a job with source.queries";
    bool is_taken = audience >= COUNT_OF(sinks) || job->sink.type->audiences & 1U << audience;
    return is_taken ? NULL : sinks[audience];
}

static bool format_takes(const struct format_type *format, const char *key)
{
    for (const char *const *own = format->settings; own && *own; own++) {
        const char *rest = text_after(key, *own);
        if (rest && (!*rest || *rest == '.'))
            return true;
    }
    return false;
}

/* Names the formats that take a setting, for a job that has another. */
static bool refuse_for_format(const char *key, struct error *err)
{
    struct buffer names = {0};
    size_t count = 0;
    for (const struct format_type *const *format = format_types; *format; format++)
        if (format_takes(*format, key))
            buffer_printf(&names, "%s%s", count++ ? " and " : "", (*format)->name);
    error_set(err, ERROR_SETUP, "%s is only for the format%s %s. Take it out, or change the sink",
              key, count > 1 ? "s" : "", buffer_text(&names));
    buffer_free(&names);
    return false;
}

static bool check_relevance(const struct job *job, struct error *err)
{
    for (const struct setting *setting = settings; setting->key; setting++) {
        if (!setting_given(job, setting->key))
            continue;
        if (setting->audience == FOR_FORMATS && !format_takes(job->sink.format, setting->key))
            return refuse_for_format(setting->key, err);
        const char *lacking = lacking_for(job, setting->audience);
        if (lacking && setting->audience == FOR_KAFKA && job->sink.format->tolerates_kafka_settings)
            log_warning("%s has no effect without %s", setting->key, lacking);
        else if (lacking)
            return error_set(err, ERROR_SETUP, "%s is only for %s. Take it out, or change the sink",
                             setting->key, lacking);
        if (setting->idle_in & 1U << job->mode)
            log_warning("%s has no effect in mode %s", setting->key, mode_names[job->mode]);
    }
    const char *lacking = lacking_for(job, FOR_POSTGRESQL);
    return job->sink.zero_dates != ZERO_DATES_INFINITY || !lacking ||
           error_set(err, ERROR_SETUP,
                     "sink.zeroDates -infinity is only for %s. Set it to keep or null", lacking);
}

bool job_resolve(struct job *job, struct error *err)
{
    limit_resolve(&job->error_limit.common);
    job->until_caught_up &= job->mode != MODE_SNAPSHOT; /* check_relevance warns of that */
    return job_resolve_state(job, err) && resolve_source(job, err) &&
           transforms_resolve(&job->transforms, err) && url_read_sink(&job->sink, err) &&
           (!job->listen.text || url_read_listen(&job->listen, err)) && check_relevance(job, err) &&
           output_resolve(job, err);
}

bool job_alters_tables(const struct job *job)
{
    int policy = job->sink.on_schema_change;
    return job->sink.type->writes_tables && (policy == SCHEMA_APPLY || policy == SCHEMA_MIRROR);
}
