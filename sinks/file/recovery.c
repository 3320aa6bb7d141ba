/* recovery.c: finds out at a start whether the files at an output's path are the job's, and then
 * begins them, cuts them back to the checkpoint, or refuses to touch them. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "sinks/file/part.h"
#include "sinks/file/watermark.h"

bool output_check_free(const struct output *output, struct error *err)
{
    const char *remedy = output->all->remedy_for_earlier_files;
    bool ok = true;
    struct strings paths = {0};
    if (!output->all->rotates)
        *APPEND(paths.items, paths.count) = part_path_of(output, 0, false);
    else if (remedy)
        naming_find_parts(&output->all->naming, output->name, 1, &paths);
    struct stat info;
    for (size_t i = paths.count; ok && i--;) {
        if (stat(paths.items[i], &info) != 0)
            continue;
        if (S_ISDIR(info.st_mode))
            ok =
                error_set(err, ERROR_SETUP, "%s is a directory. Name a file in it", paths.items[i]);
        else if (remedy && info.st_size)
            ok = error_set(err, ERROR_SETUP, "%s already has content. %s", paths.items[i], remedy);
    }
    strings_free(&paths);
    return ok;
}

/* Removes the parts up to `last`, and the hidden ones that follow on from there. */
static void remove_parts(const struct output *output, uint64_t last)
{
    for (uint64_t part = 1; part <= last || part_size(output, part, true) >= 0; part++) {
        part_remove(output, part, false);
        part_remove(output, part, true);
    }
}

bool output_begin(struct output *output, struct error *err)
{
    enum write_mode mode = output->all->settings->write_mode;
    if (output->all->rotates
            ? !output_check_free(output, err)
            : !part_open(output, ERROR_SETUP, err) || !output_check_free(output, err))
        return false;
    if (output->all->publishes_loads) {
        publication_begin(output);
        return true;
    }
    struct strings paths = {0};
    uint64_t last = naming_find_parts(&output->all->naming, output->name, 1, &paths);
    for (size_t i = 0; mode == WRITE_TRUNCATE && i < paths.count; i++)
        unlink(paths.items[i]);
    strings_free(&paths);
    if (mode == WRITE_TRUNCATE)
        remove_parts(output, last);
    if (!output->all->rotates)
        return part_cut(output, mode == WRITE_APPEND ? (uint64_t)part_size(output, 0, false) : 0,
                        err);
    output->part = mode == WRITE_TRUNCATE ? 1 : last + 1;
    part_find_free(output);
    return true;
}

/* Removes the hidden parts that began after the checkpoint. Also renames those that it finished, in
 * case a crash came between its saving and their renaming. */
static bool tidy_parts(const struct output *output, struct error *err)
{
    for (uint64_t part = output->part + 1; part_exists(output, part); part++)
        part_remove(output, part, true);
    for (uint64_t part = output->part - 1; part && part_exists(output, part); part--) {
        if (part_size(output, part, true) < 0)
            continue;
        part_remove_spool(output, part);
        if (!output->publication.from)
            part_queue_rename(output, part);
    }
    return pending_ops_settle(&output->all->pending_ops, UINT64_MAX, err);
}

/* Whether what follows the checkpoint could be events, or what a crash leaves of them. */
static bool surplus_is_ours(const struct output *output, uint64_t size, bool was_last)
{
    char start[1024];
    uint64_t marked = output->length;
    size_t count = size - marked < sizeof start ? size - marked : sizeof start;
    /* No checksum tells one file's empty start from another's. */
    if (!count || (!was_last && (marked || !part_is_plain_json(output))))
        return true;
    if (!part_is_plain_json(output))
        return false;
    return file_read_at(output->fd, start, count, marked) &&
           (*start == '{' || *start == '\0' || !memchr(start, '\n', count));
}

/* Whether the file is the one that the checkpoint describes. In append mode after a clean stop,
 * this also moves the length past what others have appended since. */
static bool is_ours(struct output *output, uint64_t size, bool was_last)
{
    uint32_t checksum;
    if (!part_checksum(output->fd, output->length, &checksum) || checksum != output->checksum)
        return false;
    if (output->all->settings->write_mode != WRITE_APPEND || !was_last)
        return surplus_is_ours(output, size, was_last);
    output->length = size;
    return true;
}

void output_load(struct output *output, const cJSON *record)
{
    output->part = json_get_u64(record, "part");
    output->length = json_get_u64(record, "length");
    output->bytes = json_get_u64(record, "bytes");
    output->begun_ms = (int64_t)json_get_u64(record, "begunMs");
    output->checksum = (uint32_t)json_get_u64(record, "checksum");
    output->day = json_get_u64(record, "day");
    output->former_day = json_get_u64(record, "formerDay");
    output->first_of_day = json_get_u64(record, "firstOfDay");
    output->layout = (struct file_layout){string_copy(json_get_string(record, "table")),
                                          string_copy(json_get_string(record, "heading")),
                                          json_get_u64(record, "width")};
    row_groups_from_json(&output->groups, record);
    publication_from_json(&output->publication, record);
    if (!output->length)
        part_retire_layout(output);
}

static bool refuse_other(const struct output *output, struct error *err)
{
    char *path = part_path(output);
    error_set(err, ERROR_SETUP,
              "%s is not the file that this job left, which had %" PRIu64 " bytes at its last "
              "checkpoint. Put that file back, or start again with a new state directory",
              path, output->length);
    free(path);
    return false;
}

/* A checkpoint's current part becomes visible only after a later checkpoint. So if it is visible,
 * the state is older than the files. */
static bool check_unfinished(const struct output *output, struct error *err)
{
    if (!output->all->rotates || output->all->settings->write_mode == WRITE_APPEND ||
        output->publication.from || part_size(output, output->part, false) < 0)
        return true;
    char *path = part_path_of(output, output->part, false);
    watermark_refuse(path, err);
    free(path);
    return false;
}

bool output_check_own(struct output *output, const cJSON *record, bool is_overtaken,
                      struct error *err)
{
    output_load(output, record);
    if (!is_overtaken && !check_unfinished(output, err))
        return false;
    char *path = part_path(output);
    output->fd = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    uint32_t checksum;
    return !output->length || (output->fd < 0 && output->all->rotates && is_overtaken) ||
           (part_checksum(output->fd, output->length, &checksum) && checksum == output->checksum) ||
           refuse_other(output, err);
}

bool output_check_header(struct output *output, const struct buffer *header, struct error *err)
{
    size_t length = header->length - strlen("\r\n");
    if (output->all->settings->compression || !header->length || header->data[length] != '\r')
        return true;
    char *start = memory_zeroed(length + 1, 1);
    bool is_same =
        part_open(output, ERROR_FATAL, err) && file_read_at(output->fd, start, length + 1, 0) &&
        !memcmp(start, header->data, length) && (start[length] == '\r' || start[length] == '\n');
    free(start);
    return is_same || error_set(err, ERROR_SETUP,
                                "%s%s begins with another header than the table's. Name another "
                                "file, or set sink.header to false if it has none",
                                output->all->naming.directory, output->name);
}

bool output_rewrite(struct output *output, bool was_last, struct error *err)
{
    if (output->all->publishes_loads) {
        output_rest(output);
        publication_begin(output);
        return true;
    }
    uint64_t last = output->part;
    remove_parts(output, last);
    output->part = output->all->rotates;
    if (output->all->rotates) {
        output_rest(output);
        output_forget_content(output);
        file_layout_free(&output->former);
        return true;
    }
    if (!part_open(output, ERROR_SETUP, err))
        return false;
    return last || is_ours(output, (uint64_t)part_size(output, 0, false), was_last)
               ? part_cut(output, 0, err)
               : output_begin(output, err);
}

static bool cut_spool(const struct output *output, struct error *err)
{
    char *path = part_spool_path(output, output->part);
    bool ok = spool_cut(&output->groups.spool, path, err);
    free(path);
    return ok;
}

bool output_end_last_load(struct output *output, struct error *err)
{
    return (!output->part || tidy_parts(output, err)) && publication_settle(output, err) &&
           output_rewrite(output, false, err);
}

bool output_resume(struct output *output, const cJSON *record, bool was_last, bool afresh,
                   struct error *err)
{
    bool rotates = output->all->rotates;
    output_load(output, record);
    if (output->all->publishes_loads && afresh)
        return output_end_last_load(output, err);
    if (afresh && (output->all->settings->write_mode != WRITE_APPEND || (rotates && !output->part)))
        return output_rewrite(output, was_last, err);
    if ((rotates && !tidy_parts(output, err)) || !publication_check(output, err) ||
        (output->publication.is_complete && !publication_publish(output, err)))
        return false;
    if (rotates && !output->length) {
        part_find_free(output);
        return true;
    }
    if (!part_open(output, ERROR_SETUP, err))
        return false;
    uint64_t size = (uint64_t)part_size(output, output->part, rotates);
    char *path = part_path(output);
    bool is_known = is_ours(output, size, was_last);
    if (!is_known && !afresh)
        refuse_other(output, err);
    else if (is_known && size > output->length)
        log_info("cutting %s back by %" PRIu64 " bytes, to its last checkpoint", path,
                 size - output->length);
    free(path);
    return (is_known || afresh) && part_cut(output, is_known ? output->length : size, err) &&
           (!output->all->settings->format->has_footer || cut_spool(output, err));
}
