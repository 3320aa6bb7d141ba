/* file.c: a file of events, exactly once.
 *
 * Each checkpoint records the file's length, and reopening cuts it back to that. It also records
 * a checksum of the bytes before that length, so that no other file is ever cut. */
#include "sinks/sinks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cdc/base/file.h"
#include "cdc/base/log.h"
#include "sinks/lines.h"

struct file_sink {
    struct sink sink;
    struct lines lines;
    char *path; /* absolute */
    uint64_t writeback_from;
};

static bool file_failed(const struct file_sink *file, enum error_kind kind, struct error *err)
{
    return error_set(err, kind,
                     "cannot write to %s: %s. Check that its directory exists and can be written, "
                     "and that the disk has room; then run the job again",
                     file->path, strerror(errno));
}

static bool checksum_before(int fd, uint64_t length, uint32_t *checksum)
{
    char bytes[1024];
    size_t count = length < sizeof bytes ? length : sizeof bytes;
    if (!file_read_at(fd, bytes, count, length - count))
        return false;
    *checksum = libdeflate_crc32(0, bytes, count);
    return true;
}

static bool file_sync(struct sink *sink, struct error *err)
{
    struct file_sink *file = (struct file_sink *)sink;
    return fdatasync(file->lines.fd) == 0 || file_failed(file, ERROR_FATAL, err);
}

static bool file_write(struct sink *sink, const struct batch *batch, struct error *err)
{
    enum { WRITEBACK_BYTES = 8 << 20 };
    struct file_sink *file = (struct file_sink *)sink;
    if (!lines_write(&file->lines, batch))
        return file_failed(file, ERROR_FATAL, err);
    sink->bytes_written = file->lines.length;
    /* Starts the disk early, so that a checkpoint has little left to wait for. */
    if (file->lines.length - file->writeback_from >= WRITEBACK_BYTES) {
        sync_file_range(file->lines.fd, (off_t)file->writeback_from, 0, SYNC_FILE_RANGE_WRITE);
        file->writeback_from = file->lines.length;
    }
    return true;
}

static bool file_flush(struct sink *sink, cJSON *mark, struct error *err)
{
    struct file_sink *file = (struct file_sink *)sink;
    struct stat ours, named;
    uint32_t checksum;
    if (fstat(file->lines.fd, &ours) != 0)
        return file_failed(file, ERROR_FATAL, err);
    if (stat(file->path, &named) != 0 || named.st_ino != ours.st_ino ||
        (uint64_t)ours.st_size != file->lines.length ||
        !checksum_before(file->lines.fd, file->lines.length, &checksum))
        return error_set(
            err, ERROR_FATAL,
            "something else has moved, removed or changed %s. Put it back as it was "
            "and run the job again, or start again with a new file and state directory",
            file->path);
    sink_mark_identity(mark, file->path);
    json_put_u64(mark, "length", file->lines.length);
    json_put_u64(mark, "checksum", checksum);
    return true;
}

static void file_close(struct sink *sink)
{
    struct file_sink *file = (struct file_sink *)sink;
    lines_close(&file->lines);
    free(file->path);
    free(file);
}

/* The file itself need not exist. */
static char *absolute_path(const char *path)
{
    char *for_directory = string_copy(path), *for_name = string_copy(path);
    char *directory = realpath(dirname(for_directory), NULL);
    struct buffer absolute = {0};
    if (directory)
        buffer_printf(&absolute, "%s/%s", directory[1] ? directory : "", basename(for_name));
    else
        buffer_add_text(&absolute, path);
    free(directory);
    free(for_directory);
    free(for_name);
    return buffer_take(&absolute);
}

static bool open_exclusively(struct file_sink *file, uint64_t *size, struct error *err)
{
    struct stat info;
    file->lines.fd = open(file->path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file->lines.fd < 0 || fstat(file->lines.fd, &info) != 0 || !file_sync_parent(file->path))
        return file_failed(file, ERROR_SETUP, err);
    *size = (uint64_t)info.st_size;
    return flock(file->lines.fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           error_set(err, ERROR_SETUP, "another job is writing %s. Give each its own file",
                     file->path);
}

static bool matches_mark(const struct file_sink *file, const cJSON *mark)
{
    uint32_t checksum;
    return mark && checksum_before(file->lines.fd, json_get_u64(mark, "length"), &checksum) &&
           checksum == json_get_u64(mark, "checksum");
}

/* Whether what follows the checkpoint could be events, or what a crash leaves of them. */
static bool surplus_is_ours(const struct file_sink *file, const cJSON *mark, uint64_t size)
{
    char start[1024];
    uint64_t marked = json_get_u64(mark, "length");
    size_t count = size - marked < sizeof start ? size - marked : sizeof start;
    /* No checksum tells one file's empty start from another's. */
    if (!count || (marked && !json_get_bool(mark, MARK_CLOSED)))
        return true;
    return file_read_at(file->lines.fd, start, count, marked) &&
           (*start == '{' || *start == '\0' || !memchr(start, '\n', count));
}

/* Decides how much of the file stays. */
static bool choose_length(struct file_sink *file, const struct sink_request *request, uint64_t size,
                          struct error *err)
{
    enum write_mode write_mode = request->job->sink.write_mode;
    bool is_ours = matches_mark(file, request->mark);
    uint64_t marked = json_get_u64(request->mark, "length");
    if (is_ours && write_mode == WRITE_APPEND && json_get_bool(request->mark, MARK_CLOSED))
        marked = size; /* others have appended since */
    else
        is_ours = is_ours && surplus_is_ours(file, request->mark, size);
    if (request->mark && !request->afresh && !is_ours)
        return error_set(err, ERROR_SETUP,
                         "%s is not the file that this job left, which had %" PRIu64 " bytes at "
                         "its last checkpoint. Put that file back, or start again with a new state "
                         "directory",
                         file->path, marked);
    if (is_ours && !request->afresh)
        file->lines.length = marked;
    else if (write_mode == WRITE_APPEND)
        file->lines.length = is_ours ? marked : size;
    else if (size && !is_ours && write_mode != WRITE_TRUNCATE)
        return error_set(err, ERROR_SETUP,
                         "%s already has content. Name another file, or set sink.writeMode to "
                         "append or truncate",
                         file->path);
    if (size > file->lines.length && is_ours && !request->afresh)
        log_info("cutting %s back by %" PRIu64 " bytes, to its last checkpoint", file->path,
                 size - marked);
    return true;
}

/* Someone else's last line may lack its end, and our first event must not join it. */
static bool end_last_line(struct lines *lines)
{
    char last = '\n';
    if (lines->length && !file_read_at(lines->fd, &last, 1, lines->length - 1))
        return false;
    lines->length += last != '\n';
    return last == '\n' || file_write_all(lines->fd, "\n", 1);
}

struct sink *file_sink_open(const struct sink_request *request, struct error *err)
{
    static const struct sink_ops ops = {
        .write = file_write, .flush = file_flush, .sync = file_sync, .close = file_close};
    struct file_sink *file = memory_zeroed(1, sizeof *file);
    *file = (struct file_sink){.sink = {.ops = &ops, .exactly_once = true},
                               .lines = {.fd = -1, .encoder = encoder_new(request->job)},
                               .path = absolute_path(request->job->sink.target)};
    uint64_t size = 0;
    bool ok = sink_check_identity(request, file->path, err) && open_exclusively(file, &size, err) &&
              choose_length(file, request, size, err);
    if (ok &&
        (ftruncate(file->lines.fd, (off_t)file->lines.length) || !end_last_line(&file->lines)))
        ok = file_failed(file, ERROR_FATAL, err);
    file->sink.bytes_written = file->writeback_from = file->lines.length;
    if (ok)
        return &file->sink;
    file_close(&file->sink);
    return NULL;
}
