#include "tests/unit/unit.h"

#include "cdc/cluster/plan.h"
#include "common/base/text.h"

enum { MOST_WORKERS = 7, MOST_JOBS = 40 };

struct group {
    struct strings members, jobs;
    struct card cards[MOST_WORKERS];
    const struct card *listed[MOST_WORKERS];
};

/* Some of the possible workers, each of which has a file by that chance in a hundred. */
static void gather(struct group *group, uint64_t chance)
{
    *group = (struct group){0};
    for (uint64_t job = 0, count = random_below(MOST_JOBS); job < count; job++)
        strings_printf(&group->jobs, "job%d", (int)job);
    for (int worker = 0; worker < MOST_WORKERS; worker++) {
        if (random_below(2))
            continue;
        struct card *card = &group->cards[group->members.count];
        group->listed[group->members.count] = card;
        strings_printf(&group->members, "worker%d", worker);
        for (size_t job = 0; job < group->jobs.count; job++)
            if (random_below(100) < chance)
                map_put(&card->files, group->jobs.items[job], string_copy("digest"));
    }
}

static void disband(struct group *group)
{
    for (size_t i = 0; i < group->members.count; i++)
        card_clear(&group->cards[i]);
    strings_free(&group->members);
    strings_free(&group->jobs);
}

/* Of the jobs that both plans give it. */
static size_t load_of(const struct plan *plan, const struct plan *other, const char *worker)
{
    size_t load = 0;
    MAP_EACH(job, &plan->owners)
        load +=
            text_equal(job->value, worker) && text_equal(map_get(&other->owners, job->key), worker);
    return load;
}

TEST(a_plan_is_even_and_no_worker_both_loses_and_gains)
{
    struct plan last = {0};
    for (int round = 0; round < 2000; round++) {
        struct group group;
        gather(&group, 100);
        struct plan plan = plan_make(&last, &group.members, group.listed);
        size_t workers = group.members.count, jobs = group.jobs.count;
        assert_int_equal(plan.owners.count, workers ? jobs : 0);
        for (size_t i = 0; i < workers; i++) {
            const char *worker = group.members.items[i];
            size_t load = load_of(&plan, &plan, worker), had = 0;
            for (size_t job = 0; job < jobs; job++)
                had += text_equal(map_get(&last.owners, group.jobs.items[job]), worker);
            assert_in_range(load, jobs / workers, (jobs + workers - 1) / workers);
            assert_int_equal(load_of(&plan, &last, worker), had < load ? had : load);
        }
        plan_free(&last);
        last = plan;
        disband(&group);
    }
    plan_free(&last);
}

static void check_job(const struct group *group, const struct plan *last, const struct plan *plan,
                      const char *job)
{
    const char *owner = map_get(&plan->owners, job);
    bool can_run = false, is_with_one = false;
    for (size_t i = 0; i < group->members.count; i++) {
        const struct card *card = &group->cards[i];
        const char *worker = group->members.items[i];
        bool can = !card->is_leaving && map_get(&card->files, job);
        can_run |= can;
        is_with_one |= can && text_equal(owner, worker);
        if (can && map_get(&card->anchors, job) && text_equal(map_get(&last->owners, job), worker))
            assert_string_equal(owner, worker);
    }
    assert_int_equal(is_with_one, can_run);
    assert_int_equal(owner != NULL, can_run);
}

TEST(a_plan_heeds_folders_farewells_and_anchors_and_then_stays_as_it_is)
{
    struct plan last = {0};
    for (int round = 0; round < 2000; round++) {
        struct group group;
        gather(&group, 60);
        for (size_t i = 0; i < group.members.count; i++) {
            group.cards[i].is_leaving = !random_below(5);
            MAP_EACH(job, &last.owners)
                if (text_equal(job->value, group.members.items[i]) && !random_below(4))
                    map_put(&group.cards[i].anchors, job->key, string_copy(""));
        }
        struct plan plan = plan_make(&last, &group.members, group.listed),
                    again = plan_make(&plan, &group.members, group.listed);
        for (size_t job = 0; job < group.jobs.count; job++)
            check_job(&group, &last, &plan, group.jobs.items[job]);
        assert_true(plan_equals(&plan, &again));
        cJSON *json = cJSON_CreateObject();
        plan_to_json(&again, json);
        plan_free(&last);
        last = plan_from_json(json);
        assert_true(plan_equals(&plan, &last));
        cJSON_Delete(json);
        plan_free(&plan);
        plan_free(&again);
        disband(&group);
    }
    plan_free(&last);
}
