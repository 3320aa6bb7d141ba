/* kv_space.c: writes and reads the entries of one space.
 *
 * Writes collect unsorted in a buffer that all spaces share. They are sorted and merged into the
 * file when it is full, at a checkpoint, or before a read of a group that one of them is in. */
#include "common/base/text.h"
#include "common/cascade/kv_internal.h"

enum { BUFFER_BYTES = 12 << 20 };

static struct kv_write buffered_at(const struct kv_store *store, size_t offset)
{
    struct buffered_write header;
    memcpy(&header, store->buffer.data + offset, sizeof header);
    const uint8_t *key = (const uint8_t *)store->buffer.data + offset + sizeof header;
    return (struct kv_write){(enum kv_operation)header.operation,
                             {key, header.key_length},
                             {key + header.key_length, header.value_length},
                             header.group_length,
                             {(enum store_writer)header.writer, header.version}};
}

/* Writes of one key stay in the order in which they were made. */
static int compare_writes(const void *a, const void *b, void *store)
{
    const struct write_reference *left = a, *right = b;
    int order =
        span_compare(buffered_at(store, left->offset).key, buffered_at(store, right->offset).key);
    return order ? order : left->offset < right->offset ? -1 : 1;
}

/* A stable radix sort by the start of each key, which skips the bytes that all keys share. */
static void sort_by_start(struct write_reference *writes, size_t count)
{
    struct write_reference *spare = memory_resize(NULL, count, sizeof *spare), *from = writes;
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= writes[i].key_start ^ writes->key_start;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        struct write_reference *to = from == writes ? spare : writes;
        size_t places[257] = {0};
        if (!(differing >> shift & 0xFF))
            continue;
        for (size_t i = 0; i < count; i++)
            places[(from[i].key_start >> shift & 0xFF) + 1]++;
        for (size_t byte = 1; byte < 256; byte++)
            places[byte] += places[byte - 1];
        for (size_t i = 0; i < count; i++)
            to[places[from[i].key_start >> shift & 0xFF]++] = from[i];
        from = to;
    }
    if (from != writes)
        memcpy(writes, from, count * sizeof *writes);
    free(spare);
}

static void sort_writes(struct kv_space *space)
{
    struct write_reference *writes = space->writes;
    size_t count = space->write_count, sorted = 1;
    while (sorted < count && writes[sorted - 1].key_start <= writes[sorted].key_start)
        sorted++;
    if (sorted < count)
        sort_by_start(writes, count);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && writes[end].key_start == writes[first].key_start)
            end++;
        if (end - first > 1)
            qsort_r(writes + first, end - first, sizeof *writes, compare_writes, space->store);
    }
}

/* A value whose bytes are NULL means that the key has been deleted. */
static void add_outcome(struct kv_merge *merge, bool is_run, struct span key, struct span value)
{
    if (is_run)
        kv_run_add(merge, key, value);
    else if (value.bytes)
        kv_merge_add(merge, key, value);
}

static bool merge_writes(struct kv_space *space, struct kv_merge *merge, struct error *err)
{
    enum { LOOK_AHEAD = 8 };
    bool is_run = merge->space != space->id;
    struct span key = {0}, value = {0};
    for (size_t i = 0; i < space->write_count; i++) {
        if (i + LOOK_AHEAD < space->write_count)
            __builtin_prefetch(space->store->buffer.data + space->writes[i + LOOK_AHEAD].offset);
        struct kv_write write = buffered_at(space->store, space->writes[i].offset);
        if (!i || space->writes[i].key_start != space->writes[i - 1].key_start ||
            span_compare(write.key, key) != 0) {
            if (i)
                add_outcome(merge, is_run, key, value);
            if (!kv_merge_remove(merge, key = write.key, &value, err))
                return false;
            if (is_run && write.operation == KV_REMOVE)
                value = write.value;
        }
        if (!kv_undo_add(space, &write, value, err))
            return false;
        bool deletes = write.operation == KV_DELETE || write.operation == KV_REMOVE;
        value = deletes ? (struct span){0} : write.value;
    }
    add_outcome(merge, is_run, key, value);
    return true;
}

static void forget_writes(struct kv_space *space)
{
    free(space->writes);
    free(space->group_hashes);
    space->writes = NULL;
    space->group_hashes = NULL;
    space->write_count = space->write_capacity = space->write_bytes = 0;
    space->hash_capacity = space->hashed_count = 0;
    space->needs_lookup = space->has_cached = false;
    buffer_clear(&space->cached.entries);
}

static bool flush(struct kv_space *space, struct error *err)
{
    struct kv_file *file = &space->store->file;
    int64_t into;
    if (!space->write_count)
        return true;
    if (!kv_file_begin(file, err) ||
        !kv_runs_choose(&space->runs, file, space->id, space->write_bytes, space->needs_lookup,
                        &into, err))
        return false;
    sort_writes(space);
    struct kv_merge merge = kv_merge_begin(file, into);
    bool ok = kv_merge_end(&merge, merge_writes(space, &merge, err), err);
    if (into == space->id)
        space->runs.rewritten_bytes = merge.bytes_read;
    forget_writes(space);
    return ok;
}

bool kv_spaces_flush(struct kv_store *store, struct error *err)
{
    for (struct kv_space *space; (space = store->written); store->written = space->next_written) {
        if (!flush(space, err))
            return false;
        space->is_listed = false;
    }
    if (store->buffer.capacity > (size_t)2 * BUFFER_BYTES) /* a huge row has swollen it */
        buffer_free(&store->buffer);
    store->buffer.length = 0;
    return true;
}

bool kv_space_write(struct kv_space *space, const struct kv_write *write, struct error *err)
{
    struct kv_store *store = space->store;
    struct span key = write->key, value = write->value;
    if (key.length > INT32_MAX || value.length > INT32_MAX)
        return error_set(err, ERROR_FATAL,
                         "a row is too large for the cascade store. Name its table in "
                         "source.cascadesExcept");
    if (!space->is_listed) {
        space->next_written = store->written;
        store->written = space;
        space->is_listed = true;
    }
    if (space->write_count == space->write_capacity) {
        space->write_capacity = space->write_capacity ? 2 * space->write_capacity : 16;
        space->writes = memory_resize(space->writes, space->write_capacity, sizeof *space->writes);
    }
    uint64_t start = key.length < 8 ? word_load_part(key.bytes, key.length) : word_load(key.bytes);
    space->writes[space->write_count++] =
        (struct write_reference){__builtin_bswap64(start), store->buffer.length};
    space->write_bytes += key.length + value.length + 2;
    space->needs_lookup |= write->operation == KV_PUT || write->operation == KV_DELETE;

    struct buffered_write header = {write->version.number,     (uint32_t)key.length,
                                    (uint32_t)value.length,    (uint32_t)write->group_length,
                                    (uint8_t)write->operation, (uint8_t)write->version.writer};
    char *end = buffer_reserve(&store->buffer, sizeof header + key.length + value.length);
    end = mempcpy(mempcpy(end, &header, sizeof header), key.bytes, key.length);
    buffer_advance(&store->buffer, value.length ? mempcpy(end, value.bytes, value.length) : end);
    if (store->buffer.length < BUFFER_BYTES)
        return true;
    if (!kv_store_save(store, err))
        return false;
    kv_sync_start_writeback(&store->file.sync);
    return true;
}

bool kv_write(struct kv_space *space, const struct kv_write *write, struct error *err)
{
    struct kv_store *store = space->store;
    pthread_mutex_lock(&store->mutex);
    bool ok = kv_store_note(store, !store->has_failed && kv_space_write(space, write, err), err);
    pthread_mutex_unlock(&store->mutex);
    return ok;
}

/* The place in the hash set that has the group, or else the empty one where it belongs. */
static uint64_t *place_of(const struct kv_space *space, struct span group, uint64_t *hash)
{
    *hash = hash_bytes(HASH_START, group.bytes, group.length) | 1;
    size_t mask = space->hash_capacity - 1, at = (size_t)(*hash * 0x9E3779B97F4A7C15 >> 32) & mask;
    while (space->group_hashes[at] && space->group_hashes[at] != *hash)
        at = (at + 1) & mask;
    return &space->group_hashes[at];
}

static bool has_buffered_write(struct kv_space *space, struct span group)
{
    uint64_t hash;
    if (!space->write_count)
        return false;
    if (space->hash_capacity < 2 * space->write_capacity) {
        free(space->group_hashes);
        space->hash_capacity = 2 * space->write_capacity;
        space->group_hashes = memory_zeroed(space->hash_capacity, sizeof hash);
        space->hashed_count = 0;
    }
    while (space->hashed_count < space->write_count) {
        struct kv_write write =
            buffered_at(space->store, space->writes[space->hashed_count++].offset);
        uint64_t *place =
            place_of(space, (struct span){write.key.bytes, write.group_length}, &hash);
        *place = hash;
    }
    return *place_of(space, group, &hash) != 0;
}

static bool cache_chunk_with(struct kv_space *space, struct span key, struct error *err)
{
    if (space->has_cached && span_compare(key, span_of(&space->cached_from)) >= 0 &&
        kv_chunk_reaches(&space->cached, key))
        return true;
    buffer_clear(&space->cached_from);
    buffer_add(&space->cached_from, key.bytes, key.length);
    return space->has_cached =
               kv_chunk_load(&space->store->file, space->id, key, &space->cached, err);
}

static bool cache_next_chunk(struct kv_space *space, struct error *err)
{
    buffer_clear(&space->cached_from);
    buffer_add(&space->cached_from, space->cached.bound.data, space->cached.bound.length);
    buffer_add_char(&space->cached_from, 0);
    return space->has_cached =
               kv_chunk_load_next(&space->store->file, space->id, &space->cached, err);
}

static bool read_group(struct kv_space *space, struct span from, struct span group,
                       size_t most_bytes, struct buffer *entries, struct error *err)
{
    struct kv_file *file = &space->store->file;
    if (((!group.length || has_buffered_write(space, group)) && !flush(space, err)) ||
        !kv_runs_merge(&space->runs, file, space->id, err) || !cache_chunk_with(space, from, err))
        return false;
    for (size_t full_at = entries->length + most_bytes;;) {
        for (struct cursor in = span_cursor(span_of(&space->cached.entries)); in.left;) {
            const uint8_t *start = in.next;
            struct span key = take_span(&in);
            take_span(&in);
            if (in.failed)
                return kv_file_damaged(file, err);
            if (span_compare(key, from) < 0)
                continue;
            if (!span_starts_with(key, group))
                return true;
            buffer_add(entries, start, (size_t)(in.next - start));
            if (entries->length >= full_at)
                return true;
        }
        if (space->cached.is_last || !span_starts_with(span_of(&space->cached.bound), group))
            return true;
        if (!cache_next_chunk(space, err))
            return false;
    }
}

bool kv_read(struct kv_space *space, struct span from, size_t group_length, size_t most_bytes,
             struct buffer *entries, struct error *err)
{
    struct kv_store *store = space->store;
    struct span group = {from.bytes, group_length};
    pthread_mutex_lock(&store->mutex);
    bool ok = kv_store_note(
        store, !store->has_failed && read_group(space, from, group, most_bytes, entries, err), err);
    pthread_mutex_unlock(&store->mutex);
    return ok;
}

bool kv_space_damaged(const struct kv_space *space, struct error *err)
{
    return kv_file_damaged(&space->store->file, err);
}

void kv_space_free(void *value)
{
    struct kv_space *space = value;
    forget_writes(space);
    kv_chunk_free(&space->cached);
    buffer_free(&space->cached_from);
    free(space);
}
