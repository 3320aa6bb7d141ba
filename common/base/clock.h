/* clock.h: the time, and waiting for it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Milliseconds since 1970. */
int64_t clock_wall_ms(void);

/* Such as 2024-03-01T12:00:05Z. */
struct clock_text {
    char text[32];
};
struct clock_text clock_text(int64_t wall_ms);

/* A zone is a name such as Asia/Shanghai, or an offset such as +08:00. clock_adopt_zone makes it
 * the zone of localtime; call it before any thread starts. */
bool clock_knows_zone(const char *zone);
void clock_adopt_zone(const char *zone);

/* For durations and deadlines: never steps back. */
int64_t clock_steady_us(void);
int64_t clock_steady_ms(void);

/* A condition variable that is timed by the steady clock. The wait returns false once the deadline
 * has passed. */
void condition_init(pthread_cond_t *condition);
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_us);

struct buffer;
/* Such as "3 h 5 min". */
void add_duration(struct buffer *out, int64_t duration_ms);
