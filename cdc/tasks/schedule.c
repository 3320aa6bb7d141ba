#include "cdc/tasks/schedule.h"

#include "common/base/log.h"
#include "common/base/text.h"

#define FORCED "forced"

static struct errand *find(const struct schedule *schedule, const struct task *task)
{
    return map_get(&schedule->agenda.errands, task->name);
}

static struct errand *change(struct schedule *schedule, const struct task *task)
{
    return agenda_touch(&schedule->agenda, task->name);
}

static void move_to(struct errand *errand, enum step step)
{
    errand->step = step;
    string_replace(&errand->failure, NULL);
}

static void serve_claims(struct errand *errand)
{
    for (size_t i = 0; i < errand->claims.count; i++)
        strings_include(&errand->served, errand->claims.items[i]);
    strings_free(&errand->claims);
}

static void add_claim(struct errand *errand, const char *key)
{
    if (errand->step >= STEP_RESUME) {
        serve_claims(errand);
        errand->has_begun = false;
    }
    if (errand->step >= STEP_RESUME || errand->has_begun || text_equal(errand->excuse, FORCED))
        string_replace(&errand->excuse, NULL);
    if (errand->step >= STEP_RESUME || errand->has_begun || errand->failure)
        move_to(errand, STEP_STOP);
    strings_include(&errand->claims, key);
}

/* The job file may have changed since the task was frozen. */
static void copy_place(struct schedule *schedule, size_t place)
{
    const struct task *task = &schedule->tasks->items[place];
    struct errand *errand = find(schedule, task);
    struct strings parents = {0};
    for (size_t i = 0; i < task->depends_on.count; i++)
        strings_include(&parents, task->depends_on.items[i]);
    bool is_same = errand->place == place && errand->depends_on.count == parents.count;
    for (size_t i = 0; is_same && i < parents.count; i++)
        is_same = text_equal(parents.items[i], errand->depends_on.items[i]);
    if (!is_same)
        change(schedule, task)->place = place;
    strings_free(&errand->depends_on);
    errand->depends_on = parents;
}

static void take_up(struct schedule *schedule, const char *key, const struct claim *claim)
{
    for (size_t i = 0; i < schedule->tasks->count; i++) {
        const struct task *task = &schedule->tasks->items[i];
        const struct errand *errand = find(schedule, task);
        if (!claim->has_task[i])
            continue;
        if (!errand || !(strings_have(&errand->claims, key) || strings_have(&errand->served, key)))
            add_claim(change(schedule, task), key);
        copy_place(schedule, i);
    }
    if (claim->state != CLAIM_CLOSED && !map_get(&schedule->agenda.pools, key))
        agenda_note_pool(&schedule->agenda, key, false);
}

/* Returns whether any went. */
static bool keep_known(struct strings *keys, const struct map *claims)
{
    struct strings known = {0};
    for (size_t i = 0; i < keys->count; i++)
        if (map_get(claims, keys->items[i]))
            strings_include(&known, keys->items[i]);
    bool has_shrunk = known.count < keys->count;
    strings_free(keys);
    *keys = known;
    return has_shrunk;
}

static void prune(struct schedule *schedule)
{
    struct agenda *agenda = &schedule->agenda;
    for (size_t i = agenda->errands.count; i--;) {
        struct errand *errand = agenda->errands.entries[i].value;
        bool is_gone = !map_get(&schedule->tasks->by_name, errand->name);
        bool has_shrunk = keep_known(&errand->claims, &schedule->claims);
        if (keep_known(&errand->served, &schedule->claims) || has_shrunk)
            agenda_touch(agenda, errand->name);
        if (is_gone && errand->step != STEP_NONE)
            log_warning("the task %s has left the job while it was frozen. Resume it yourself",
                        errand->name);
        if (is_gone || (errand->step == STEP_NONE && !errand->served.count))
            agenda_forget(agenda, errand);
    }
    for (size_t i = agenda->pools.count; i--;)
        if (!map_get(&schedule->claims, agenda->pools.entries[i].key))
            agenda_forget_pool(agenda, agenda->pools.entries[i].key);
}

void schedule_adopt(struct schedule *schedule, struct map *claims)
{
    map_free(&schedule->claims, claim_free);
    schedule->claims = *claims;
    *claims = (struct map){0};
    prune(schedule);
    MAP_EACH(entry, &schedule->claims)
        take_up(schedule, entry->key, entry->value);
}

/* A task whose pools are gone, as after a reset, counts as abandoned. */
static enum claim_state strongest_claim(const struct schedule *schedule,
                                        const struct errand *errand)
{
    enum claim_state state = CLAIM_ABANDONED;
    for (size_t i = 0; i < errand->claims.count; i++) {
        const struct claim *claim = map_get(&schedule->claims, errand->claims.items[i]);
        state = claim && claim->state < state ? claim->state : state;
    }
    return state;
}

static bool awaits_parent(const struct schedule *schedule, const struct task *task)
{
    for (size_t i = 0; i < task->parent_count; i++) {
        const struct errand *parent = find(schedule, &schedule->tasks->items[task->parents[i]]);
        if (parent && parent->step < STEP_RESUME)
            return true;
    }
    return false;
}

static void finish(struct errand *errand)
{
    move_to(errand, STEP_NONE);
    serve_claims(errand);
}

enum step schedule_advance(struct schedule *schedule, const struct task *task)
{
    struct errand *errand = find(schedule, task);
    if (!errand || errand->is_running || errand->step == STEP_NONE)
        return STEP_NONE;
    if (errand->step == STEP_STOP && !errand->failure)
        return STEP_STOP;
    enum claim_state state = strongest_claim(schedule, errand);
    if (state == CLAIM_HOLDS || (errand->step < STEP_RESUME && awaits_parent(schedule, task)))
        return STEP_NONE;
    if (errand->step == STEP_STOP) /* one that could not be stopped may well have run */
        move_to(change(schedule, task), STEP_RERUN);
    if (errand->step == STEP_RERUN && !errand->excuse && state == CLAIM_ABANDONED)
        errand->excuse = string_copy("abandoned");
    if (errand->step == STEP_RERUN && errand->excuse)
        move_to(change(schedule, task), STEP_RESUME);
    if (errand->step == STEP_RESUME && !task->commands[STEP_RESUME].count)
        finish(change(schedule, task));
    return errand->failure ? STEP_NONE : errand->step;
}

void schedule_begin(struct schedule *schedule, const struct task *task)
{
    struct errand *errand = change(schedule, task);
    errand->is_running = true;
    errand->has_begun |= errand->step == STEP_RERUN;
}

void schedule_interrupt(struct schedule *schedule, const struct task *task)
{
    change(schedule, task)->is_running = false;
}

void schedule_end(struct schedule *schedule, const struct task *task, enum step step,
                  const char *failure, bool had_nothing_run)
{
    struct errand *errand = change(schedule, task);
    errand->is_running = false;
    if (errand->step != step) /* a new pool has come meanwhile */
        return;
    if (had_nothing_run && !errand->has_begun)
        string_replace(&errand->excuse, "nothing had run");
    if (failure)
        string_replace(&errand->failure, failure);
    else if (step == STEP_RESUME)
        finish(errand);
    else
        move_to(errand, step + 1);
}

bool schedule_disowns(const struct schedule *schedule, const struct task *task)
{
    const struct errand *errand = find(schedule, task);
    return errand->step != STEP_RERUN || errand->excuse;
}

static void nudge(struct errand *errand, bool forces)
{
    if (!forces)
        string_replace(&errand->failure, NULL);
    else if (errand->step == STEP_STOP && errand->failure)
        move_to(errand, STEP_RERUN);
    else if (errand->step < STEP_RESUME)
        string_replace(&errand->excuse, FORCED);
    else if (errand->failure)
        finish(errand);
}

void schedule_nudge(struct schedule *schedule, const char *pool_key, const struct strings *names,
                    bool forces)
{
    MAP_EACH(entry, &schedule->agenda.errands) {
        const struct errand *errand = entry->value;
        if (strings_have(&errand->claims, pool_key) &&
            (names->count ? strings_have(names, errand->name) : errand->failure != NULL))
            nudge(agenda_touch(&schedule->agenda, errand->name), forces);
    }
}

const struct claim *schedule_first_claim(const struct schedule *schedule, const struct task *task)
{
    const struct strings *keys = &find(schedule, task)->claims;
    return keys->count ? map_get(&schedule->claims, keys->items[0]) : NULL;
}
