#include "sinks/s3/stager.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/state/state.h"

#define MOST_UNFINISHED_BYTES (UINT64_C(2) << 30)

static bool failed(const struct stager *stager, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "cannot stage objects in %s: %s. Check that the disk has room, or choose "
                     "another with --state",
                     stager->directory, strerror(errno));
}

static bool take_part(void *context, const char *name, const char *dated_name, const char *path,
                      struct error *err)
{
    struct stager *stager = context;
    char *moved = string_printf("%s%" PRIu64, stager->directory, ++stager->part_count);
    struct stat info;
    if (rename(path, moved) == 0 && stat(moved, &info) == 0)
        return publisher_add(stager->publisher, name, dated_name, moved, (uint64_t)info.st_size,
                             err);
    failed(stager, err);
    free(moved);
    return false;
}

static bool discard_parts(void *context, const char *name)
{
    return publisher_empty(((struct stager *)context)->publisher, name);
}

bool stager_open(struct stager *stager, struct sink_request request, const char *template,
                 struct error *err)
{
    free(stager->directory);
    stager->directory = string_printf("%s/" STAGING_DIRECTORY "/", request.job->state);
    stager->store =
        (struct part_store){stager, stager->directory, template, take_part, discard_parts};
    stager->job = *request.job;
    stager->job.sink.rotate.seconds = 0; /* each checkpoint finishes every part */
    request.job = &stager->job;
    return (stager->files = file_sink_open_for(&stager->store, &request, err)) != NULL;
}

bool stager_make(struct stager *stager, struct error *err)
{
    if (!stager->is_made)
        stager->is_made = state_remove_staging(stager->job.state, err) &&
                          (mkdir(stager->directory, 0700) == 0 || failed(stager, err));
    return stager->is_made;
}

void stager_close(struct stager *stager)
{
    if (stager->files)
        stager->files->ops->close(stager->files);
    if (stager->is_made)
        state_remove_staging(stager->job.state, &(struct error){0});
    free(stager->directory);
}

bool stager_finish_parts(struct stager *stager, struct error *err)
{
    stager->unfinished_bytes = 0;
    return file_sink_finish_parts(stager->files, err);
}

/* Without a limit, each of many tables could have a part that is nearly full. */
bool stager_write(struct stager *stager, const struct batch *batch, struct write_result *result,
                  struct error *err)
{
    bool ok = stager->files->ops->write(stager->files, batch, result, err);
    stager->unfinished_bytes += result->bytes;
    return ok && (stager->unfinished_bytes < MOST_UNFINISHED_BYTES ||
                  stager->unfinished_bytes < 2 * (uint64_t)stager->job.sink.rotate.bytes ||
                  stager_finish_parts(stager, err));
}

bool stager_flush(struct stager *stager, struct flush *flush, struct error *err)
{
    return stager_finish_parts(stager, err) && stager->files->ops->flush(stager->files, flush, err);
}
