#include "cdc/tasks/schedule.h"

#include <assert.h>

#include "common/base/log.h"
#include "common/base/text.h"

#define FORCED "forced"

void schedule_init(struct schedule *schedule, const struct tasks *tasks)
{
    *schedule = (struct schedule){.tasks = tasks};
}

void schedule_free(struct schedule *schedule)
{
    task_store_close(&schedule->task_store);
    map_free(&schedule->summaries, pool_summary_free);
}

static struct task_state *find(const struct schedule *schedule, const struct task *task)
{
    return map_get(&schedule->task_store.task_states, task->name);
}

static struct task_state *change(struct schedule *schedule, const struct task *task)
{
    return task_store_touch(&schedule->task_store, task->name);
}

static void move_to(struct task_state *task_state, enum step step)
{
    task_state->step = step;
    string_replace(&task_state->failure, NULL);
}

static void release_from_pools(struct task_state *task_state)
{
    for (size_t i = 0; i < task_state->pools.count; i++)
        strings_include(&task_state->released_from, task_state->pools.items[i]);
    strings_free(&task_state->pools);
}

static void add_pool(struct task_state *task_state, const char *key)
{
    if (task_state->step >= STEP_RESUME) {
        release_from_pools(task_state);
        task_state->has_begun = false;
    }
    if (task_state->step >= STEP_RESUME || task_state->has_begun ||
        text_equal(task_state->skip_reason, FORCED))
        string_replace(&task_state->skip_reason, NULL);
    if (task_state->step >= STEP_RESUME || task_state->has_begun || task_state->failure)
        move_to(task_state, STEP_STOP);
    strings_include(&task_state->pools, key);
}

/* Stores the task's position and parents for `pool show`, since the job file may have changed. */
static void copy_place(struct schedule *schedule, size_t place)
{
    const struct task *task = &schedule->tasks->items[place];
    struct task_state *task_state = find(schedule, task);
    struct strings parents = {0};
    for (size_t i = 0; i < task->depends_on.count; i++)
        strings_include(&parents, task->depends_on.items[i]);
    bool is_same = task_state->place == place && task_state->depends_on.count == parents.count;
    for (size_t i = 0; is_same && i < parents.count; i++)
        is_same = text_equal(parents.items[i], task_state->depends_on.items[i]);
    if (!is_same)
        change(schedule, task)->place = place;
    strings_free(&task_state->depends_on);
    task_state->depends_on = parents;
}

static void take_up(struct schedule *schedule, const char *key, const struct pool_summary *summary)
{
    for (size_t i = 0; i < schedule->tasks->count; i++) {
        const struct task *task = &schedule->tasks->items[i];
        const struct task_state *task_state = find(schedule, task);
        if (!summary->has_task[i])
            continue;
        if (!task_state || !(strings_have(&task_state->pools, key) ||
                             strings_have(&task_state->released_from, key)))
            add_pool(change(schedule, task), key);
        copy_place(schedule, i);
    }
    if (summary->state != RELEASE_CLOSED && !map_get(&schedule->task_store.pools, key))
        task_store_note_pool(&schedule->task_store, key, false);
}

/* Removes the keys of pools that no longer exist. Returns whether there were any. */
static bool keep_known(struct strings *keys, const struct map *summaries)
{
    struct strings known = {0};
    for (size_t i = 0; i < keys->count; i++)
        if (map_get(summaries, keys->items[i]))
            strings_include(&known, keys->items[i]);
    bool has_shrunk = known.count < keys->count;
    strings_free(keys);
    *keys = known;
    return has_shrunk;
}

static void prune(struct schedule *schedule)
{
    struct task_store *task_store = &schedule->task_store;
    for (size_t i = task_store->task_states.count; i--;) {
        struct task_state *task_state = task_store->task_states.entries[i].value;
        bool is_gone = !map_get(&schedule->tasks->by_name, task_state->name);
        bool has_shrunk = keep_known(&task_state->pools, &schedule->summaries);
        if (keep_known(&task_state->released_from, &schedule->summaries) || has_shrunk)
            task_store_touch(task_store, task_state->name);
        if (is_gone && task_state->step != STEP_NONE)
            log_warning("the task %s has left the job while it was frozen. Resume it yourself",
                        task_state->name);
        if (is_gone || (task_state->step == STEP_NONE && !task_state->released_from.count))
            task_store_forget(task_store, task_state);
    }
    for (size_t i = task_store->pools.count; i--;)
        if (!map_get(&schedule->summaries, task_store->pools.entries[i].key))
            task_store_forget_pool(task_store, task_store->pools.entries[i].key);
}

void schedule_adopt(struct schedule *schedule, struct map *summaries)
{
    map_free(&schedule->summaries, pool_summary_free);
    schedule->summaries = *summaries;
    *summaries = (struct map){0};
    prune(schedule);
    MAP_EACH(entry, &schedule->summaries)
        take_up(schedule, entry->key, entry->value);
}

/* The pool that is furthest from release decides. A task whose pools are gone, as after a reset,
 * counts as abandoned. */
static enum release release_of(const struct schedule *schedule, const struct task_state *task_state)
{
    enum release state = RELEASE_ABANDONED;
    for (size_t i = 0; i < task_state->pools.count; i++) {
        const struct pool_summary *summary =
            map_get(&schedule->summaries, task_state->pools.items[i]);
        state = summary && summary->state < state ? summary->state : state;
    }
    return state;
}

static bool awaits_parent(const struct schedule *schedule, const struct task *task)
{
    for (size_t i = 0; i < task->parent_count; i++) {
        const struct task_state *parent = find(schedule, &schedule->tasks->items[task->parents[i]]);
        if (parent && parent->step < STEP_RESUME)
            return true;
    }
    return false;
}

static void finish(struct task_state *task_state)
{
    move_to(task_state, STEP_NONE);
    release_from_pools(task_state);
}

enum step schedule_advance(struct schedule *schedule, const struct task *task)
{
    struct task_state *task_state = find(schedule, task);
    if (!task_state || task_state->is_running || task_state->step == STEP_NONE)
        return STEP_NONE;
    if (task_state->step == STEP_STOP && !task_state->failure)
        return STEP_STOP;
    enum release state = release_of(schedule, task_state);
    if (state == RELEASE_NOT_YET ||
        (task_state->step < STEP_RESUME && awaits_parent(schedule, task)))
        return STEP_NONE;
    if (task_state->step == STEP_STOP) /* a task whose stop failed may have run */
        move_to(change(schedule, task), STEP_RERUN);
    if (task_state->step == STEP_RERUN && !task_state->skip_reason && state == RELEASE_ABANDONED)
        task_state->skip_reason = string_copy("abandoned");
    if (task_state->step == STEP_RERUN && task_state->skip_reason)
        move_to(change(schedule, task), STEP_RESUME);
    if (task_state->step == STEP_RESUME && !task->commands[STEP_RESUME].count)
        finish(change(schedule, task));
    return task_state->failure ? STEP_NONE : task_state->step;
}

void schedule_begin(struct schedule *schedule, const struct task *task)
{
    struct task_state *task_state = change(schedule, task);
    assert(!task_state->is_running && task_state->step != STEP_NONE);
    task_state->is_running = true;
    task_state->has_begun |= task_state->step == STEP_RERUN;
}

void schedule_interrupt(struct schedule *schedule, const struct task *task)
{
    change(schedule, task)->is_running = false;
}

void schedule_end(struct schedule *schedule, const struct task *task, enum step step,
                  const char *failure, bool had_nothing_run)
{
    struct task_state *task_state = change(schedule, task);
    task_state->is_running = false;
    if (task_state->step != step) /* a new pool has come meanwhile */
        return;
    if (had_nothing_run && !task_state->has_begun)
        string_replace(&task_state->skip_reason, "nothing had run");
    if (failure)
        string_replace(&task_state->failure, failure);
    else if (step == STEP_RESUME)
        finish(task_state);
    else
        move_to(task_state, step + 1);
}

bool schedule_cancels_rerun(const struct schedule *schedule, const struct task *task)
{
    const struct task_state *task_state = find(schedule, task);
    return task_state->step != STEP_RERUN || task_state->skip_reason;
}

static void retry_or_force(struct task_state *task_state, bool forces)
{
    if (!forces)
        string_replace(&task_state->failure, NULL);
    else if (task_state->step == STEP_STOP && task_state->failure)
        move_to(task_state, STEP_RERUN);
    else if (task_state->step < STEP_RESUME)
        string_replace(&task_state->skip_reason, FORCED);
    else if (task_state->failure)
        finish(task_state);
}

void schedule_retry_or_force(struct schedule *schedule, const char *pool_key,
                             const struct strings *names, bool forces)
{
    MAP_EACH(entry, &schedule->task_store.task_states) {
        const struct task_state *task_state = entry->value;
        if (strings_have(&task_state->pools, pool_key) &&
            (names->count ? strings_have(names, task_state->name) : task_state->failure != NULL))
            retry_or_force(task_store_touch(&schedule->task_store, task_state->name), forces);
    }
}

const struct pool_summary *schedule_oldest_pool(const struct schedule *schedule,
                                                const struct task *task)
{
    const struct strings *keys = &find(schedule, task)->pools;
    return keys->count ? map_get(&schedule->summaries, keys->items[0]) : NULL;
}
