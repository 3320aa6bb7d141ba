#include "cdc/monitor/vitals.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/state/state.h"

/* Written in place, since a rename would have the disk flush. The hash tells a torn read. */
struct image {
    struct vitals vitals;
    uint64_t hash;
};

static uint64_t hash_of(const struct vitals *vitals)
{
    return hash_bytes(HASH_START, vitals, sizeof *vitals);
}

static int open_in(const char *directory, int flags)
{
    char *path = state_path(directory, VITALS_FILE);
    int fd = open(path, flags | O_CLOEXEC, 0666);
    free(path);
    return fd;
}

void vitals_save(const struct vitals *vitals, const char *directory)
{
    int fd = open_in(directory, O_WRONLY | O_CREAT);
    if (fd < 0)
        return;
    file_write_all(fd, &(struct image){*vitals, hash_of(vitals)}, sizeof(struct image));
    close(fd);
}

void vitals_load(struct vitals *vitals, const char *directory)
{
    enum { TRIES = 3, FRESH_MS = 5 * SAMPLE_INTERVAL_MS };
    struct image image;
    int fd = open_in(directory, O_RDONLY);
    *vitals = (struct vitals){0};
    if (fd < 0)
        return;
    for (int i = 0; i < TRIES && !vitals->time_ms; i++)
        if (file_read_at(fd, &image, sizeof image, 0) && image.hash == hash_of(&image.vitals) &&
            image.vitals.time_ms > clock_wall_ms() - FRESH_MS &&
            (uint64_t)image.vitals.sample_count <= MOST_SAMPLES)
            *vitals = image.vitals;
    close(fd);
}

void vitals_remove(const char *directory)
{
    char *path = state_path(directory, VITALS_FILE);
    unlink(path);
    free(path);
}
