#include "common/cascade/kv_runs.h"

struct run_reader {
    int64_t space;
    struct kv_chunk chunk;
    struct cursor unread;
    struct span key, value; /* the key's bytes are NULL at the end of the run */
};

static bool count(struct kv_runs *runs, struct kv_file *file, int64_t space, struct error *err)
{
    if (runs->is_counted || !file->side.db)
        return true;
    sqlite3_stmt *query = side_file_prepare(
        &file->side, "SELECT max(space) - ?1 FROM chunks WHERE space BETWEEN ?1 AND ?2",
        NUMBERS(space, space + MOST_RUNS));
    return runs->is_counted = side_file_step(&file->side, query, &runs->count, err);
}

static bool advance(struct run_reader *reader, struct kv_file *file, struct error *err)
{
    while (!reader->unread.left && !reader->chunk.is_last) {
        bool ok = reader->chunk.id
                      ? kv_chunk_load_next(file, reader->space, &reader->chunk, err)
                      : kv_chunk_load(file, reader->space, span_of(&reader->chunk.bound),
                                      &reader->chunk, err);
        if (!ok)
            return false;
        reader->unread = span_cursor(span_of(&reader->chunk.entries));
    }
    reader->key = (struct span){0};
    if (!reader->unread.left)
        return true;
    reader->key = take_span(&reader->unread);
    reader->value = take_span(&reader->unread);
    return !reader->unread.failed || kv_file_damaged(file, err);
}

static bool precedes(const struct run_reader *a, const struct run_reader *b)
{
    return a->key.bytes && (!b->key.bytes || span_compare(a->key, b->key) < 0);
}

/* Restores a binary heap whose item at `at` may be too large. */
static void sift_down(struct run_reader **heap, size_t size, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], heap[at]))
            return;
        struct run_reader *moved = heap[at];
        heap[at] = heap[child];
        heap[child] = moved;
    }
}

static bool merge_readers(struct kv_merge *merge, struct run_reader *readers, size_t size,
                          struct error *err)
{
    struct run_reader *heap[MOST_RUNS];
    for (size_t i = 0; i < size; i++) {
        heap[i] = &readers[i];
        heap[i]->space = merge->space + 1 + (int64_t)i;
        if (!advance(heap[i], merge->file, err))
            return false;
    }
    for (size_t i = size / 2; i--;)
        sift_down(heap, size, i);
    for (struct span old; size && heap[0]->key.bytes; sift_down(heap, size, 0)) {
        if (!kv_merge_remove(merge, heap[0]->key, &old, err))
            return false;
        kv_merge_add(merge, heap[0]->key, heap[0]->value);
        if (!advance(heap[0], merge->file, err))
            return false;
    }
    return true;
}

bool kv_runs_merge(struct kv_runs *runs, struct kv_file *file, int64_t space, struct error *err)
{
    if (!count(runs, file, space, err))
        return false;
    if (!runs->count)
        return true;
    size_t size = (size_t)runs->count;
    struct run_reader *readers = memory_zeroed(size, sizeof *readers);
    struct kv_merge merge = kv_merge_begin(file, space);
    bool ok = kv_merge_end(
        &merge, kv_file_begin(file, err) && merge_readers(&merge, readers, size, err), err);
    for (size_t i = 0; i < size; i++)
        kv_chunk_free(&readers[i].chunk);
    free(readers);
    *runs = (struct kv_runs){.is_counted = true, .rewritten_bytes = merge.bytes_read + runs->bytes};
    return ok && side_file_step(&file->side,
                                side_file_prepare(&file->side,
                                                  "DELETE FROM chunks WHERE space BETWEEN ? AND ?",
                                                  NUMBERS(space + 1, space + MOST_RUNS)),
                                NULL, err);
}

bool kv_runs_choose(struct kv_runs *runs, struct kv_file *file, int64_t space, size_t bytes,
                    bool only_inserts, int64_t *chosen, struct error *err)
{
    enum { LEAST_RUN_BYTES = 32 << 10 };
    bool makes_run = only_inserts && bytes >= LEAST_RUN_BYTES && runs->rewritten_bytes > bytes;
    if (!count(runs, file, space, err) ||
        ((!makes_run || runs->count == MOST_RUNS || runs->bytes > runs->rewritten_bytes) &&
         !kv_runs_merge(runs, file, space, err)))
        return false;
    runs->bytes += makes_run ? bytes : 0;
    *chosen = makes_run ? space + ++runs->count : space;
    return true;
}
