#include "common/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_write_all(int fd, const void *bytes, size_t length)
{
    for (const char *next = bytes; length;) {
        ssize_t written = write(fd, next, length);
        if (written >= 0) {
            next += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) { /* a parent process may hand us a non-blocking pipe */
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

bool file_read_at(int fd, void *bytes, size_t length, uint64_t offset)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = pread(fd, (char *)bytes + done, length - done, (off_t)(offset + done));
        if (got == 0)
            errno = ENODATA;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/* Closes without disturbing errno, and passes `ok` through. */
static bool close_after(int fd, bool ok)
{
    int cause = errno;
    close(fd);
    errno = cause;
    return ok;
}

bool file_load(const char *path, size_t limit, struct buffer *out)
{
    enum { STEP_BYTES = 16 << 10 };
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    for (size_t total = 0; total <= limit;) {
        ssize_t got = read(fd, buffer_reserve(out, STEP_BYTES), STEP_BYTES);
        if (got <= 0)
            return close_after(fd, got == 0);
        out->length += (size_t)got;
        total += (size_t)got;
    }
    errno = EFBIG;
    return close_after(fd, false);
}

bool file_is_absent(const char *path)
{
    return lstat(path, &(struct stat){0}) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

bool file_sync_parent(const char *path)
{
    char *copy = string_copy(path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(copy);
    return fd >= 0 && close_after(fd, fsync(fd) == 0 || errno == EINVAL);
}

static bool make_directory(const char *path, mode_t mode)
{
    return mkdir(path, mode) == 0 ? file_sync_parent(path) : errno == EEXIST;
}

bool file_make_parents(const char *path)
{
    char *copy = string_copy(path);
    bool ok = true;
    for (char *slash = copy; ok && *slash && (slash = strchr(slash + 1, '/')) && slash[1];) {
        *slash = '\0';
        ok = make_directory(copy, 0777);
        *slash = '/';
    }
    free(copy);
    return ok;
}

bool file_make_directories(const char *path)
{
    return file_make_parents(path) && make_directory(path, 0700);
}

int file_probe_directory(const char *directory, bool makes_parents)
{
    char *copy = string_copy(directory), *nearest = copy;
    while (makes_parents && access(nearest, F_OK) != 0 && errno == ENOENT && strlen(nearest) > 1)
        nearest = dirname(nearest);
    if (makes_parents && access(nearest, F_OK) != 0 && errno == ENOENT)
        nearest = ".";
    /* A file without a name changes nothing, but not every file system has those. */
    struct buffer path = {0};
    buffer_printf(&path, "%s/.tailrace-XXXXXX", nearest);
    int fd = open(nearest, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EOPNOTSUPP && (fd = mkostemp(buffer_text(&path), O_CLOEXEC)) >= 0)
        unlink(path.data);
    bool ok = fd >= 0 && close_after(fd, file_write_all(fd, "\n", 1));
    int cause = errno;
    free(copy);
    buffer_free(&path);
    return ok ? 0 : cause;
}

static bool is_executable(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

bool file_is_program(const char *name)
{
    if (strchr(name, '/'))
        return is_executable(name);
    const char *directories = getenv("PATH");
    struct buffer path = {0};
    bool is_found = false;
    for (const char *next = directories ? directories : "/bin:/usr/bin"; !is_found && *next;) {
        size_t length = strcspn(next, ":");
        path.length = 0;
        buffer_printf(&path, "%.*s%s/%s", (int)length, next, length ? "" : ".", name);
        is_found = is_executable(buffer_text(&path));
        next += length + (next[length] == ':');
    }
    buffer_free(&path);
    return is_found;
}
