#include "common/cascade/kv_sync.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/state/state.h"

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

enum { MOST_ID_BYTES = 256, PRIVATE = 0600 };

bool kv_sync_may_be_torn(const char *directory)
{
    char *path = state_path(directory, CASCADE_MARKER_FILE);
    struct buffer marked = {0}, boot = {0};
    bool is_safe = file_is_absent(path) || (file_load(path, MOST_ID_BYTES, &marked) &&
                                            file_load(BOOT_ID_PATH, MOST_ID_BYTES, &boot) &&
                                            text_equal(buffer_text(&marked), buffer_text(&boot)));
    buffer_free(&marked);
    buffer_free(&boot);
    free(path);
    return !is_safe;
}

/* A marker that is there already is of this boot, so it is overwritten with the same bytes. */
static bool write_marker(const char *path)
{
    struct buffer boot = {0};
    file_load(BOOT_ID_PATH, MOST_ID_BYTES, &boot);
    int file = open(path, O_CREAT | O_WRONLY | O_CLOEXEC, PRIVATE);
    bool ok = file >= 0 && file_write_all(file, boot.data, boot.length) && file_sync_parent(path);
    if (file >= 0)
        close(file);
    buffer_free(&boot);
    return ok;
}

bool kv_sync_begin(struct kv_sync *sync, const char *directory, struct error *err)
{
    if (sync->marker)
        return true;
    char *marker = state_path(directory, CASCADE_MARKER_FILE),
         *path = state_path(directory, CASCADE_STORE_FILE);
    bool ok =
        (write_marker(marker) &&
         (sync->file = open(path, O_CREAT | O_WRONLY | O_CLOEXEC, PRIVATE)) >= 0) ||
        error_set(err, ERROR_FATAL,
                  "cannot use the cascade store in %s: %s. Check the disk, its free space and the "
                  "directory's permissions",
                  path, strerror(errno));
    string_replace(&sync->marker, ok ? marker : NULL);
    free(marker);
    free(path);
    return ok;
}

void kv_sync_start_writeback(const struct kv_sync *sync)
{
    sync_file_range(sync->file, 0, 0, SYNC_FILE_RANGE_WRITE);
}

void kv_sync_end(struct kv_sync *sync)
{
    if (!sync->marker)
        return;
    /* Syncing the directory makes the journal's removal durable before the marker's. */
    if (!fsync(sync->file) && file_sync_parent(sync->marker))
        unlink(sync->marker);
    close(sync->file);
    string_replace(&sync->marker, NULL);
}
