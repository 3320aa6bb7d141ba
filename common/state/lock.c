#include "common/state/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/state/state.h"

enum { PID_DIGITS = 10 };

static struct lock open_with(const char *directory, int flags)
{
    char *path = state_path(directory, LOCK_FILE);
    struct lock lock = {.fd = open(path, flags | O_CLOEXEC, 0666)};
    free(path);
    return lock;
}

struct lock lock_open(const char *directory)
{
    return open_with(directory, O_RDONLY);
}

/* Writes the process id into the file. It keeps the file's time, since the last owner's position is
 * no fresher for being taken over. */
static void name_owner(const struct lock *lock)
{
    struct stat before;
    bool has_time = fstat(lock->fd, &before) == 0;
    dprintf(lock->fd, "%-*d", PID_DIGITS, (int)getpid());
    if (has_time)
        futimens(lock->fd, (struct timespec[]){before.st_atim, before.st_mtim});
}

/* The lock belongs to the open file description. A process-wide lock would be dropped as soon as
 * any thread had opened and closed the file to look at the state. */
bool lock_take(struct lock *lock, const char *directory, struct error *err)
{
    *lock = file_make_directories(directory) ? open_with(directory, O_RDWR | O_CREAT)
                                             : (struct lock){.fd = -1};
    if (lock->fd >= 0 && fcntl(lock->fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0) {
        name_owner(lock);
        return true;
    }
    if (!lock_is_held(lock))
        return error_set(err, ERROR_SETUP,
                         "cannot use %s as the state directory: %s. Choose another with --state",
                         directory, strerror(errno));
    char owner[PID_DIGITS + 1] = "";
    file_read_at(lock->fd, owner, PID_DIGITS, 0);
    return error_set(err, ERROR_SETUP,
                     "the state directory %s is in use by another tailrace (process %ld). Stop "
                     "that one, or give this job its own --state",
                     directory, strtol(owner, NULL, 10));
}

void lock_close(struct lock *lock)
{
    if (lock->fd >= 0)
        close(lock->fd);
    lock->fd = -1;
}

bool lock_is_held(const struct lock *lock)
{
    struct flock owner = {.l_type = F_WRLCK};
    return lock->fd >= 0 && fcntl(lock->fd, F_OFD_GETLK, &owner) == 0 && owner.l_type != F_UNLCK;
}

void lock_show_life(struct lock *lock)
{
    enum { INTERVAL_MS = 1000 };
    if (clock_steady_ms() < lock->next_sign_ms)
        return;
    lock->next_sign_ms = clock_steady_ms() + INTERVAL_MS;
    futimens(lock->fd, NULL);
}

int64_t lock_silence_ms(const struct lock *lock)
{
    struct stat info;
    return fstat(lock->fd, &info) == 0 ? clock_wall_ms() - info.st_mtime * 1000 : 0;
}
