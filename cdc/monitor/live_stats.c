#include "cdc/monitor/live_stats.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/state/state.h"

/* The file is overwritten in place, since a rename would flush the disk. The hash detects a torn
 * read. */
struct stats_file {
    struct live_stats live_stats;
    uint64_t hash;
};

static uint64_t hash_of(const struct live_stats *live_stats)
{
    return hash_bytes(HASH_START, live_stats, sizeof *live_stats);
}

static int open_in(const char *directory, int flags)
{
    char *path = state_path(directory, LIVE_STATS_FILE);
    int fd = open(path, flags | O_CLOEXEC, 0666);
    free(path);
    return fd;
}

void live_stats_save(const struct live_stats *live_stats, const char *directory)
{
    int fd = open_in(directory, O_WRONLY | O_CREAT);
    if (fd < 0)
        return;
    file_write_all(fd, &(struct stats_file){*live_stats, hash_of(live_stats)},
                   sizeof(struct stats_file));
    close(fd);
}

void live_stats_load(struct live_stats *live_stats, const char *directory)
{
    enum { TRIES = 3, FRESH_MS = 5 * SAMPLE_INTERVAL_MS };
    struct stats_file file;
    int fd = open_in(directory, O_RDONLY);
    *live_stats = (struct live_stats){0};
    if (fd < 0)
        return;
    for (int i = 0; i < TRIES && !live_stats->time_ms; i++)
        if (file_read_at(fd, &file, sizeof file, 0) && file.hash == hash_of(&file.live_stats) &&
            file.live_stats.time_ms > clock_wall_ms() - FRESH_MS &&
            (uint64_t)file.live_stats.sample_count <= MOST_SAMPLES)
            *live_stats = file.live_stats;
    close(fd);
}

void live_stats_remove(const char *directory)
{
    char *path = state_path(directory, LIVE_STATS_FILE);
    unlink(path);
    free(path);
}
