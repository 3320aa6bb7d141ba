#include "cdc/pipeline/saver.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/base/thread.h"
#include "common/model/records.h"

enum { LOOK_INTERVAL_US = 200000, SAVE_GAP_US = 400000 };

struct saver {
    struct state *state;
    struct sink *sink;
    struct cancel *cancel;
    struct milestone *saved;
    pthread_t thread;
    atomic_bool is_alive, has_failed;
    struct error failure;
    bool has_request;

    pthread_mutex_t mutex;
    pthread_cond_t has_work, has_saved;
    struct map waiting;
    struct milestone reached; /* with those records */
    int64_t began_us;         /* the last save; 0 before the first */
    bool is_saving, is_hurried, is_ending;
};

static int64_t save_due_us(const struct saver *saver)
{
    if (!saver->waiting.count || saver->has_failed)
        return INT64_MAX;
    return saver->is_hurried || saver->is_ending ? 0 : saver->began_us + SAVE_GAP_US;
}

/* Lets go of the mutex meanwhile. */
static void save(struct saver *saver)
{
    struct sink *sink = saver->sink;
    struct map records = saver->waiting;
    struct milestone reached = saver->reached;
    saver->waiting = (struct map){0};
    saver->began_us = clock_steady_us();
    saver->is_saving = true;
    pthread_mutex_unlock(&saver->mutex);
    bool ok = (!sink->ops->sync || sink->ops->sync(sink, &saver->failure)) &&
              state_write(saver->state, &records, &saver->failure);
    if (ok)
        *saver->saved = reached;
    ok = ok && (!sink->ops->settle || sink->ops->settle(sink, reached.sequence, &saver->failure));
    map_free(&records, free);
    pthread_mutex_lock(&saver->mutex);
    saver->has_failed = !ok;
    saver->is_saving = false;
    pthread_cond_signal(&saver->has_saved);
}

/* The same. */
static void look_around(struct saver *saver)
{
    bool looks = saver->saved->is_underway && !saver->has_failed;
    pthread_mutex_unlock(&saver->mutex);
    if (atomic_exchange(&saver->is_alive, false))
        lock_show_life(state_lock(saver->state));
    saver->has_request |= looks && state_has_record(saver->state, RECORD_REQUEST);
    if (saver->has_request)
        cancel_request(saver->cancel);
    pthread_mutex_lock(&saver->mutex);
}

static void *run(void *argument)
{
    struct saver *saver = argument;
    pthread_mutex_lock(&saver->mutex);
    for (int64_t look_due_us = 0; !saver->is_ending || !save_due_us(saver);) {
        int64_t now_us = clock_steady_us(), due_us = save_due_us(saver);
        if (now_us >= look_due_us) {
            look_around(saver);
            look_due_us = clock_steady_us() + LOOK_INTERVAL_US;
        } else if (now_us >= due_us) {
            save(saver);
        } else {
            condition_wait_until(&saver->has_work, &saver->mutex,
                                 due_us < look_due_us ? due_us : look_due_us);
        }
    }
    pthread_mutex_unlock(&saver->mutex);
    return NULL;
}

struct saver *saver_start(struct state *state, struct sink *sink, struct cancel *cancel,
                          struct milestone *saved)
{
    struct saver *saver = memory_zeroed(1, sizeof *saver);
    *saver = (struct saver){.state = state,
                            .sink = sink,
                            .cancel = cancel,
                            .saved = saved,
                            .mutex = PTHREAD_MUTEX_INITIALIZER};
    condition_init(&saver->has_work);
    condition_init(&saver->has_saved);
    thread_start(&saver->thread, run, saver);
    return saver;
}

static bool is_behind(const struct saver *saver)
{
    if (saver->has_failed)
        return false;
    if (saver->is_hurried)
        return saver->is_saving || saver->waiting.count;
    return saver->is_saving && clock_steady_us() > saver->began_us + SAVE_GAP_US;
}

bool saver_submit(struct saver *saver, const struct milestone *reached, bool waits,
                  struct error *err)
{
    pthread_mutex_lock(&saver->mutex);
    if (waits || !saver->waiting.count)
        pthread_cond_signal(&saver->has_work);
    state_move_staged(saver->state, &saver->waiting);
    saver->reached = *reached;
    saver->is_hurried = waits;
    while (is_behind(saver))
        pthread_cond_wait(&saver->has_saved, &saver->mutex);
    pthread_mutex_unlock(&saver->mutex);
    return saver_check(saver, err);
}

bool saver_check(struct saver *saver, struct error *err)
{
    saver->is_alive = true;
    if (!saver->has_failed)
        return true;
    *err = saver->failure;
    return false;
}

bool saver_finish(struct saver *saver)
{
    pthread_mutex_lock(&saver->mutex);
    saver->is_ending = true;
    pthread_cond_signal(&saver->has_work);
    pthread_mutex_unlock(&saver->mutex);
    pthread_join(saver->thread, NULL);
    bool has_request = saver->has_request;
    map_free(&saver->waiting, free);
    pthread_cond_destroy(&saver->has_work);
    pthread_cond_destroy(&saver->has_saved);
    free(saver);
    return has_request;
}
