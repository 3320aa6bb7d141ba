#include "cdc/job/job.h"

#include <errno.h>
#include <unistd.h>

#include "cdc/base/file.h"
#include "cdc/base/log.h"
#include "cdc/base/text.h"
#include "cdc/job/settings.h"
#include "cdc/job/url.h"
#include "cdc/model/landmark.h"
#include "cdc/model/selection.h"

void job_init(struct job *job)
{
    *job = (struct job){0};
    settings_set_defaults(job);
}

void job_free(struct job *job)
{
    settings_free(job);
    free(job->source.endpoint.host);
    free(job->source.endpoint.user);
    free(job->source.endpoint.password);
}

bool job_has_end(const struct job *job)
{
    return job->mode == MODE_SNAPSHOT || job->until_caught_up;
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

static bool read_password_file(const char *path, char **password, struct error *err)
{
    enum { LIMIT_BYTES = 4096 };
    struct buffer content = {0};
    bool ok = file_load(path, LIMIT_BYTES, &content) ||
              error_set(err, ERROR_SETUP, "source.passwordFile: cannot read %s: %s", path,
                        strerror(errno));
    char *text = buffer_text(&content);
    text[strcspn(text, "\r\n")] = '\0';
    const char *after_mark = text_after(text, UTF8_BOM);
    string_replace(password, after_mark ? after_mark : text);
    buffer_free(&content);
    return ok;
}

static bool choose_password(struct job *job, struct error *err)
{
    static const char *const keys[] = {"source.url", "source.password", "source.passwordFile"};
    char **password = &job->source.endpoint.password;
    const char *latest = NULL;
    for (size_t i = *password ? 0 : 1; i < COUNT_OF(keys); i++) {
        if (!setting_given(job, keys[i]))
            continue;
        const char *other = latest;
        if (!latest || setting_given(job, keys[i]) > setting_given(job, latest))
            latest = keys[i];
        if (other)
            log_warning("both %s and %s give a password; using that of %s", other, keys[i], latest);
    }
    if (latest == keys[2])
        return read_password_file(job->source.password_file, password, err);
    if (latest != keys[0])
        string_replace(password, latest ? job->source.password : getenv("MYSQL_PWD"));
    return true;
}

static bool check_tls(struct job *job, struct error *err)
{
    struct endpoint *endpoint = &job->source.endpoint;
    const char *files[] = {endpoint->tls.ca, endpoint->tls.cert, endpoint->tls.key};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (files[i] && endpoint->tls.mode == TLS_DISABLED)
            return error_set(err, ERROR_SETUP,
                             "source.tls names a file, but its mode is disabled. Change the mode, "
                             "or take the file out");
        if (files[i] && access(files[i], R_OK) != 0)
            return error_set(err, ERROR_SETUP, "source.tls: cannot read %s: %s", files[i],
                             strerror(errno));
    }
    if (endpoint->tls.ca && !setting_given(job, "source.tls.mode"))
        endpoint->tls.mode = TLS_VERIFY_CA;
    if (endpoint->tls.ca && endpoint->tls.mode < TLS_VERIFY_CA)
        return error_set(err, ERROR_SETUP,
                         "source.tls.ca is only used to verify the server. Set source.tls.mode to "
                         "verify-ca or verify-identity, or take it out");
    if (!endpoint->tls.ca && endpoint->tls.mode >= TLS_VERIFY_CA)
        return error_set(err, ERROR_SETUP,
                         "source.tls.mode asks to verify the server, which needs source.tls.ca: "
                         "the file of the authority that signed its certificate");
    return !endpoint->tls.cert == !endpoint->tls.key ||
           error_set(err, ERROR_SETUP, "source.tls.cert and source.tls.key go together: give both");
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
           choose_password(job, err) && check_tls(job, err) &&
           check_go_past(&job->source.go_past, err) &&
           check_patterns("source.tables", &job->source.tables, err) &&
           check_patterns("source.exclude", &job->source.exclude, err) && check_from(job, err);
}

static bool check_relevance(const struct job *job, struct error *err)
{
    for (const struct setting *setting = settings; setting->key; setting++) {
        if (!setting_given(job, setting->key))
            continue;
        if (setting->sink && !text_after(job->sink.url, setting->sink))
            return error_set(err, ERROR_SETUP,
                             "%s is only for a %s sink. Take it out, or change sink.url",
                             setting->key, setting->sink);
        if (setting->idle_in & 1U << job->mode)
            log_warning("%s has no effect in mode %s", setting->key, mode_names[job->mode]);
    }
    return true;
}

bool job_resolve(struct job *job, struct error *err)
{
    return job_resolve_state(job, err) && resolve_source(job, err) &&
           url_read_sink(&job->sink, err) && check_relevance(job, err);
}
