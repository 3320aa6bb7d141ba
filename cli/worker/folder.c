#include "cli/worker/folder.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>

#include "cdc/base/file.h"
#include "cdc/base/log.h"
#include "cdc/base/text.h"
#include "cdc/route/router.h"
#include "cli/usage/arguments.h"
#include "sinks/sinks.h"

enum { MOST_FILES = 4000, MOST_FILE_BYTES = 4 << 20 };

static int is_job_file(const struct dirent *entry)
{
    const char *ending = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' &&
           text_index((const char *[]){".json", ".properties", NULL}, ending) >= 0 &&
           !text_equal(entry->d_name, "job.schema.json");
}

/* Not by the locale, which may differ between workers. */
static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static void job_file_free(void *freed)
{
    struct job_file *file = freed;
    job_free(&file->job);
    free(file->path);
    free(file);
}

void job_name_after_file(struct job *job, const char *path)
{
    const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path,
               *dot = strrchr(base, '.');
    if (setting_given(job, "name"))
        return;
    free(job->name);
    job->name = string_slice(base, dot && dot > base ? (size_t)(dot - base) : strlen(base));
}

static bool check_movable(const struct job *job, struct error *err)
{
    if (job->sink.kind != SINK_KAFKA || !sink_holds_state(job))
        return error_set(err, ERROR_SETUP,
                         "a job can move only if its state is in Kafka. Give it a kafka:// sink "
                         "with exactly-once delivery, or use 'tailrace run'");
    if (job_has_end(job) || job->dry_run)
        return error_set(err, ERROR_SETUP,
                         "a worker is for jobs that never end. Run this one with 'tailrace run'");
    return true;
}

/* Kafka takes '.' and '_' for the same. */
static char *fold_name(const char *name)
{
    char *folded = topic_safe_name(name);
    for (char *dot = folded; (dot = strchr(dot, '.'));)
        *dot = '_';
    return folded;
}

static bool claim_name(struct map *names, const struct job_file *file, struct error *err)
{
    char *folded = fold_name(file->job.name);
    const char *rival = map_get(names, folded);
    if (!rival)
        map_put(names, folded, file->path);
    free(folded);
    return !rival ||
           error_set(err, ERROR_SETUP,
                     "its name, %s, would share topics with the job in %s. Give it another",
                     file->job.name, rival);
}

static void take_digests(struct job_file *file)
{
    const struct endpoint *source = &file->job.source.endpoint;
    struct buffer bytes = {0};
    file_load(file->path, MOST_FILE_BYTES, &bytes);
    file->content = hash_bytes(HASH_START, bytes.data, bytes.length);
    bytes.length = 0;
    buffer_printf(&bytes, "%s:%u", source->host, source->port);
    snprintf(file->digest, sizeof file->digest, "%016" PRIx64,
             hash_bytes(settings_hash(&file->job), bytes.data, bytes.length));
    buffer_free(&bytes);
}

/* The job says the same when it starts. */
static void stay_silent(void *context, enum log_level level, const char *text)
{
    (void)context, (void)level, (void)text;
}

static bool load(struct job_file *file, const struct strings *overrides, struct error *err)
{
    log_divert(stay_silent, NULL);
    bool ok = arguments_load_job(file->path, overrides, &file->job, err);
    if (ok)
        job_name_after_file(&file->job, file->path);
    ok = ok && ((job_resolve(&file->job, err) && router_check_syntax(&file->job, err) &&
                 check_movable(&file->job, err)) ||
                error_wrap(err, "%s", file->path));
    log_divert(NULL, NULL);
    return ok;
}

/* Takes the path over. */
static void add_file(struct folder *folder, char *path, const struct strings *overrides,
                     struct map *names)
{
    struct job_file *file = memory_zeroed(1, sizeof *file);
    struct error err;
    file->path = path;
    job_init(&file->job);
    if (load(file, overrides, &err) &&
        (claim_name(names, file, &err) || error_wrap(&err, "%s", path))) {
        take_digests(file);
        map_put(&folder->files, file->job.name, file);
        return;
    }
    map_put(&folder->faults, path, string_copy(err.message));
    job_file_free(file);
}

bool folder_read(struct folder *folder, const char *directory, const struct strings *overrides,
                 struct error *err)
{
    struct dirent **entries;
    struct map names = {0};
    int count = scandir(directory, &entries, is_job_file, by_name);
    if (count < 0)
        return error_set(err, ERROR_SETUP, "cannot read the folder of job files %s: %s", directory,
                         strerror(errno));
    for (int i = 0; i < count; i++) {
        struct buffer path = {0};
        if (count <= MOST_FILES) {
            buffer_printf(&path, "%s%s%s", directory,
                          directory[strlen(directory) - 1] == '/' ? "" : "/", entries[i]->d_name);
            add_file(folder, buffer_take(&path), overrides, &names);
        }
        free(entries[i]);
    }
    free(entries);
    map_free(&names, NULL);
    return count <= MOST_FILES ||
           error_set(
               err, ERROR_SETUP,
               "%s has %d job files, and a group can have %d. Share them among several groups",
               directory, count, MOST_FILES);
}

void folder_free(struct folder *folder)
{
    map_free(&folder->files, job_file_free);
    map_free(&folder->faults, free);
}

const struct sink_settings *folder_usual_sink(const struct folder *folder)
{
    const struct sink_settings *usual = NULL;
    size_t most = 0;
    MAP_EACH(entry, &folder->files) {
        const struct sink_settings *sink = &((const struct job_file *)entry->value)->job.sink;
        size_t count = 0;
        MAP_EACH(other, &folder->files)
            count += text_equal(((const struct job_file *)other->value)->job.sink.url, sink->url);
        if (count > most) {
            usual = sink;
            most = count;
        }
    }
    return usual;
}
