/* schedule.c: which commands the tasks of a pool are due, and when; see docs/pools.md. */
#include "tests/unit/unit.h"

#include "cdc/tasks/schedule.h"
#include "common/base/text.h"
#include "tests/unit/fixtures.h"

#define TASK(name, parents)                                                                        \
    "{'name': '" name "', 'dependsOn': [" parents "], 'stop': ['x'], 'rerun': ['x']"

/* d.a feeds `left`, and d.b, which is routed to x.y, feeds `right`. Both feed `join`. */
static const char job_text[] =
    "'routes': [{'tables': ['d.b'], 'to': 'x.y'}], 'tasks': [" TASK("left", "'d.a'") "}," TASK(
        "right", "'x.y'") "}," TASK("join", "'left', 'right'") ", 'resume': ['x']}]";

struct rig {
    const struct job *job;
    struct schedule schedule;
    struct pools pools;
    bool lacks_rows;      /* the sink does, since the job has something left to copy */
    const char *fails;    /* a command such as "rerun left", or NULL */
    const char *was_idle; /* a stop that exits with EXIT_NOTHING_HAD_RUN, or NULL */
};

static void release_rig(void *released)
{
    struct rig *rig = released;
    schedule_free(&rig->schedule);
    pools_free(&rig->pools);
    free(rig);
}

static struct rig *rig_new(void)
{
    struct rig *rig = memory_zeroed(1, sizeof *rig);
    rig->job = fixture_job(job_text);
    schedule_init(&rig->schedule, &rig->job->tasks);
    return fixture_keep(rig, release_rig);
}

static struct pool *freeze(struct rig *rig, const char *table)
{
    struct pool *pool = pools_open(&rig->pools, cJSON_CreateObject(), 1);
    pools_add_table(&rig->pools, pool, "d", table);
    return pool;
}

static void publish(struct rig *rig)
{
    struct map summaries = {0};
    pools_summarise(rig->job, &rig->pools, !rig->lacks_rows, &summaries);
    schedule_adopt(&rig->schedule, &summaries);
}

/* Ends each command as soon as it is due, until none is. Gives the commands in order. */
static const char *run(struct rig *rig)
{
    struct strings ran = {0};
    publish(rig);
    for (size_t i = 0; i < rig->job->tasks.count;) {
        const struct task *task = &rig->job->tasks.items[i++];
        enum step step = schedule_advance(&rig->schedule, task);
        if (step == STEP_NONE)
            continue;
        strings_printf(&ran, "%s %s", step_names[step], task->name);
        const char *command = ran.items[ran.count - 1];
        schedule_begin(&rig->schedule, task);
        schedule_end(&rig->schedule, task, step, text_equal(command, rig->fails) ? "failed" : NULL,
                     text_equal(command, rig->was_idle));
        assert_true(ran.count < 20);
        i = 0;
    }
    char *text = strings_join(&ran, ", ");
    strings_free(&ran);
    return fixture_keep(text, free);
}

/* A pool of d.a whose tasks have been stopped, and whose rows the sink has by now. */
static struct pool *freeze_and_thaw(struct rig *rig)
{
    struct pool *pool = freeze(rig, "a");
    assert_string_equal(run(rig), "stop left, stop join");
    pool->stage = POOL_DELIVERED;
    return pool;
}

static bool is_released(const struct rig *rig, const struct pool *pool)
{
    return task_store_has_released(&rig->schedule.task_store, pool_key(pool).text);
}

TEST(a_pool_stops_what_is_downstream_of_its_table_once_and_by_its_routed_name_too)
{
    struct rig *rig = rig_new();
    freeze(rig, "unread");
    assert_string_equal(run(rig), "");
    freeze(rig, "b");
    assert_string_equal(run(rig), "stop right, stop join");
    assert_string_equal(run(rig), "");
}

TEST(a_thaw_reruns_parents_first_and_resumes_those_that_have_that_command)
{
    struct rig *rig = rig_new();
    struct pool *pool = freeze_and_thaw(rig);
    assert_false(is_released(rig, pool));
    assert_string_equal(run(rig), "rerun left, rerun join, resume join");
    assert_true(is_released(rig, pool));
}

TEST(no_task_is_rerun_while_its_pool_is_paused_or_the_job_has_something_to_copy)
{
    struct rig *rig = rig_new();
    struct pool *pool = freeze_and_thaw(rig);
    pool->is_paused = true;
    assert_string_equal(run(rig), "");
    pool->is_paused = false;
    rig->lacks_rows = true;
    assert_string_equal(run(rig), "");
}

TEST(a_task_in_two_pools_is_stopped_once_and_released_with_the_last)
{
    struct rig *rig = rig_new();
    freeze_and_thaw(rig);
    struct pool *second = freeze(rig, "b");
    assert_string_equal(run(rig), "rerun left, stop right");
    second->stage = POOL_DELIVERED;
    assert_string_equal(run(rig), "rerun right, rerun join, resume join");
}

TEST(a_stop_that_says_nothing_had_run_spares_the_task_its_rerun)
{
    struct rig *rig = rig_new();
    rig->was_idle = "stop join";
    freeze_and_thaw(rig);
    assert_string_equal(run(rig), "rerun left, resume join");
}

TEST(a_task_whose_stop_has_failed_is_still_rerun)
{
    struct rig *rig = rig_new();
    rig->fails = "stop left";
    freeze_and_thaw(rig);
    assert_string_equal(run(rig), "rerun left, rerun join, resume join");
}

TEST(the_descendants_of_a_failed_rerun_wait_until_it_is_retried_or_forced)
{
    struct rig *rig = rig_new();
    struct pool *pool = freeze_and_thaw(rig);
    rig->fails = "rerun left";
    assert_string_equal(run(rig), "rerun left");
    assert_string_equal(run(rig), "");
    schedule_retry_or_force(&rig->schedule, pool_key(pool).text, &(struct strings){0}, false);
    assert_string_equal(run(rig), "rerun left");
    schedule_retry_or_force(&rig->schedule, pool_key(pool).text, &(struct strings){0}, true);
    assert_string_equal(run(rig), "rerun join, resume join");
}

TEST(an_abandoned_pool_resumes_its_tasks_without_reruns)
{
    struct rig *rig = rig_new();
    freeze_and_thaw(rig)->is_abandoned = true;
    assert_string_equal(run(rig), "resume join");
}

TEST(a_new_pool_cuts_a_rerun_off_and_the_task_then_owes_one_whatever_its_stop_says)
{
    struct rig *rig = rig_new();
    const struct task *left = rig->job->tasks.items;
    freeze_and_thaw(rig);
    publish(rig);
    assert_int_equal(schedule_advance(&rig->schedule, left), STEP_RERUN);
    schedule_begin(&rig->schedule, left);
    assert_false(schedule_cancels_rerun(&rig->schedule, left));
    struct pool *second = freeze(rig, "a");
    publish(rig);
    assert_true(schedule_cancels_rerun(&rig->schedule, left));
    schedule_interrupt(&rig->schedule, left);
    rig->was_idle = "stop left";
    assert_string_equal(run(rig), "stop left");
    second->stage = POOL_DELIVERED;
    assert_string_equal(run(rig), "rerun left, rerun join, resume join");
}
