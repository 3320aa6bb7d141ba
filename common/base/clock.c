#include "common/base/clock.h"
#include "common/base/buffer.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

static int64_t read_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_wall_ms(void)
{
    return read_us(CLOCK_REALTIME) / 1000;
}

struct clock_text clock_text(int64_t wall_ms)
{
    struct clock_text moment;
    strftime(moment.text, sizeof moment.text, "%FT%TZ",
             gmtime_r(&(time_t){wall_ms / 1000}, &(struct tm){0}));
    return moment;
}

int64_t clock_steady_us(void)
{
    return read_us(CLOCK_MONOTONIC);
}

int64_t clock_steady_ms(void)
{
    return clock_steady_us() / 1000;
}

void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_us)
{
    struct timespec deadline = {deadline_us / 1000000, deadline_us % 1000000 * 1000};
    return pthread_cond_timedwait(condition, mutex, &deadline) == 0;
}

static bool is_offset(const char *zone)
{
    const char *rest =
        *zone == '+' || *zone == '-' ? strptime(zone + 1, "%H:%M", &(struct tm){0}) : NULL;
    return rest && !*rest;
}

bool clock_knows_zone(const char *zone)
{
    char path[PATH_MAX];
    struct stat info;
    snprintf(path, sizeof path, "/usr/share/zoneinfo/%s", zone);
    return is_offset(zone) || !strcmp(zone, "UTC") ||
           (!strchr(zone, '.') && stat(path, &info) == 0 && S_ISREG(info.st_mode));
}

void clock_adopt_zone(const char *zone)
{
    char rule[32];
    snprintf(rule, sizeof rule, "LOCAL%c%.8s", *zone == '+' ? '-' : '+',
             zone + 1); /* POSIX counts westwards */
    setenv("TZ", is_offset(zone) ? rule : zone, true);
    tzset();
}

void add_duration(struct buffer *out, int64_t duration_ms)
{
    static const struct {
        int64_t ms;
        const char *name;
    } units[] = {{86400000, "d"}, {3600000, "h"}, {60000, "min"}, {1000, "s"}, {1, "ms"}};
    size_t i = 0;
    while (i + 1 < COUNT_OF(units) && duration_ms < units[i].ms)
        i++;
    buffer_printf(out, "%" PRId64 " %s", duration_ms / units[i].ms, units[i].name);
    if (units[i].ms > 1000 && duration_ms % units[i].ms >= units[i + 1].ms)
        buffer_printf(out, " %" PRId64 " %s", duration_ms % units[i].ms / units[i + 1].ms,
                      units[i + 1].name);
}
