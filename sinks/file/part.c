#include "sinks/file/part.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"

char *part_path_of(const struct output *output, uint64_t part, bool is_hidden)
{
    const struct naming *naming = &output->all->naming;
    uint64_t day = part < output->first_of_day ? output->former_day : output->day;
    char *base = !is_hidden ? naming_dated_path(naming, output->name, day)
                 : output->all->store
                     ? string_printf("%s%" PRIu64, naming->directory, output->serial)
                     : naming_undated_path(naming, output->name);
    char *path = path_of_part(base, part, is_hidden);
    free(base);
    return path;
}

char *part_path(const struct output *output)
{
    return part_path_of(output, output->part, output->all->rotates);
}

char *part_spool_path(const struct output *output, uint64_t part)
{
    char *hidden = part_path_of(output, part, true);
    char *path = string_printf("%.*s.spool", (int)(strrchr(hidden, '.') - hidden), hidden);
    free(hidden);
    return path;
}

bool part_failed(const struct output *output, enum error_kind kind, struct error *err)
{
    char *path = part_path(output);
    file_failed(path, kind, err);
    free(path);
    return false;
}

int64_t part_size(const struct output *output, uint64_t part, bool is_hidden)
{
    char *path = part_path_of(output, part, is_hidden);
    struct stat info;
    int64_t size = stat(path, &info) == 0 && !S_ISDIR(info.st_mode) ? info.st_size : -1;
    free(path);
    return size;
}

bool part_exists(const struct output *output, uint64_t part)
{
    return part_size(output, part, false) >= 0 || part_size(output, part, true) >= 0;
}

void part_remove_spool(const struct output *output, uint64_t part)
{
    if (!output->all->settings->format->has_footer)
        return;
    char *path = part_spool_path(output, part);
    unlink(path);
    free(path);
}

void part_remove(const struct output *output, uint64_t part, bool is_hidden)
{
    if (is_hidden)
        part_remove_spool(output, part);
    char *path = part_path_of(output, part, is_hidden);
    unlink(path);
    free(path);
}

void part_queue_rename(const struct output *output, uint64_t part)
{
    pending_ops_add(&output->all->pending_ops, PENDING_RENAME, part_path_of(output, part, true),
                    part_path_of(output, part, false));
}

bool part_open(struct output *output, enum error_kind kind, struct error *err)
{
    if (output->fd >= 0)
        return true;
    char *path = part_path(output);
    bool is_new = !output->all->store && access(path, F_OK) != 0;
    output->fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    bool ok =
        (output->fd >= 0 && (!is_new || file_sync_parent(path))) || file_failed(path, kind, err);
    if (ok && flock(output->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        ok = error_set(err, kind, "another job is writing %s. Give each its own file", path);
    free(path);
    return ok;
}

bool part_checksum(int fd, uint64_t length, uint32_t *checksum)
{
    char bytes[1024];
    size_t count = length < sizeof bytes ? length : sizeof bytes;
    if (!file_read_at(fd, bytes, count, length - count))
        return false;
    *checksum = libdeflate_crc32(0, bytes, count);
    return true;
}

bool part_is_plain_json(const struct output *output)
{
    return output->all->settings->format->framing == FRAMING_JSON_LINES &&
           !output->all->settings->compression;
}

/* Someone else's last line may lack its end, and our first event must not join it. */
static bool end_last_line(struct output *output)
{
    if (output->all->settings->format->framing == FRAMING_BINARY)
        return true;
    char last = '\n';
    if (output->length && !output->all->settings->compression &&
        !file_read_at(output->fd, &last, 1, output->length - 1))
        return false;
    bool is_ended = last == '\n' || (!last && !part_is_plain_json(output)); /* as in UTF-16LE */
    output->length += !is_ended;
    return is_ended || file_write_all(output->fd, "\n", 1);
}

bool part_cut(struct output *output, uint64_t length, struct error *err)
{
    output->writeback_from = output->length = length;
    if (!length) {
        output->bytes = output->begun_ms = 0;
        file_layout_free(&output->layout);
    }
    return (ftruncate(output->fd, (off_t)length) == 0 && end_last_line(output)) ||
           part_failed(output, ERROR_FATAL, err);
}

void part_find_free(struct output *output)
{
    while (!output->publication.from && part_size(output, output->part, false) >= 0)
        output->part++;
    part_remove(output, output->part, true);
}

void part_retire_layout(struct output *output)
{
    if (!output->layout.heading)
        return;
    file_layout_free(&output->former);
    output->former = output->layout;
    output->layout = (struct file_layout){0};
}
