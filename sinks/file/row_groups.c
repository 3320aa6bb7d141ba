#include "sinks/file/row_groups.h"

#include "common/base/file.h"
#include "sinks/file/part.h"

enum {
    BUDGET_BYTES = 32 << 20,
    FIELD_BYTES = 768, /* about what a field of an open group takes before its first value */
    LARGE_BYTES = 256 << 10,
    MOST_CHUNKS = 50000,
};

/* The spool's buffers are the footer's metadata, and then those of the open group. */
enum { PIECE_METADATA, PIECE_ROWS };

static void free_open(struct output *output)
{
    struct row_groups *groups = &output->groups;
    struct row_group_pool *pool = &output->all->pool;
    map_remove(&pool->open, output->name);
    pool->weight -= groups->weight;
    row_group_free(groups->open);
    free(groups->spooled);
    groups->open = NULL;
    groups->spooled = NULL;
    groups->weight = 0;
}

struct row_group *row_groups_open(struct output *output, struct error *err)
{
    struct row_groups *groups = &output->groups;
    if (groups->open)
        return groups->open;
    struct row_group *group = row_group_new(output->layout.heading, groups->field_ids, err);
    if (!group)
        return NULL;
    group->rows = groups->open_rows;
    group->bytes = groups->open_bytes;
    groups->lacks_start = group->rows > 0;
    groups->spooled = memory_zeroed(row_group_buffer_count(group), sizeof *groups->spooled);
    map_put(&output->all->pool.open, output->name, output);
    return groups->open = group;
}

static void forget_written(struct row_group_pool *pool)
{
    row_group_free(pool->written);
    pool->written = NULL;
    pool->last = NULL;
}

/* Appends the compressor's group, if it has one, to its part. That output has been used since the
 * last checkpoint, so the next one records its new length. */
static bool write_compressed(struct row_group_pool *pool, struct error *err)
{
    struct output *output = pool->last;
    if (!output || pool->written)
        return true;
    bool was_open = output->fd >= 0;
    if (!output_drain(output, err))
        return false;
    bool ok = compressor_write(pool->compressor, output->fd, &output->length,
                               &output->groups.footer, &pool->written) ||
              part_failed(output, ERROR_FATAL, err);
    if (!was_open)
        output_rest(output);
    return ok;
}

static bool append_to_spool(struct output *output, struct error *err)
{
    struct row_groups *groups = &output->groups;
    struct row_group *group = groups->open;
    bool has_rows = group && group->rows > groups->open_rows;
    if (!has_rows && !groups->footer.groups.length)
        return true;
    size_t count = PIECE_ROWS + (has_rows ? row_group_buffer_count(group) : 0);
    struct spool_piece *pieces = memory_zeroed(count, sizeof *pieces);
    pieces[PIECE_METADATA] =
        (struct spool_piece){groups->footer.groups.data, groups->footer.groups.length};
    for (size_t i = 0; PIECE_ROWS + i < count; i++) {
        const struct buffer *buffer = &group->buffers[i];
        if (buffer->length)
            pieces[PIECE_ROWS + i] = (struct spool_piece){buffer->data + groups->spooled[i],
                                                          buffer->length - groups->spooled[i]};
        groups->spooled[i] = buffer->length;
    }
    char *path = part_spool_path(output, output->part);
    bool is_new = !groups->spool.length,
         ok = spool_append(&groups->spool, path, pieces, count, err);
    if (!output->all->store)
        pending_ops_add_sync(&output->all->pending_ops, path);
    strrchr(path, '/')[1] = '\0';
    if (!output->all->store && is_new)
        pending_ops_add_sync(&output->all->pending_ops, path);
    buffer_free(&groups->footer.groups);
    if (has_rows) {
        groups->open_rows = group->rows;
        groups->open_bytes = group->bytes;
    }
    free(path);
    free(pieces);
    return ok;
}

static bool read_spool(const struct output *output, uint64_t offset, size_t first,
                       struct buffer *buffers, size_t count, struct error *err)
{
    char *path = part_spool_path(output, output->part);
    bool ok = spool_read(&output->groups.spool, path, offset, first, buffers, count, err);
    free(path);
    return ok;
}

/* Whether each field's values and NULLs add up to the group's rows. */
static bool is_whole(const struct row_group *group)
{
    for (size_t i = 0; i < group->schema.count; i++) {
        const struct buffer *values = row_group_values(group, i);
        size_t width = group->schema.fields[i].width, at = 0;
        size_t rows = row_group_nulls(group, i)->length / sizeof(uint32_t);
        for (; at + (width ? width : sizeof(uint32_t)) <= values->length; rows++)
            at += plain_size(values->data + at, width);
        if (rows != group->rows || at != values->length)
            return false;
    }
    return true;
}

static bool read_back(struct output *output, struct error *err)
{
    struct row_groups *groups = &output->groups;
    struct row_group *group = groups->open;
    if (!append_to_spool(output, err))
        return false;
    for (size_t i = 0; i < row_group_buffer_count(group); i++)
        group->buffers[i].length = 0;
    return read_spool(output, groups->open_from, PIECE_ROWS, group->buffers,
                      row_group_buffer_count(group), err) &&
           (is_whole(group) ||
            error_set(err, ERROR_FATAL,
                      "the spool of %s%s does not have the rows that the job's state says. Start "
                      "again with a new path and state directory",
                      output->all->naming.directory, output->name));
}

bool row_groups_close(struct output *output, struct error *err)
{
    struct row_groups *groups = &output->groups;
    struct row_group_pool *pool = &output->all->pool;
    if (!write_compressed(pool, err))
        return false;
    if (pool->last != output || groups->lacks_start)
        forget_written(pool);
    if (groups->lacks_start && !read_back(output, err))
        return false;
    struct row_group *full = groups->open;
    size_t weight = groups->weight;
    groups->open = NULL;
    groups->open_rows = groups->open_bytes = 0;
    groups->open_from = groups->spool.length;
    free_open(output);
    if (!pool->compressor)
        pool->compressor = compressor_new();
    compressor_begin(pool->compressor, full);
    if (pool->written && row_groups_open(output, err)) {
        row_group_reuse(groups->open, pool->written);
        pool->weight += groups->weight = weight;
    }
    forget_written(pool);
    pool->last = output;
    return true;
}

/* The unused part of a large buffer takes no memory, since its pages have not been touched. */
static size_t weigh(const struct row_group *group)
{
    size_t weight = group->schema.count * FIELD_BYTES;
    for (size_t i = 0; i < row_group_buffer_count(group); i++)
        weight += group->buffers[i].capacity < LARGE_BYTES ? group->buffers[i].capacity
                                                           : group->buffers[i].length;
    return weight;
}

/* A group that reuses another's memory keeps that one's weight until it outgrows it. */
bool row_groups_keep_to_budget(struct output *output, struct error *err)
{
    struct row_groups *groups = &output->groups;
    struct row_group_pool *pool = &output->all->pool;
    size_t weight = groups->open ? weigh(groups->open) : 0;
    if (weight > groups->weight) {
        pool->weight += weight - groups->weight;
        groups->weight = weight;
    }
    for (size_t i = pool->weight > BUDGET_BYTES ? pool->open.count : 0; i--;) {
        struct output *other = pool->open.entries[i].value;
        if (other == output)
            continue;
        if (!append_to_spool(other, err))
            return false;
        free_open(other);
    }
    return true;
}

bool row_groups_are_many(const struct output *output)
{
    return output->groups.footer.group_count * output->layout.width >= MOST_CHUNKS;
}

bool row_groups_save(struct output *output, struct error *err)
{
    struct row_group_pool *pool = &output->all->pool;
    return (pool->last != output || write_compressed(pool, err)) && append_to_spool(output, err);
}

bool row_groups_finish(struct output *output, struct error *err)
{
    struct row_groups *groups = &output->groups;
    const struct row_group *group = row_groups_open(output, err);
    if (!group || (group->rows && !row_groups_close(output, err)) ||
        !write_compressed(&output->all->pool, err))
        return false;
    struct footer footer = {.group_count = groups->footer.group_count, .rows = groups->footer.rows};
    bool ok = read_spool(output, 0, PIECE_METADATA, &footer.groups, 1, err) &&
              (group = row_groups_open(output, err)) != NULL;
    buffer_add(&footer.groups, groups->footer.groups.data, groups->footer.groups.length);
    if (ok)
        footer_write(&footer, &group->schema, &output->text);
    if (ok && groups->spool.length && output->all->store)
        part_remove_spool(output, output->part);
    else if (ok && groups->spool.length)
        pending_ops_add(&output->all->pending_ops, PENDING_REMOVE,
                        part_spool_path(output, output->part), NULL);
    buffer_free(&footer.groups);
    row_groups_forget(output);
    return ok;
}

void row_groups_forget(struct output *output)
{
    struct row_group_pool *pool = &output->all->pool;
    if (pool->last == output) {
        compressor_drop(pool->compressor);
        forget_written(pool);
    }
    if (output->groups.spooled)
        free_open(output);
    buffer_free(&output->groups.footer.groups);
    output->groups = (struct row_groups){.field_ids = output->groups.field_ids};
}

void row_group_pool_free(struct row_group_pool *pool)
{
    compressor_free(pool->compressor);
    map_free(&pool->open, NULL);
}

static const struct json_counter counters[] = {
    {"spoolLength", offsetof(struct row_groups, spool.length)},
    {"spoolChecksum", offsetof(struct row_groups, spool.checksum)},
    {"groups", offsetof(struct row_groups, footer.group_count)},
    {"groupedRows", offsetof(struct row_groups, footer.rows)},
    {"openFrom", offsetof(struct row_groups, open_from)},
    {"openRows", offsetof(struct row_groups, open_rows)},
    {"openBytes", offsetof(struct row_groups, open_bytes)},
    {0}};

void row_groups_to_json(const struct row_groups *groups, cJSON *record)
{
    json_put_counters(record, counters, groups, true);
    if (groups->field_ids)
        json_put_string(record, "fieldIds", groups->field_ids);
}

void row_groups_from_json(struct row_groups *groups, const cJSON *record)
{
    json_get_counters(record, counters, groups);
    string_replace(&groups->field_ids, json_get_string(record, "fieldIds"));
}
