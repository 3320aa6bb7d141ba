#include "sinks/database/lanes.h"

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "sinks/database/apply.h"

struct lane {
    struct lanes *lanes;
    pthread_t thread;
    struct link *link;
    struct segment segment;
    uint64_t turn; /* how many must have committed before it */
    bool has_thread, is_busy, is_written;
};

struct lanes {
    struct hookup hookup;
    struct store *store;
    struct lane *items;
    size_t count;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint64_t submitted, approved, committed;
    bool last_is_alone, has_failed, is_ending, is_retracting;
    struct error failure;
};

struct lanes *lanes_new(const struct job *job, struct store *store)
{
    struct lanes *lanes = memory_zeroed(1, sizeof *lanes);
    *lanes = (struct lanes){.hookup = {job, cancel_new(NULL), true},
                            .store = store,
                            .items = memory_zeroed((size_t)job->speed.channel, sizeof(struct lane)),
                            .count = (size_t)job->speed.channel,
                            .mutex = PTHREAD_MUTEX_INITIALIZER};
    condition_init(&lanes->changed);
    return lanes;
}

void lanes_free(struct lanes *lanes)
{
    pthread_mutex_lock(&lanes->mutex);
    lanes->is_ending = true;
    bool is_running = lanes->committed < lanes->submitted;
    pthread_cond_broadcast(&lanes->changed);
    pthread_mutex_unlock(&lanes->mutex);
    if (is_running)
        cancel_request(lanes->hookup.cancel);
    for (size_t i = 0; i < lanes->count; i++) {
        if (lanes->items[i].has_thread)
            pthread_join(lanes->items[i].thread, NULL);
        segment_free(&lanes->items[i].segment);
    }
    cancel_free(lanes->hookup.cancel);
    pthread_cond_destroy(&lanes->changed);
    free(lanes->items);
    free(lanes);
}

static bool is_abandoned(const struct lane *lane)
{
    const struct lanes *lanes = lane->lanes;
    return lanes->has_failed || lanes->is_ending ||
           (lanes->is_retracting && lane->turn >= lanes->approved);
}

static bool await_approval(struct lane *lane, struct error *err)
{
    struct lanes *lanes = lane->lanes;
    pthread_mutex_lock(&lanes->mutex);
    lane->is_written = true;
    pthread_cond_broadcast(&lanes->changed);
    while (lanes->approved <= lane->turn && !is_abandoned(lane))
        pthread_cond_wait(&lanes->changed, &lanes->mutex);
    bool is_approved = lanes->approved > lane->turn;
    pthread_mutex_unlock(&lanes->mutex);
    return is_approved || error_set(err, ERROR_CANCELLED, "the batch has been taken back");
}

/* False at the deadline, or if the turn will never come. 0 is no deadline. */
static bool await_turn(struct lane *lane, int64_t deadline_us, struct error *err)
{
    struct lanes *lanes = lane->lanes;
    pthread_mutex_lock(&lanes->mutex);
    while (lanes->committed < lane->turn && !is_abandoned(lane))
        if (!deadline_us)
            pthread_cond_wait(&lanes->changed, &lanes->mutex);
        else if (!condition_wait_until(&lanes->changed, &lanes->mutex, deadline_us))
            break;
    bool has_come = lanes->committed == lane->turn;
    pthread_mutex_unlock(&lanes->mutex);
    return has_come || error_set(err, ERROR_CANCELLED, "an earlier batch has not committed");
}

/* A connection that has just met rejections expects more. */
static bool begin(struct lane *lane, enum care care, struct error *err)
{
    const struct hookup *hookup = &lane->lanes->hookup;
    return link_ready(&lane->link, hookup, PURPOSE_ROWS, err) &&
           link_run(lane->link, err, "BEGIN") &&
           segment_apply(&lane->segment, lane->link, hookup->job,
                         lane->link->usual_gap ? CARE_EXACTLY : care, err);
}

static bool finish(struct lane *lane, bool ok, struct error *err)
{
    if (ok && await_approval(lane, err))
        return store_commit(lane->lanes->store, lane->link, &lane->segment.records, err);
    return lane->link && link_finish(lane->link, false, err);
}

/* A note that only the commit removes tells a later run that a repeat would do harm. */
static bool run_irrevocably(struct lane *lane, struct error *err)
{
    bool ok = link_ready(&lane->link, &lane->lanes->hookup, PURPOSE_ROWS, err) &&
              store_check_claim(lane->lanes->store, lane->link, err);
    MAP_EACH(note, &lane->segment.unsafe) {
        ok = ok && link_run(lane->link, err, "BEGIN") &&
             store_commit_one(lane->lanes->store, lane->link, note->key, "{}", err);
        segment_put_record(&lane->segment, note->key, NULL);
    }
    /* Without a second try, only a row at a time finds those at fault. */
    bool is_tolerant = limits_tolerate(&lane->lanes->hookup.job->error_limit);
    return ok && finish(lane, begin(lane, is_tolerant ? CARE_EXACTLY : CARE_STEADY, err), err);
}

static bool is_rejected(const struct lane *lane)
{
    return lane->link && fault_is_rejection(lane->link->fault);
}

/* The server cannot see that a lane waits for its turn, so one whose locks are what an earlier lane
 * waits for has to let go by itself. A lock that is met in company is tried again alone. */
static bool run_segment(struct lane *lane, struct error *err)
{
    enum { PATIENCE_US = 5000000 };
    if (lane->segment.is_irrevocable)
        return run_irrevocably(lane, err);
    bool is_written = begin(lane, CARE_HASTY, err);
    if (!is_written && is_rejected(lane)) {
        link_roll_back(lane->link);
        is_written = begin(lane, CARE_EXACTLY, err);
    }
    if (is_written && await_turn(lane, clock_steady_us() + PATIENCE_US, err))
        return finish(lane, true, err);
    if (!is_written && (!lane->link || lane->link->fault != FAULT_CONTENTION))
        return finish(lane, false, err);
    link_roll_back(lane->link);
    if (!await_turn(lane, 0, err))
        return false;
    return finish(lane, begin(lane, CARE_EXACTLY, err), err);
}

static void *run_lane(void *argument)
{
    struct lane *lane = argument;
    struct lanes *lanes = lane->lanes;
    mysql_thread_init();
    pthread_mutex_lock(&lanes->mutex);
    while (!lanes->is_ending) {
        if (!lane->is_busy) {
            pthread_cond_wait(&lanes->changed, &lanes->mutex);
            continue;
        }
        pthread_mutex_unlock(&lanes->mutex);
        struct error err;
        bool ok = run_segment(lane, &err);
        /* A lane that fails waits, so that the failure that counts is the first. */
        if (!ok && await_turn(lane, 0, &(struct error){0}) && lane->link)
            store_explain(lanes->store, lane->link, &err);
        pthread_mutex_lock(&lanes->mutex);
        if (!ok && !is_abandoned(lane)) {
            lanes->failure = err;
            lanes->has_failed = true;
        }
        lanes->committed += ok;
        lane->is_busy = lane->is_written = false;
        pthread_cond_broadcast(&lanes->changed);
    }
    pthread_mutex_unlock(&lanes->mutex);
    link_close(&lane->link);
    mysql_thread_end();
    return NULL;
}

/* Lets go of the mutex. */
static bool report(struct lanes *lanes, struct error *err)
{
    bool ok = !lanes->has_failed;
    if (!ok)
        *err = lanes->failure;
    pthread_mutex_unlock(&lanes->mutex);
    return ok;
}

static struct lane *free_lane(struct lanes *lanes, bool is_alone)
{
    if ((is_alone || lanes->last_is_alone) && lanes->committed < lanes->submitted)
        return NULL;
    for (size_t i = 0; i < lanes->count; i++)
        if (!lanes->items[i].is_busy)
            return &lanes->items[i];
    return NULL;
}

static bool runs_alone(const struct segment *segment)
{
    return segment->has_changes || segment->is_irrevocable || !segment->rows;
}

/* Only the caller's thread changes what these two look at. */
bool lanes_are_approved(struct lanes *lanes)
{
    return lanes->approved == lanes->submitted;
}

bool lanes_have_room(struct lanes *lanes, const struct segment *segment)
{
    return lanes->submitted - lanes->approved <
           (runs_alone(segment) || lanes->last_is_alone ? 1 : lanes->count);
}

bool lanes_submit(struct lanes *lanes, struct segment *segment, struct error *err)
{
    bool is_alone = runs_alone(segment);
    struct lane *lane = NULL;
    pthread_mutex_lock(&lanes->mutex);
    while (!lanes->has_failed && !(lane = free_lane(lanes, is_alone)))
        pthread_cond_wait(&lanes->changed, &lanes->mutex);
    if (!lane)
        return report(lanes, err);
    struct segment spent = lane->segment;
    lane->segment = *segment;
    lane->lanes = lanes;
    lane->turn = lanes->submitted++;
    lane->is_busy = true;
    lanes->last_is_alone = is_alone;
    if (!lane->has_thread)
        thread_start(&lane->thread, run_lane, lane);
    lane->has_thread = true;
    uint64_t number = segment->number;
    pthread_cond_broadcast(&lanes->changed);
    pthread_mutex_unlock(&lanes->mutex);
    *segment = spent;
    segment_reset(segment, number + 1);
    return true;
}

static struct lane *next_to_approve(struct lanes *lanes)
{
    for (size_t i = 0; i < lanes->count; i++)
        if (lanes->items[i].is_written && lanes->items[i].turn == lanes->approved)
            return &lanes->items[i];
    return NULL;
}

bool lanes_written(struct lanes *lanes, bool waits, struct segment **segment, struct error *err)
{
    struct lane *lane;
    pthread_mutex_lock(&lanes->mutex);
    while (!(lane = next_to_approve(lanes)) && waits && !lanes->has_failed)
        pthread_cond_wait(&lanes->changed, &lanes->mutex);
    *segment = lane ? &lane->segment : NULL;
    return report(lanes, err);
}

void lanes_approve(struct lanes *lanes)
{
    pthread_mutex_lock(&lanes->mutex);
    lanes->approved++;
    pthread_cond_broadcast(&lanes->changed);
    pthread_mutex_unlock(&lanes->mutex);
}

bool lanes_retract(struct lanes *lanes)
{
    bool is_undone = true;
    pthread_mutex_lock(&lanes->mutex);
    lanes->is_retracting = true;
    pthread_cond_broadcast(&lanes->changed);
    for (struct lane *lane = lanes->items; lane < lanes->items + lanes->count; lane++) {
        while (lane->is_busy)
            pthread_cond_wait(&lanes->changed, &lanes->mutex);
        is_undone &= lane->turn < lanes->approved || !lane->segment.unsafe.count;
    }
    lanes->submitted = lanes->approved;
    lanes->is_retracting = false;
    pthread_mutex_unlock(&lanes->mutex);
    return is_undone;
}

bool lanes_await(struct lanes *lanes, struct error *err)
{
    pthread_mutex_lock(&lanes->mutex);
    uint64_t wanted = lanes->approved;
    while (lanes->committed < wanted && !lanes->has_failed)
        pthread_cond_wait(&lanes->changed, &lanes->mutex);
    bool have_committed = lanes->committed >= wanted;
    return report(lanes, err) || have_committed;
}

bool lanes_check(struct lanes *lanes, struct error *err)
{
    pthread_mutex_lock(&lanes->mutex);
    return report(lanes, err);
}
