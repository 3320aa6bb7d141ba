#include "common/base/thread.h"

#include <string.h>
#include <unistd.h>

#include "common/base/log.h"

void thread_start(pthread_t *thread, void *(*body)(void *argument), void *argument)
{
    int failure = pthread_create(thread, NULL, body, argument);
    if (!failure)
        return;
    log_error("cannot start a thread: %s. Raise the limit on processes, or lower speed.channel",
              strerror(failure));
    _exit(1);
}
