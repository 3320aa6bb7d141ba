/* type.c: the descriptor of the file: sink, and the checks of its settings. */
#include <sys/stat.h>

#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/config/output.h"
#include "common/config/settings.h"
#include "common/config/source_kind.h"
#include "common/config/url.h"
#include "common/model/records.h"
#include "common/state/lookup.h"
#include "common/state/state.h"
#include "sinks/file/file.h"
#include "sinks/file/names.h"

static bool has_ending(const char *path, const char *ending)
{
    return path && ending && text_equal(strrchr(path, '.'), ending);
}

/* Whether the job has begun such a file in another format, as it did before there was this one. A
 * directory in which no job has run yet is a setup error to state_observe. */
static bool has_begun_otherwise(const struct job *job, const struct format_type *format,
                                bool *has_begun, struct error *err)
{
    struct map records = {0};
    struct state *state = state_observe(job->state, err);
    bool ok =
        state ? state_load_without_definitions(state, &records, err) : err->kind == ERROR_SETUP;
    cJSON *checkpoint = records_parse(&records, RECORD_SINK);
    const char *form = json_get_string(checkpoint, "form");
    *has_begun = has_ending(json_get_string(checkpoint, "identity"), format->extension) &&
                 !(form && text_after(form, format->name));
    cJSON_Delete(checkpoint);
    map_free(&records, free);
    state_close(state);
    return ok;
}

static bool infer_format(struct job *job, struct error *err)
{
    for (int i = 0; !setting_given(job, "sink.format") && format_types[i]; i++) {
        const struct format_type *format = format_types[i];
        bool has_begun = false;
        if (!has_ending(job->sink.target, format->extension))
            continue;
        if (state_exists(job->state) && !has_begun_otherwise(job, format, &has_begun, err))
            return false;
        if (has_begun)
            log_warning("the file's name says %s, and the job goes on as json, as it began. For "
                        "%s, start a new job with another path and state directory",
                        format->name, format->name);
        else
            job->sink.format = format_types[job->sink.format_index = i];
    }
    return true;
}

static void choose_rotation(struct job *job)
{
    bool has_footer = job->sink.format->has_footer;
    if (has_footer)
        setting_set_default(job, "sink.rotate.bytes", "1073741824");
    if (job->mode != MODE_SNAPSHOT && (has_footer || strstr(job->sink.target, DATE_PLACE)))
        setting_set_default(job, "sink.rotate.seconds", has_footer ? "300" : "86400");
}

static void infer_compression(struct job *job)
{
    const char *ending = strrchr(job->sink.target, '.');
    if (!setting_given(job, "sink.compress"))
        job->sink.compression = text_equal(ending, ".gz")    ? COMPRESS_GZIP
                                : text_equal(ending, ".zst") ? COMPRESS_ZSTD
                                                             : COMPRESS_NONE;
}

/* Puts a random id in place of {run} in the path. That file is always written anew, so that the run
 * can be tried again; the write mode then applies to the files of earlier runs. */
static bool resolve_run(struct job *job, struct error *err)
{
    struct sink_settings *sink = &job->sink;
    const char *place = strstr(sink->target, "{run}");
    if (!place)
        return true;
    const char *slash = strrchr(sink->target, '/'), *name = slash ? slash + 1 : sink->target;
    if (job_source_kind(job)->can_resume || name >= place || template_varies(sink->target) ||
        strstr(sink->target, DATE_PLACE) || sink->format->has_footer || sink->rotate.bytes ||
        sink->rotate.seconds)
        return error_set(err, ERROR_SETUP,
                         "{run} is for a job of queries with one file, and follows the start of "
                         "that file's name");
    struct uuid_text id = random_uuid();
    for (char *dash = id.text; (dash = strchr(dash, '-'));)
        *dash = '_';
    char *url =
        string_printf("file:%s%.*s__%s%s", *sink->target == '/' ? "//" : "",
                      (int)(place - sink->target), sink->target, id.text, place + strlen("{run}"));
    sink->run.stem = string_slice(name, (size_t)(place - name));
    sink->run.write_mode = sink->write_mode;
    sink->write_mode = WRITE_TRUNCATE;
    free(sink->url);
    sink->url = url;
    return url_read_sink(sink, err);
}

bool file_validate_settings(struct job *job, struct error *err)
{
    infer_compression(job);
    if (!infer_format(job, err))
        return false;
    choose_rotation(job);
    if (strcasestr(job->sink.target, ".csv") && !setting_given(job, "sink.format"))
        log_warning("the file's name says CSV, and the format is json. For CSV, add --format csv");
    enum write_mode mode = job->sink.write_mode;
    if (mode != WRITE_NEW && mode != WRITE_APPEND && mode != WRITE_TRUNCATE)
        return output_refuse_write_mode(err);
    return resolve_run(job, err);
}

/* A pipe or a device, such as /dev/null, cannot be cut back, so it is written as a stream. */
static struct sink *open_path(const struct sink_request *request, struct error *err)
{
    struct stat info;
    bool is_stream = stat(request->job->sink.target, &info) == 0 && !S_ISREG(info.st_mode) &&
                     !S_ISDIR(info.st_mode);
    return (is_stream ? stdout_sink_type.open : file_sink_open)(request, err);
}

const struct sink_type file_sink_type = {.schemes = {"file://", "file:"},
                                         .audiences = 1 << FOR_EVENTS | 1 << FOR_FILES,
                                         .validate = file_validate_settings,
                                         .open = open_path,
                                         .has_write_modes = true};
