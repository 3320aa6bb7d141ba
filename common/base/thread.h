/* thread.h: starts a thread. Like memory, a lack of threads ends the process. */
#pragma once

#include <pthread.h>

void thread_start(pthread_t *thread, void *(*body)(void *argument), void *argument);
