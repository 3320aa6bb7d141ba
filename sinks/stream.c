/* stream.c: standard output, or a pipe or device named as a file. At least once. */
#include "sinks/sinks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "sinks/lines.h"

struct stream_sink {
    struct sink sink;
    struct lines lines;
    const char *name;
};

static bool stream_failed(const struct stream_sink *stream, int cause, struct error *err)
{
    if (cause == EPIPE)
        return error_set(err, ERROR_SINK_CLOSED, "nothing reads %s any more", stream->name);
    return error_set(err, ERROR_FATAL, "cannot write to %s: %s", stream->name, strerror(cause));
}

static bool stream_write(struct sink *sink, const struct batch *batch, struct error *err)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    bool ok = lines_write(&stream->lines, batch) || stream_failed(stream, errno, err);
    sink->bytes_written = stream->lines.length;
    return ok;
}

/* Notices that the reader of a pipe has gone, without having to write to it. */
static bool stream_idle(struct sink *sink, struct error *err)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    struct pollfd output = {.fd = stream->lines.fd};
    return poll(&output, 1, 0) <= 0 || stream_failed(stream, EPIPE, err);
}

static bool stream_flush(struct sink *sink, cJSON *mark, struct error *err)
{
    sink_mark_identity(mark, ((struct stream_sink *)sink)->name);
    return stream_idle(sink, err);
}

/* Standard output may be a file. Pipes and terminals have nothing to sync. */
static bool stream_sync(struct sink *sink, struct error *err)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    return fdatasync(stream->lines.fd) == 0 || errno == EINVAL || errno == EROFS ||
           stream_failed(stream, errno, err);
}

static void stream_close(struct sink *sink)
{
    lines_close(&((struct stream_sink *)sink)->lines);
    free(sink);
}

struct sink *stream_sink_open(const struct sink_request *request, struct error *err)
{
    static const struct sink_ops ops = {.write = stream_write,
                                        .flush = stream_flush,
                                        .sync = stream_sync,
                                        .idle = stream_idle,
                                        .close = stream_close};
    const char *path = request->job->sink.target, *name = path ? path : "standard output";
    if (!sink_check_identity(request, name, err))
        return NULL;
    int fd = path ? open(path, O_WRONLY | O_CLOEXEC) : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (fd < 0) {
        error_set(err, ERROR_SETUP, "cannot open %s: %s", name, strerror(errno));
        return NULL;
    }
    struct stream_sink *stream = memory_zeroed(1, sizeof *stream);
    *stream = (struct stream_sink){
        .sink.ops = &ops, .lines = {.fd = fd, .encoder = encoder_new(request->job)}, .name = name};
    int pipe_bytes = fcntl(fd, F_GETPIPE_SZ);
    stream->lines.pipe_bytes = pipe_bytes > 0 ? (size_t)pipe_bytes : 0;
    return &stream->sink;
}
