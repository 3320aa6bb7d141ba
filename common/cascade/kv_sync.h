/* kv_sync.h: lets the cascade store do without syncing its commits.
 *
 * What is written but not synced outlasts the process, though not the machine. So before the first
 * write, a marker file with the machine's boot id is made durable, and it is removed once the store
 * has been synced and closed. A marker from another boot means that the store may be torn. */
#pragma once

#include "common/base/error.h"

/* All zeros is a store that has not been written to. */
struct kv_sync {
    char *marker; /* its path, once it is made */
    int file;     /* the store's, once there is a marker */
};

bool kv_sync_may_be_torn(const char *directory);
/* Call it before each write. It makes the store's file too, which only its owner may read. */
bool kv_sync_begin(struct kv_sync *sync, const char *directory, struct error *err);
/* Starts writing the store to the disk, so that closing it does not take long. */
void kv_sync_start_writeback(const struct kv_sync *sync);
/* Call it once the store is closed. If it cannot be synced, the marker stays. */
void kv_sync_end(struct kv_sync *sync);
