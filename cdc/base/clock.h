/* clock.h: the time, and waiting for it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Milliseconds since 1970. */
int64_t clock_wall_ms(void);

/* For durations and deadlines: never steps back. */
int64_t clock_steady_us(void);
int64_t clock_steady_ms(void);

/* A condition variable that is timed by the steady clock. The wait is false once it is too late. */
void condition_init(pthread_cond_t *condition);
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_us);
