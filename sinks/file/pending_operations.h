/* pending_operations.h: the file operations that go with a checkpoint.
 *
 * The pipeline's thread queues them, and the checkpoint writer's thread carries them out: it syncs
 * files before the checkpoint is saved, and renames, empties or removes files after that. So
 * nothing that a restart could not undo happens ahead of the saved state. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "common/base/error.h"
#include "common/base/map.h"

enum pending_action { PENDING_RENAME, PENDING_EMPTY, PENDING_REMOVE };

struct pending_op {
    uint64_t sequence; /* of the checkpoint that has to be saved first */
    enum pending_action action;
    char *path;
    char *new_path; /* for a rename */
};

struct pending_ops {
    pthread_mutex_t mutex;
    struct map unsynced; /* paths */
    struct pending_op *items;
    size_t count;
};

void pending_ops_init(struct pending_ops *pending_ops);
void pending_ops_free(struct pending_ops *pending_ops);

void pending_ops_add_sync(struct pending_ops *pending_ops, const char *path);
/* Queues an action for the next checkpoint. Takes the paths over. */
void pending_ops_add(struct pending_ops *pending_ops, enum pending_action action, char *path,
                     char *new_path);
/* Gives that checkpoint's number to the operations that have none yet. */
void pending_ops_date(struct pending_ops *pending_ops, uint64_t sequence);

bool pending_ops_sync(struct pending_ops *pending_ops, struct error *err);
bool pending_ops_settle(struct pending_ops *pending_ops, uint64_t sequence, struct error *err);

/* Sets an error about the path from errno. Returns false. */
bool file_failed(const char *path, enum error_kind kind, struct error *err);
