/* stream.c: the sink for standard output, and for a pipe or a device that is named as a file.
 *
 * Nothing that is written can be taken back, so delivery is at least once. This is the smallest
 * sink, and shows how one encodes events. docs/architecture.md has the steps for a new one. */
#include "sinks/sinks.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/config/settings.h"
#include "common/config/url.h"
#include "sinks/format/encoder.h"
#include "sinks/format/parquet/stream.h"

enum { WRITE_BYTES = 256 << 10 };

struct stream_sink {
    struct sink sink;
    const char *name;
    int fd;
    size_t pipe_bytes; /* what the pipe can hold; 0 if it is no pipe, or gets no lines */
    const struct format_type *format;
    struct encoder *encoder;
    struct file_layout layout;
    struct buffer text;
    struct parquet_stream parquet; /* for a format that has a footer */
};

static bool stream_failed(const struct stream_sink *stream, int cause, struct error *err)
{
    if (cause == EPIPE)
        return error_set(err, ERROR_SINK_CLOSED, "nothing reads %s any more", stream->name);
    return error_set(err, ERROR_FATAL, "cannot write to %s: %s", stream->name, strerror(cause));
}

/* Returns how much the pipe will take without blocking. It is a low estimate, because the pipe's
 * pages can be half empty, and the first one partly read. */
static size_t room_in_pipe(const struct stream_sink *stream)
{
    int unread = INT_MAX;
    ioctl(stream->fd, FIONREAD, &unread);
    size_t taken = unread ? 2 * ((size_t)unread + PIPE_BUF) : 0;
    return taken + PIPE_BUF < stream->pipe_bytes ? stream->pipe_bytes - taken : PIPE_BUF;
}

/* Never blocks with half a line in the pipe. A kill would leave that half to be joined to the next
 * run's first line. */
static bool write_whole_lines(const struct stream_sink *stream)
{
    const char *next = stream->text.data, *end = next + stream->text.length;
    while (next < end) {
        size_t room = room_in_pipe(stream), left = (size_t)(end - next);
        const char *last = memrchr(next, '\n', room < left ? room : left);
        last = last ? last : memchr(next, '\n', left);
        size_t length = last ? (size_t)(last - next) + 1 : left;
        if (!file_write_all(stream->fd, next, length))
            return false;
        next += length;
    }
    return true;
}

static bool drain(struct stream_sink *stream, struct write_result *result, struct error *err)
{
    if (!(stream->pipe_bytes ? write_whole_lines(stream)
                             : file_write_all(stream->fd, stream->text.data, stream->text.length)))
        return stream_failed(stream, errno, err);
    result->bytes += stream->text.length;
    buffer_clear(&stream->text);
    return true;
}

/* New columns get a new header. */
static bool lay_out(struct stream_sink *stream, struct table *table, struct error *err)
{
    struct encoder *encoder = stream->encoder;
    if (stream->layout.heading && !file_layout_differs(encoder, &stream->layout, table))
        return true;
    if (stream->layout.heading && stream->format->has_footer)
        return error_set(
            err, ERROR_FATAL,
            "the columns of %s have changed, and a Parquet file has one schema. Discard "
            "the output, and run: tailrace reset --yes",
            table->id);
    stream->sink.is_loading = stream->format->has_footer;
    return file_layout_begin(encoder, &stream->layout, table, &stream->text, err) &&
           (!stream->format->has_footer || (drain(stream, &(struct write_result){0}, err) &&
                                            parquet_stream_begin(&stream->parquet, table, err)));
}

static bool refuse_addition(const struct stream_sink *stream, enum error_kind kind,
                            struct error *err)
{
    return error_set(err, kind,
                     "a Parquet file on %s cannot be resumed or added to. Discard the output, and "
                     "run: tailrace reset --yes",
                     stream->name);
}

static bool emit(struct stream_sink *stream, const struct change *change,
                 struct write_result *result, struct error *err)
{
    struct row_group *rows = stream->parquet.rows;
    struct record_writer records = {
        .value = &stream->text, .layout = &stream->layout, .rows = rows};
    uint64_t before = rows ? rows->bytes : 0;
    if (rows && !stream->sink.is_loading)
        return refuse_addition(stream, ERROR_FATAL, err);
    if (!encoder_emit(stream->encoder, change, &records, err)) {
        result->refused = change;
        drain(stream, result, err);
        return false;
    }
    if (!rows)
        return stream->text.length < WRITE_BYTES || drain(stream, result, err);
    result->bytes += rows->bytes - before;
    return !row_group_is_full(rows) || parquet_stream_drain(&stream->parquet, stream->fd) ||
           stream_failed(stream, errno, err);
}

static bool stream_write(struct sink *sink, const struct batch *batch, struct write_result *result,
                         struct error *err)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    encoder_start_batch(stream->encoder, clock_wall_ms());
    for (size_t i = 0; i < batch->count; i++) {
        const struct change *change = &batch->changes[i];
        if (stream->format->is_tabular && (!i || change->table != change[-1].table) &&
            (!file_layout_check_table(stream->encoder, stream->layout.table, change->table, err) ||
             (change->op != OP_TRUNCATE && !lay_out(stream, change->table, err))))
            return false;
        if (!emit(stream, change, result, err))
            return false;
    }
    return !stream->text.length || drain(stream, result, err);
}

static void stream_validate(struct sink *sink, const struct table_plan *table_plan,
                            struct source *source, bool is_thorough, struct findings *findings)
{
    (void)source, (void)is_thorough;
    struct stream_sink *stream = (struct stream_sink *)sink;
    struct error err;
    bool ok = true;
    for (size_t i = 1; ok && stream->format->is_tabular && i < table_plan->count; i++)
        ok = file_layout_check_table(stream->encoder, table_plan->items[0].table->id,
                                     table_plan->items[i].table, &err);
    findings_judge(findings, "sink", ok, &err, "events go to a stream, at least once");
}

/* A Parquet file has its schema even without a row, and gets its footer only if the load succeeds.
 */
static bool stream_prepare(struct sink *sink, const struct table_plan *table_plan,
                           struct error *err)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    struct table *table = table_plan->count ? table_plan->items[0].table : NULL;
    if (!stream->format->has_footer || stream->layout.heading || !table || !table->column_count)
        return true;
    return lay_out(stream, table, err);
}

static bool stream_end_load(struct sink *sink, struct error *err)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    sink->is_loading = false;
    return parquet_stream_end(&stream->parquet, stream->fd) || stream_failed(stream, errno, err);
}

/* Notices that the reader of a pipe has gone, without having to write to it. */
static bool check_reader(const struct stream_sink *stream, struct error *err)
{
    struct pollfd output = {.fd = stream->fd};
    return poll(&output, 1, 0) <= 0 || stream_failed(stream, EPIPE, err);
}

static bool stream_idle(struct sink *sink, enum commit_hint *commit_hint, struct error *err)
{
    (void)commit_hint;
    return check_reader((struct stream_sink *)sink, err);
}

static bool stream_flush(struct sink *sink, struct flush *flush, struct error *err)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    encoder_save(stream->encoder, flush->checkpoint);
    sink_save_identity(flush->checkpoint, stream->name);
    return check_reader(stream, err);
}

/* Standard output may be a file. Pipes and terminals have nothing to sync. */
static bool stream_sync(struct sink *sink, struct error *err)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    return fdatasync(stream->fd) == 0 || errno == EINVAL || errno == EROFS ||
           stream_failed(stream, errno, err);
}

static void stream_close(struct sink *sink)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    if (stream->fd >= 0)
        close(stream->fd);
    encoder_free(stream->encoder);
    file_layout_free(&stream->layout);
    parquet_stream_free(&stream->parquet);
    buffer_free(&stream->text);
    free(stream);
}

static bool open_stream(struct stream_sink *stream, const struct sink_request *request,
                        struct error *err)
{
    const struct sink_settings *sink = &request->job->sink;
    if (sink->compression || setting_given(request->job, "sink.rotate.bytes") ||
        setting_given(request->job, "sink.rotate.seconds"))
        return error_set(err, ERROR_SETUP,
                         "%s is no plain file, so it cannot be compressed or rotated. Take "
                         "sink.compress and sink.rotate out",
                         stream->name);
    if (sink->format->has_footer && !job_only_appends(request->job))
        return error_set(err, ERROR_SETUP,
                         "%s takes one Parquet file, which has no end while a job follows the "
                         "binlog. Add --mode snapshot, or write to file:DIR/{table}/part.parquet",
                         stream->name);
    if (sink->format->has_footer && request->checkpoint && !request->afresh)
        return refuse_addition(stream, ERROR_SETUP, err);
    if (request->is_trial) /* opening a pipe would wait for its reader */
        return !sink->target || access(sink->target, W_OK) == 0 ||
               stream_failed(stream, errno, err);
    stream->fd = sink->target ? open(sink->target, O_WRONLY | O_CLOEXEC)
                              : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (stream->fd < 0)
        return error_set(err, ERROR_SETUP, "cannot open %s: %s", stream->name, strerror(errno));
    int pipe_bytes = fcntl(stream->fd, F_GETPIPE_SZ);
    stream->pipe_bytes =
        pipe_bytes > 0 && stream->format->framing != FRAMING_BINARY ? (size_t)pipe_bytes : 0;
    return true;
}

static struct sink *stream_sink_open(const struct sink_request *request, struct error *err)
{
    static const struct sink_ops ops = {.validate = stream_validate,
                                        .prepare = stream_prepare,
                                        .write = stream_write,
                                        .flush = stream_flush,
                                        .sync = stream_sync,
                                        .idle = stream_idle,
                                        .end_load = stream_end_load,
                                        .close = stream_close};
    const char *path = request->job->sink.target;
    struct stream_sink *stream = memory_zeroed(1, sizeof *stream);
    *stream = (struct stream_sink){.sink.ops = &ops,
                                   .fd = -1,
                                   .format = request->job->sink.format,
                                   .name = path ? path : "standard output"};
    if (sink_check_identity(request, stream->name, err) &&
        (stream->encoder = encoder_open(request->job, &stream->sink, request->checkpoint,
                                        request->cancel, err)) &&
        open_stream(stream, request, err))
        return &stream->sink;
    stream_close(&stream->sink);
    return NULL;
}

static bool read_url(struct sink_settings *sink, const char *rest, struct error *err)
{
    (void)sink;
    return !*rest || url_refuse_sink(err);
}

const struct sink_type stdout_sink_type = {.schemes = {"-"},
                                           .read_url = read_url,
                                           .audiences = 1 << FOR_EVENTS,
                                           .open = stream_sink_open,
                                           .writes_stdout = true};
