#include "sinks/file/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "sinks/file/part.h"

struct output *output_new(struct outputs *all, const char *name)
{
    struct output *output = memory_zeroed(1, sizeof *output);
    *output = (struct output){.all = all,
                              .name = string_copy(name),
                              .serial = ++all->made_count,
                              .part = all->rotates,
                              .day = naming_today(),
                              .fd = -1};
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
    file_layout_free(&output->layout);
    file_layout_free(&output->former);
    row_groups_forget(output);
    free(output->groups.field_ids);
    publication_free(&output->publication);
    buffer_free(&output->text);
    table_release(output->expected);
    free(output->name);
    free(output);
}

bool output_drain(struct output *output, struct error *err)
{
    enum { WRITEBACK_BYTES = 8 << 20 };
    if (!part_open(output, ERROR_FATAL, err))
        return false;
    const struct buffer *bytes = packer_pack(&output->all->packer, &output->text);
    if (!file_write_all(output->fd, bytes->data, bytes->length))
        return part_failed(output, ERROR_FATAL, err);
    output->length += bytes->length;
    output->bytes += output->text.length;
    output->begun_ms = output->begun_ms ? output->begun_ms : clock_wall_ms();
    buffer_clear(&output->text);
    /* Starts the disk early, so that a checkpoint has little left to wait for. */
    if (!output->all->store && output->length - output->writeback_from >= WRITEBACK_BYTES) {
        sync_file_range(output->fd, (off_t)output->writeback_from, 0, SYNC_FILE_RANGE_WRITE);
        output->writeback_from = output->length;
    }
    return true;
}

/* Writes the part out and queues its sync. Fails if something else has moved or changed it. */
static bool seal(struct output *output, struct error *err)
{
    if ((output->text.length && !output_drain(output, err)) || !part_open(output, ERROR_FATAL, err))
        return false;
    struct stat ours, named;
    char *path = part_path(output);
    bool ok = fstat(output->fd, &ours) == 0 && stat(path, &named) == 0 &&
              named.st_ino == ours.st_ino && (uint64_t)ours.st_size == output->length &&
              part_checksum(output->fd, output->length, &output->checksum);
    if (ok && !output->all->store)
        pending_ops_add_sync(&output->all->pending_ops, path);
    if (!ok)
        error_set(err, ERROR_FATAL,
                  "something else has moved, removed or changed %s. Put it back as it was and run "
                  "the job again, or start again with a new file and state directory",
                  path);
    free(path);
    return ok;
}

void output_forget_content(struct output *output)
{
    output->length = output->bytes = output->writeback_from = output->checksum = 0;
    output->begun_ms = 0;
    buffer_clear(&output->text);
    row_groups_forget(output);
    part_retire_layout(output);
}

static bool hand_over(const struct output *output, struct error *err)
{
    const struct part_store *store = output->all->store;
    const struct naming *naming = &output->all->naming;
    char *path = part_path(output), *dated = naming_dated_path(naming, output->name, output->day);
    bool ok =
        store->take(store->context, output->name, dated + strlen(naming->directory), path, err);
    free(dated);
    free(path);
    return ok;
}

bool output_advance(struct output *output, struct error *err)
{
    if ((output->all->settings->format->has_footer && !row_groups_finish(output, err)) ||
        !seal(output, err) || (output->all->store && !hand_over(output, err)))
        return false;
    if (output->all->rotates && !output->all->store && !output->publication.from)
        part_queue_rename(output, output->part);
    output_rest(output);
    output_forget_content(output);
    output->part++;
    output->all->has_finished_part = true;
    part_find_free(output);
    return true;
}

bool output_enter_day(struct output *output, uint64_t day, struct error *err)
{
    if (day == output->day)
        return true;
    if (output_has_content(output) && !output_advance(output, err))
        return false;
    output->former_day = output->day;
    output->day = day;
    output->first_of_day = output->part;
    return true;
}

static bool void_in_store(struct output *output)
{
    if (!output->all->store->discard(output->all->store->context, output->name))
        return false;
    output_rest(output);
    part_remove(output, output->part, true);
    output_forget_content(output);
    return true;
}

bool output_void(struct output *output)
{
    if (output->all->store)
        return void_in_store(output);
    if (output->all->publishes_loads)
        return publication_restart(output);
    if (output->part != output->all->rotates || output->all->settings->write_mode == WRITE_APPEND)
        return false;
    if (output->length)
        pending_ops_add(&output->all->pending_ops, PENDING_EMPTY, part_path(output), NULL);
    output_forget_content(output);
    return output->is_void = true;
}

cJSON *output_flush(struct output *output, struct error *err)
{
    bool is_unbegun = output->all->rotates && !output_has_content(output);
    if (!output->is_void && !is_unbegun && !(row_groups_save(output, err) && seal(output, err)))
        return NULL;
    output->is_void = false;
    cJSON *record = cJSON_CreateObject();
    json_put_u64(record, "part", output->part);
    json_put_u64(record, "length", output->length);
    json_put_u64(record, "checksum", output->checksum);
    json_put_u64(record, "bytes", output->bytes);
    json_put_u64(record, "begunMs", (uint64_t)output->begun_ms);
    if (output->all->naming.is_dated) {
        json_put_u64(record, "day", output->day);
        json_put_u64(record, "formerDay", output->former_day);
        json_put_u64(record, "firstOfDay", output->first_of_day);
    }
    row_groups_to_json(&output->groups, record);
    publication_to_json(&output->publication, record);
    const struct file_layout *layout = output->layout.heading ? &output->layout : &output->former;
    if (layout->heading) {
        json_put_string(record, "table", layout->table);
        json_put_string(record, "heading", layout->heading);
        json_put_u64(record, "width", layout->width);
    }
    return record;
}
