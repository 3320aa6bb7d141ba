#include "cdc/job/output.h"

#include "cdc/base/log.h"
#include "cdc/base/text.h"
#include "cdc/job/login.h"
#include "cdc/job/settings.h"

static bool resolve_write_mode(struct job *job, struct error *err)
{
    struct sink_settings *sink = &job->sink;
    bool to_database = job_writes_database(job);
    if (!setting_given(job, "sink.writeMode")) {
        sink->write_mode = to_database ? WRITE_UPSERT : WRITE_NEW;
        return true;
    }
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

static bool resolve_csv(struct job *job, struct error *err)
{
    struct csv_settings *csv = &job->sink.csv;
    if (job->sink.kind == SINK_KAFKA || job->sink.schema_changes)
        return error_set(err, ERROR_SETUP,
                         "the format csv is for the rows of files and standard output, so neither "
                         "for Kafka nor for sink.schemaChanges. Use json");
    if (text_equal(csv->delimiter, "\\t"))
        string_replace(&csv->delimiter, "\t");
    if (csv->delimiter[utf8_char_length(csv->delimiter)] || strpbrk(csv->delimiter, "\"\r\n"))
        return error_set(err, ERROR_SETUP,
                         "sink.delimiter must be one character, and no quote or line end");
    if (csv->null_format &&
        (strpbrk(csv->null_format, "\"\r\n") || strstr(csv->null_format, csv->delimiter)))
        return error_set(
            err, ERROR_SETUP,
            "sink.nullFormat is written bare, so it cannot hold the delimiter, a quote "
            "or a line end");
    if (!csv->op_column && job->mode != MODE_SNAPSHOT)
        csv->op_column = string_copy("_op");
    return true;
}

static void infer_compression(struct job *job)
{
    const char *ending = strrchr(job->sink.target, '.');
    if (!setting_given(job, "sink.compress"))
        job->sink.compression = text_equal(ending, ".gz")    ? COMPRESS_GZIP
                                : text_equal(ending, ".zst") ? COMPRESS_ZSTD
                                                             : COMPRESS_NONE;
}

static bool check_topics(const struct job *job, struct error *err)
{
    for (size_t i = 0; i < job->routes.count; i++)
        if (job->routes.items[i].topic && job->sink.kind != SINK_KAFKA)
            return error_set(err, ERROR_SETUP,
                             "routes[%zu].topic is only for a kafka:// sink. Use `to` in its place",
                             i);
    return true;
}

bool output_resolve(struct job *job, struct error *err)
{
    if (job->sink.kind == SINK_FILE)
        infer_compression(job);
    if (job->sink.kind == SINK_FILE && strcasestr(job->sink.target, ".csv") &&
        !setting_given(job, "sink.format"))
        log_warning("the file's name says CSV, and the format is json. For CSV, add --format csv");
    if (job->sink.publish == PUBLISH_ATOMIC && job->mode != MODE_SNAPSHOT)
        return error_set(err, ERROR_SETUP,
                         "sink.publish atomic is for a job that ends with its copy: add --mode "
                         "snapshot, or leave it out");
    return resolve_write_mode(job, err) && check_topics(job, err) &&
           (job->sink.format != FORMAT_CSV || resolve_csv(job, err)) &&
           (!job_writes_database(job) || login_resolve(job, &job->sink.endpoint, err));
}
