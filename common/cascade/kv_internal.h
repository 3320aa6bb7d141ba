/* kv_internal.h: what the files of the key-value store share. Nothing else includes it. */
#pragma once

#include <pthread.h>

#include "common/cascade/kv_runs.h"
#include "common/cascade/kv_store.h"

/* A write in the buffer, which is followed there by its key and its value. */
struct buffered_write {
    uint64_t version;
    uint32_t key_length, value_length, group_length;
    uint8_t operation, writer;
};

struct write_reference {
    uint64_t key_start; /* the first eight bytes, as a number that sorts as they do */
    size_t offset;      /* in the buffer */
};

struct kv_space {
    struct kv_store *store;
    int64_t id;
    struct kv_runs runs;

    /* These describe the space's buffered writes, oldest first. */
    struct write_reference *writes;
    size_t write_count, write_capacity, write_bytes;
    bool needs_lookup; /* for the value that one of them replaces */
    struct kv_space *next_written;
    bool is_listed; /* in the store's list of written spaces */
    /* A hash set of the groups of the first `hashed_count` writes, which is made only for a read.
     */
    uint64_t *group_hashes;
    size_t hash_capacity, hashed_count;

    /* The chunk that was last read. It holds every key of the space from `cached_from` to its
     * bound. */
    struct kv_chunk cached;
    struct buffer cached_from;
    bool has_cached;
};

struct undo_log {
    struct buffer entries; /* those that are not in the file yet */
    int64_t space;         /* of the latest of them */
    struct store_versions newest;
};

struct obsolete_table {
    uint64_t id, version;
};

struct kv_store {
    pthread_mutex_t mutex;
    struct kv_file file;
    struct map spaces;
    bool has_failed;
    struct error failure;

    struct buffer buffer;
    struct kv_space *written; /* the spaces that have used the buffer */
    struct undo_log undo;

    uint64_t id, commits, latest_version;
    char *own_key;
    struct store_versions confirmed;
    struct obsolete_table *obsolete;
    size_t obsolete_count;
};

/* The bits of a space's id that number its runs, and those that number it within its table. */
enum { RUN_BITS = 9, TABLE_SHIFT = RUN_BITS + 10 };

/* All of these are called with the mutex held. */

/* kv_store.c: makes a failure stick, and passes `ok` through. */
bool kv_store_note(struct kv_store *store, bool ok, struct error *err);
struct kv_space *kv_store_find_space(struct kv_store *store, int64_t id);
/* Merges the write buffer into the file, and commits that. */
bool kv_store_save(struct kv_store *store, struct error *err);

/* kv_space.c */
bool kv_space_write(struct kv_space *space, const struct kv_write *write, struct error *err);
/* Merges the whole write buffer into the file. */
bool kv_spaces_flush(struct kv_store *store, struct error *err);
void kv_space_free(void *space);

/* kv_undo.c: logs that a write replaced `old`, whose bytes are NULL if the key had no entry. */
bool kv_undo_add(struct kv_space *space, const struct kv_write *write, struct span old,
                 struct error *err);
bool kv_undo_flush(struct kv_store *store, struct error *err);
/* Undoes the writes after these versions, by writes that have the given one. */
bool kv_undo_after(struct kv_store *store, const struct store_versions *kept,
                   struct kv_version version, struct error *err);
/* Deletes the parts of the log that have nothing after these versions. */
bool kv_undo_prune(struct kv_store *store, const struct store_versions *kept, struct error *err);
