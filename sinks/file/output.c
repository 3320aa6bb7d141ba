#include "sinks/file/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cdc/base/clock.h"
#include "cdc/base/file.h"
#include "cdc/base/log.h"
#include "sinks/file/names.h"

struct output *output_new(struct outputs *all, const char *name, char *path)
{
    struct output *output = memory_zeroed(1, sizeof *output);
    *output = (struct output){
        .all = all, .name = string_copy(name), .path = path, .part = all->rotates, .fd = -1};
    return output;
}

void output_rest(struct output *output)
{
    if (output->fd < 0)
        return;
    close(output->fd);
    output->fd = -1;
}

void output_free(void *freed)
{
    struct output *output = freed;
    output_rest(output);
    sheet_free(&output->sheet);
    sheet_free(&output->former);
    buffer_free(&output->text);
    table_release(output->expected);
    free(output->name);
    free(output->path);
    free(output);
}

/* For the caller to free. */
static char *current_path(const struct output *output)
{
    return path_of_part(output->path, output->part, output->all->rotates);
}

static bool failed(const struct output *output, enum error_kind kind, struct error *err)
{
    char *path = current_path(output);
    file_failed(path, kind, err);
    free(path);
    return false;
}

/* -1 if there is no such file. */
static int64_t size_of_part(const struct output *output, uint64_t part, bool is_hidden)
{
    char *path = path_of_part(output->path, part, is_hidden);
    struct stat info;
    int64_t size = stat(path, &info) == 0 && !S_ISDIR(info.st_mode) ? info.st_size : -1;
    free(path);
    return size;
}

static bool has_part(const struct output *output, uint64_t part)
{
    return size_of_part(output, part, false) >= 0 || size_of_part(output, part, true) >= 0;
}

static void remove_part(const struct output *output, uint64_t part, bool is_hidden)
{
    char *path = path_of_part(output->path, part, is_hidden);
    unlink(path);
    free(path);
}

static bool wake(struct output *output, enum error_kind kind, struct error *err)
{
    if (output->fd >= 0)
        return true;
    char *path = current_path(output);
    bool is_new = access(path, F_OK) != 0;
    output->fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    bool ok =
        (output->fd >= 0 && (!is_new || file_sync_parent(path))) || file_failed(path, kind, err);
    if (ok && flock(output->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        ok = error_set(err, kind, "another job is writing %s. Give each its own file", path);
    free(path);
    return ok;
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

static bool is_plain_json(const struct output *output)
{
    return output->all->settings->format != FORMAT_CSV && !output->all->settings->compression;
}

/* Someone else's last line may lack its end, and our first event must not join it. */
static bool end_last_line(struct output *output)
{
    char last = '\n';
    if (output->length && !output->all->settings->compression &&
        !file_read_at(output->fd, &last, 1, output->length - 1))
        return false;
    bool is_ended = last == '\n' || (!last && !is_plain_json(output)); /* as in UTF-16LE */
    output->length += !is_ended;
    return is_ended || file_write_all(output->fd, "\n", 1);
}

static bool cut(struct output *output, uint64_t length, struct error *err)
{
    output->writeback_from = output->length = length;
    if (!length) {
        output->bytes = output->begun_ms = 0;
        sheet_free(&output->sheet);
    }
    return (ftruncate(output->fd, (off_t)length) == 0 && end_last_line(output)) ||
           failed(output, ERROR_FATAL, err);
}

bool output_check_free(const struct output *output, struct error *err)
{
    struct stat info;
    if (!output->all->rotates && stat(output->path, &info) == 0 && S_ISDIR(info.st_mode))
        return error_set(err, ERROR_SETUP, "%s is a directory. Name a file in it", output->path);
    if (output->all->settings->write_mode != WRITE_NEW)
        return true;
    uint64_t part = output->all->rotates ? path_last_part(output->path) : 0;
    if (part < output->part || size_of_part(output, part, false) <= 0)
        return true;
    char *path = path_of_part(output->path, part, false);
    error_set(
        err, ERROR_SETUP,
        "%s already has content. Name another file, or set sink.writeMode to append or truncate",
        path);
    free(path);
    return false;
}

/* So that none is ever written over. */
static void find_free_part(struct output *output)
{
    while (size_of_part(output, output->part, false) >= 0)
        output->part++;
    remove_part(output, output->part, true);
}

/* Those up to `last`, and the hidden ones that follow on from there. */
static void remove_parts(const struct output *output, uint64_t last)
{
    for (uint64_t part = 1; part <= last || size_of_part(output, part, true) >= 0; part++) {
        remove_part(output, part, false);
        remove_part(output, part, true);
    }
}

bool output_begin(struct output *output, struct error *err)
{
    enum write_mode mode = output->all->settings->write_mode;
    if (output->all->rotates ? !output_check_free(output, err)
                             : !wake(output, ERROR_SETUP, err) || !output_check_free(output, err))
        return false;
    if (mode == WRITE_TRUNCATE)
        remove_parts(output, path_last_part(output->path));
    if (!output->all->rotates)
        return cut(output, mode == WRITE_APPEND ? (uint64_t)size_of_part(output, 0, false) : 0,
                   err);
    output->part = path_last_part(output->path) + 1;
    find_free_part(output);
    return true;
}

/* A crash may have come between a checkpoint and the showing of the parts that it finished. */
static bool tidy_parts(const struct output *output, struct error *err)
{
    for (uint64_t part = output->part + 1; has_part(output, part); part++)
        remove_part(output, part, true);
    for (uint64_t part = output->part - 1; part && has_part(output, part); part--)
        if (size_of_part(output, part, true) >= 0)
            chores_add(&output->all->chores, path_of_part(output->path, part, true),
                       path_of_part(output->path, part, false));
    return chores_settle(&output->all->chores, UINT64_MAX, err);
}

/* Whether what follows the checkpoint could be events, or what a crash leaves of them. */
static bool surplus_is_ours(const struct output *output, uint64_t size, bool was_last)
{
    char start[1024];
    uint64_t marked = output->length;
    size_t count = size - marked < sizeof start ? size - marked : sizeof start;
    /* No checksum tells one file's empty start from another's. */
    if (!count || (!was_last && (marked || !is_plain_json(output))))
        return true;
    if (!is_plain_json(output))
        return false;
    return file_read_at(output->fd, start, count, marked) &&
           (*start == '{' || *start == '\0' || !memchr(start, '\n', count));
}

/* Moves the length past what others have appended, where they may. */
static bool is_ours(struct output *output, uint64_t size, bool was_last)
{
    uint32_t checksum;
    if (!checksum_before(output->fd, output->length, &checksum) || checksum != output->checksum)
        return false;
    if (output->all->settings->write_mode != WRITE_APPEND || !was_last)
        return surplus_is_ours(output, size, was_last);
    output->length = size;
    return true;
}

static void retire_sheet(struct output *output)
{
    if (!output->sheet.heading)
        return;
    sheet_free(&output->former);
    output->former = output->sheet;
    output->sheet = (struct sheet){0};
}

static void load(struct output *output, const cJSON *record)
{
    output->part = json_get_u64(record, "part");
    output->length = json_get_u64(record, "length");
    output->bytes = json_get_u64(record, "bytes");
    output->begun_ms = (int64_t)json_get_u64(record, "begunMs");
    output->checksum = (uint32_t)json_get_u64(record, "checksum");
    output->sheet = (struct sheet){string_copy(json_get_string(record, "table")),
                                   string_copy(json_get_string(record, "heading")),
                                   json_get_u64(record, "width")};
    if (!output->length)
        retire_sheet(output);
}

static bool refuse_other(const struct output *output, struct error *err)
{
    char *path = current_path(output);
    error_set(err, ERROR_SETUP,
              "%s is not the file that this job left, which had %" PRIu64 " bytes at its last "
              "checkpoint. Put that file back, or start again with a new state directory",
              path, output->length);
    free(path);
    return false;
}

bool output_check_own(struct output *output, const cJSON *record, struct error *err)
{
    load(output, record);
    char *path = current_path(output);
    output->fd = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    uint32_t checksum;
    /* A job that is running may have finished a rotated part since. */
    return !output->length || (output->fd < 0 && output->all->rotates) ||
           (checksum_before(output->fd, output->length, &checksum) &&
            checksum == output->checksum) ||
           refuse_other(output, err);
}

bool output_check_header(struct output *output, const struct buffer *header, struct error *err)
{
    size_t length = header->length - strlen("\r\n");
    if (output->all->settings->compression || !header->length || header->data[length] != '\r')
        return true;
    char *start = memory_zeroed(length + 1, 1);
    bool is_same =
        wake(output, ERROR_FATAL, err) && file_read_at(output->fd, start, length + 1, 0) &&
        !memcmp(start, header->data, length) && (start[length] == '\r' || start[length] == '\n');
    free(start);
    return is_same || error_set(err, ERROR_SETUP,
                                "%s begins with another header than the table's. Name another "
                                "file, or set sink.header to false if it has none",
                                output->path);
}

/* Only what this job wrote is written over unasked. */
static bool rewrite(struct output *output, bool was_last, struct error *err)
{
    uint64_t last = output->part;
    remove_parts(output, last);
    output->part = output->all->rotates;
    if (output->all->rotates) {
        output->length = output->bytes = output->begun_ms = 0;
        sheet_free(&output->sheet);
        return true;
    }
    if (!wake(output, ERROR_SETUP, err))
        return false;
    return last || is_ours(output, (uint64_t)size_of_part(output, 0, false), was_last)
               ? cut(output, 0, err)
               : output_begin(output, err);
}

bool output_resume(struct output *output, const cJSON *record, bool was_last, bool afresh,
                   struct error *err)
{
    bool rotates = output->all->rotates;
    load(output, record);
    if (afresh && (output->all->settings->write_mode != WRITE_APPEND || (rotates && !output->part)))
        return rewrite(output, was_last, err);
    if (rotates && !tidy_parts(output, err))
        return false;
    if (rotates && !output->length) {
        find_free_part(output);
        return true;
    }
    if (!wake(output, ERROR_SETUP, err))
        return false;
    uint64_t size = (uint64_t)size_of_part(output, output->part, rotates);
    char *path = current_path(output);
    bool is_known = is_ours(output, size, was_last);
    if (!is_known && !afresh)
        refuse_other(output, err);
    else if (is_known && size > output->length)
        log_info("cutting %s back by %" PRIu64 " bytes, to its last checkpoint", path,
                 size - output->length);
    free(path);
    return (is_known || afresh) && cut(output, is_known ? output->length : size, err);
}

bool output_drain(struct output *output, struct error *err)
{
    enum { WRITEBACK_BYTES = 8 << 20 };
    if (!wake(output, ERROR_FATAL, err))
        return false;
    const struct buffer *bytes = packer_pack(&output->all->packer, &output->text);
    if (!file_write_all(output->fd, bytes->data, bytes->length))
        return failed(output, ERROR_FATAL, err);
    output->length += bytes->length;
    output->bytes += output->text.length;
    output->begun_ms = output->begun_ms ? output->begun_ms : clock_wall_ms();
    buffer_clear(&output->text);
    /* Starts the disk early, so that a checkpoint has little left to wait for. */
    if (output->length - output->writeback_from >= WRITEBACK_BYTES) {
        sync_file_range(output->fd, (off_t)output->writeback_from, 0, SYNC_FILE_RANGE_WRITE);
        output->writeback_from = output->length;
    }
    return true;
}

/* Leaves the part for the saver to sync, unless something else has been at it. */
static bool seal(struct output *output, struct error *err)
{
    if ((output->text.length && !output_drain(output, err)) || !wake(output, ERROR_FATAL, err))
        return false;
    struct stat ours, named;
    char *path = current_path(output);
    bool ok = fstat(output->fd, &ours) == 0 && stat(path, &named) == 0 &&
              named.st_ino == ours.st_ino && (uint64_t)ours.st_size == output->length &&
              checksum_before(output->fd, output->length, &output->checksum);
    if (ok)
        chores_add_sync(&output->all->chores, path);
    else
        error_set(err, ERROR_FATAL,
                  "something else has moved, removed or changed %s. Put it back as it was and run "
                  "the job again, or start again with a new file and state directory",
                  path);
    free(path);
    return ok;
}

static void forget_content(struct output *output)
{
    output->length = output->bytes = output->writeback_from = output->checksum = 0;
    output->begun_ms = 0;
    buffer_clear(&output->text);
    retire_sheet(output);
}

bool output_advance(struct output *output, struct error *err)
{
    if (!seal(output, err))
        return false;
    if (output->all->rotates)
        chores_add(&output->all->chores, current_path(output),
                   path_of_part(output->path, output->part, false));
    output_rest(output);
    forget_content(output);
    output->part++;
    find_free_part(output);
    return true;
}

bool output_void(struct output *output)
{
    if (output->part != output->all->rotates || output->all->settings->write_mode == WRITE_APPEND)
        return false;
    if (output->length)
        chores_add(&output->all->chores, current_path(output), NULL);
    forget_content(output);
    return output->is_void = true;
}

cJSON *output_flush(struct output *output, struct error *err)
{
    bool is_unbegun = output->all->rotates && !output->length && !output->text.length;
    if (!output->is_void && !is_unbegun && !seal(output, err))
        return NULL;
    output->is_void = false;
    cJSON *record = cJSON_CreateObject();
    json_put_u64(record, "part", output->part);
    json_put_u64(record, "length", output->length);
    json_put_u64(record, "checksum", output->checksum);
    json_put_u64(record, "bytes", output->bytes);
    json_put_u64(record, "begunMs", (uint64_t)output->begun_ms);
    const struct sheet *sheet = output->sheet.heading ? &output->sheet : &output->former;
    if (sheet->heading) {
        json_put_string(record, "table", sheet->table);
        json_put_string(record, "heading", sheet->heading);
        json_put_u64(record, "width", sheet->width);
    }
    return record;
}
