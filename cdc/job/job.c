#include "cdc/job/job.h"

#include "cdc/base/log.h"
#include "cdc/base/text.h"
#include "cdc/job/login.h"
#include "cdc/job/output.h"
#include "cdc/job/settings.h"
#include "cdc/job/url.h"
#include "cdc/model/landmark.h"
#include "cdc/model/selection.h"

void job_init(struct job *job)
{
    *job = (struct job){.source.endpoint.section = "source",
                        .sink.endpoint.section = "sink",
                        .error_limit.common = {.record = NO_LIMIT, .share = NO_LIMIT}};
    settings_set_defaults(job);
}

void job_free(struct job *job)
{
    settings_free(job);
    login_free(&job->source.endpoint);
    login_free(&job->sink.endpoint);
}

bool job_has_end(const struct job *job)
{
    return job->mode == MODE_SNAPSHOT || job->until_caught_up;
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
        if (!pattern_is_valid(patterns->items[i]))
            return error_set(
                err, ERROR_SETUP,
                "%s: '%s' is not of the form db.table; write db.* for a whole database", key,
                patterns->items[i]);
    return true;
}

static bool check_from(const struct job *job, struct error *err)
{
    const char *from = job->source.from;
    if (!from)
        return true;
    if (job->mode != MODE_TAIL)
        return error_set(err, ERROR_SETUP,
                         "--from (source.from) is for a job with no snapshot: add --mode tail, or "
                         "leave it out");
    return landmark_parse(&(struct landmark){0}, from) ||
           error_set(err, ERROR_SETUP, "--from (source.from): '%s' is not " LANDMARK_FORMS, from);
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

static bool resolve_source(struct job *job, struct error *err)
{
    if (!job->source.url)
        return error_set(err, ERROR_SETUP,
                         "no source is given: add --source mysql://user@host, or source.url");
    if (!job->source.tables.count)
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
    case FOR_POSTGRESQL:
        return kind == SINK_POSTGRESQL ? NULL : "a postgresql:// sink";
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
        if (lacking)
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
           check_relevance(job, err) && output_resolve(job, err);
}
