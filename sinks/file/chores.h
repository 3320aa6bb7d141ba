/* chores.h: what is to be done to files around a checkpoint, on the saver's thread. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "common/base/error.h"
#include "common/base/map.h"

struct chore {
    uint64_t sequence; /* of the checkpoint that has to be saved first */
    char *path;
    char *new_path; /* NULL to empty it */
};

/* Needs its mutex initialised, and the rest zeroed. */
struct chores {
    pthread_mutex_t mutex;
    struct map unsynced; /* paths */
    struct chore *items;
    size_t count;
};

void chores_free(struct chores *chores);

void chores_add_sync(struct chores *chores, const char *path);
/* For the next checkpoint. Takes the paths over. */
void chores_add(struct chores *chores, char *path, char *new_path);
/* That checkpoint has this number. */
void chores_date(struct chores *chores, uint64_t sequence);

bool chores_sync(struct chores *chores, struct error *err);
bool chores_settle(struct chores *chores, uint64_t sequence, struct error *err);

/* By errno. Returns false. */
bool file_failed(const char *path, enum error_kind kind, struct error *err);
