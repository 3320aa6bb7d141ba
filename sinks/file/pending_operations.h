/* pending_operations.h: what is to be done to files around a checkpoint, on the checkpoint writer's
 * thread. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "common/base/error.h"
#include "common/base/map.h"

struct pending_op {
    uint64_t sequence; /* of the checkpoint that has to be saved first */
    char *path;
    char *new_path; /* NULL to empty it */
};

/* Needs its mutex initialised, and the rest zeroed. */
struct pending_ops {
    pthread_mutex_t mutex;
    struct map unsynced; /* paths */
    struct pending_op *items;
    size_t count;
};

void pending_ops_free(struct pending_ops *pending_ops);

void pending_ops_add_sync(struct pending_ops *pending_ops, const char *path);
/* For the next checkpoint. Takes the paths over. */
void pending_ops_add(struct pending_ops *pending_ops, char *path, char *new_path);
/* That checkpoint has this number. */
void pending_ops_date(struct pending_ops *pending_ops, uint64_t sequence);

bool pending_ops_sync(struct pending_ops *pending_ops, struct error *err);
bool pending_ops_settle(struct pending_ops *pending_ops, uint64_t sequence, struct error *err);

/* By errno. Returns false. */
bool file_failed(const char *path, enum error_kind kind, struct error *err);
