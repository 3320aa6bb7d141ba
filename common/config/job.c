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
                        .sink.endpoint.section = "sink",
                        .error_limit.common = {.record = NO_LIMIT, .share = NO_LIMIT}};
    settings_set_defaults(job);
}

void job_free(struct job *job)
{
    free(job->sink.run.stem);
    debezium_free(&job->sink.debezium);
    settings_free(job);
    login_free(&job->source.endpoint);
    login_free(&job->sink.endpoint);
}

bool job_has_end(const struct job *job)
{
    return job->mode == MODE_SNAPSHOT || job->until_caught_up;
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

bool job_writes_database(const struct job *job)
{
    return job->sink.kind == SINK_MYSQL || job->sink.kind == SINK_POSTGRESQL;
}

bool job_delivers_schema_changes(const struct job *job)
{
    return job->sink.schema_changes || job_writes_database(job);
}

bool job_keeps_shapes(const struct job *job)
{
    return !job->routes.count && !job->transforms.count && !job->sink.home;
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

bool job_only_appends(const struct job *job)
{
    return job->sink.format == FORMAT_CSV && !job->sink.csv.op_column;
}

char *job_describe_form(const struct job *job)
{
    const struct sink_settings *sink = &job->sink;
    const struct csv_settings *csv = &sink->csv;
    struct buffer form = {0};
    if (sink->format == FORMAT_CSV)
        buffer_printf(&form, "csv in %s, delimiter '%s', nullFormat '%s', opColumn '%s'%s%s; ",
                      csv->encoding, csv->delimiter, csv->null_format ? csv->null_format : "",
                      csv->op_column ? csv->op_column : "", csv->header ? ", header" : "",
                      csv->escapes_formulas ? ", escapeFormulas" : "");
    if (sink->format == FORMAT_CSV && (csv->dialect || setting_given(job, "sink.lineEnd")))
        buffer_printf(&form, "dialect %d, lineEnd '%s'; ", csv->dialect, csv->line_end);
    if (sink->format > FORMAT_CSV)
        buffer_printf(&form, "%s; ", format_names[sink->format]);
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
        return error_wrap(err, "--from (source.from)");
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

static bool check_queries(const struct job *job, struct error *err)
{
    static const char *const for_tables[] = {
        "source.tables",      "source.exclude", "guards",           "tasks",
        "errorLimit.action",  "sink.publish",   "sink.stateSchema", "sink.onSchemaChange",
        "sink.schemaChanges", "sink.delivery"};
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
           check_patterns("source.tables", &job->source.tables, err) &&
           check_patterns("source.exclude", &job->source.exclude, err) && check_from(job, err);
}

/* What the job would need for a setting to apply to it, or NULL if it does. */
static const char *lacking_for(const struct job *job, enum audience audience)
{
    enum sink_kind kind = job->sink.kind;
    switch (audience) {
    case FOR_EVENTS:
        return job_writes_database(job) ? "a sink other than a database" : NULL;
    case FOR_FILES:
        return kind == SINK_FILE ? NULL : "a file: sink";
    case FOR_CSV:
        return job->sink.format == FORMAT_CSV ? NULL : "the format csv";
    case FOR_KAFKA:
        return kind == SINK_KAFKA ? NULL : "a kafka:// sink";
    case FOR_DATABASES:
        return job_writes_database(job) ? NULL : "a mysql:// or postgresql:// sink";
    case FOR_KAFKA_AND_DATABASES:
        return kind == SINK_KAFKA || job_writes_database(job) ? NULL : "a Kafka or database sink";
    case FOR_POSTGRESQL:
        return kind == SINK_POSTGRESQL ? NULL : "a postgresql:// sink";
    case FOR_DEBEZIUM:
        return job->sink.format == FORMAT_DEBEZIUM ? NULL : "the format debezium";
    case FOR_DIALECTS:
        return job->sink.format >= FORMAT_CANAL ? NULL : "the formats canal and maxwell";
    case FOR_QUERIES:
        return job_has_queries(job) ? NULL : "a job with source.queries";
    case FOR_MAXWELL:
        return job->sink.format == FORMAT_MAXWELL ? NULL : "the format maxwell";
    default:
        return NULL;
    }
}

static bool check_relevance(const struct job *job, struct error *err)
{
    for (const struct setting *setting = settings; setting->key; setting++) {
        if (!setting_given(job, setting->key))
            continue;
        const char *lacking = lacking_for(job, setting->audience);
        /* So that a connector can be tried out on a file. */
        if (lacking && setting->audience == FOR_KAFKA && job->sink.format == FORMAT_DEBEZIUM)
            log_warning("%s has no effect without %s", setting->key, lacking);
        else if (lacking)
            return error_set(err, ERROR_SETUP, "%s is only for %s. Take it out, or change the sink",
                             setting->key, lacking);
        if (setting->idle_in & 1U << job->mode)
            log_warning("%s has no effect in mode %s", setting->key, mode_names[job->mode]);
    }
    return true;
}

bool job_resolve(struct job *job, struct error *err)
{
    limit_resolve(&job->error_limit.common);
    return job_resolve_state(job, err) && resolve_source(job, err) &&
           transforms_resolve(&job->transforms, err) && url_read_sink(&job->sink, err) &&
           (!job->listen.text || url_read_listen(&job->listen, err)) && check_relevance(job, err) &&
           output_resolve(job, err);
}
