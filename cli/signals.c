#include "cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "cli/commands.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/thread.h"

enum { GRACE_MS = 30000, REPEAT_MS = 500 };

struct signals {
    struct cancel *cancel;
    sigset_t set;
    pthread_t thread;
    atomic_bool finishing;
    int received;
};

static void *watch(void *argument)
{
    struct signals *signals = argument;
    int number = 0;
    sigwait(&signals->set, &number);
    if (signals->finishing)
        return NULL;
    signals->received = number;
    cancel_request(signals->cancel);
    log_info("stopping on %s", number == SIGINT ? "SIGINT" : "SIGTERM");

    /* Tools such as timeout send one signal twice: to the process and to its group. */
    bool gave_up = false;
    for (int64_t start_ms = clock_steady_ms(); !gave_up && !signals->finishing;) {
        int again = sigtimedwait(&signals->set, NULL, &(struct timespec){.tv_sec = 1});
        gave_up = clock_steady_ms() - start_ms > (again > 0 ? REPEAT_MS : GRACE_MS);
    }
    if (signals->finishing)
        return NULL;
    log_error(
        "stopped without waiting for the sink; the next run resumes from the last checkpoint");
    _exit(EXIT_SIGNAL + number);
}

struct signals *signals_watch(struct cancel *cancel)
{
    struct signals *signals = memory_zeroed(1, sizeof *signals);
    signals->cancel = cancel;
    sigemptyset(&signals->set);
    sigaddset(&signals->set, SIGINT);
    sigaddset(&signals->set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals->set, NULL);
    thread_start(&signals->thread, watch, signals);
    return signals;
}

int signals_finish(struct signals *signals)
{
    signals->finishing = true;
    pthread_kill(signals->thread, SIGINT);
    pthread_join(signals->thread, NULL);
    int received = signals->received;
    free(signals);
    return received;
}
