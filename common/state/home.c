#include "common/state/home.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/state/state.h"

bool home_read(const char *directory, char **id, struct error *err)
{
    char *path = state_path(directory, HOME_FILE);
    struct buffer text = {0};
    bool ok =
        file_is_absent(path) || file_load(path, sizeof(struct uuid_text), &text) ||
        error_set(err, ERROR_FATAL, "cannot read %s: %s. Check the disk and the file's permissions",
                  path, strerror(errno));
    *id = ok && text.length ? buffer_take(&text) : NULL;
    buffer_free(&text);
    free(path);
    return ok;
}

char *home_make(const char *directory, struct error *err)
{
    struct uuid_text id = random_uuid();
    char *path = state_path(directory, HOME_FILE);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    bool ok = (fd >= 0 && file_write_all(fd, id.text, strlen(id.text)) && fsync(fd) == 0 &&
               file_sync_parent(path)) ||
              error_set(err, ERROR_FATAL, "cannot write %s: %s. Check the disk and its free space",
                        path, strerror(errno));
    if (fd >= 0)
        close(fd);
    free(path);
    return ok ? string_copy(id.text) : NULL;
}
