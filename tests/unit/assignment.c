#include "tests/unit/unit.h"

#include "cdc/cluster/assignment.h"
#include "common/base/text.h"

enum { MOST_WORKERS = 7, MOST_JOBS = 40 };

struct group {
    struct strings members, jobs;
    struct member_info infos[MOST_WORKERS];
    const struct member_info *listed[MOST_WORKERS];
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
        struct member_info *info = &group->infos[group->members.count];
        group->listed[group->members.count] = info;
        strings_printf(&group->members, "worker%d", worker);
        for (size_t job = 0; job < group->jobs.count; job++)
            if (random_below(100) < chance)
                map_put(&info->files, group->jobs.items[job], string_copy("digest"));
    }
}

static void disband(struct group *group)
{
    for (size_t i = 0; i < group->members.count; i++)
        member_info_clear(&group->infos[i]);
    strings_free(&group->members);
    strings_free(&group->jobs);
}

/* Of the jobs that both assignments give it. */
static size_t load_of(const struct assignment *assignment, const struct assignment *other,
                      const char *worker)
{
    size_t load = 0;
    MAP_EACH(job, &assignment->owners)
        load +=
            text_equal(job->value, worker) && text_equal(map_get(&other->owners, job->key), worker);
    return load;
}

TEST(a_assignment_is_even_and_no_worker_both_loses_and_gains)
{
    struct assignment last = {0};
    for (int round = 0; round < 2000; round++) {
        struct group group;
        gather(&group, 100);
        struct assignment assignment = assignment_make(&last, &group.members, group.listed);
        size_t workers = group.members.count, jobs = group.jobs.count;
        assert_int_equal(assignment.owners.count, workers ? jobs : 0);
        for (size_t i = 0; i < workers; i++) {
            const char *worker = group.members.items[i];
            size_t load = load_of(&assignment, &assignment, worker), had = 0;
            for (size_t job = 0; job < jobs; job++)
                had += text_equal(map_get(&last.owners, group.jobs.items[job]), worker);
            assert_in_range(load, jobs / workers, (jobs + workers - 1) / workers);
            assert_int_equal(load_of(&assignment, &last, worker), had < load ? had : load);
        }
        assignment_free(&last);
        last = assignment;
        disband(&group);
    }
    assignment_free(&last);
}

static void check_job(const struct group *group, const struct assignment *last,
                      const struct assignment *assignment, const char *job)
{
    const char *owner = map_get(&assignment->owners, job);
    bool can_run = false, is_with_one = false;
    for (size_t i = 0; i < group->members.count; i++) {
        const struct member_info *info = &group->infos[i];
        const char *worker = group->members.items[i];
        bool can = !info->is_leaving && map_get(&info->files, job);
        can_run |= can;
        is_with_one |= can && text_equal(owner, worker);
        if (can && map_get(&info->pinned, job) && text_equal(map_get(&last->owners, job), worker))
            assert_string_equal(owner, worker);
    }
    assert_int_equal(is_with_one, can_run);
    assert_int_equal(owner != NULL, can_run);
}

TEST(an_assignment_heeds_folders_leavers_and_pinned_jobs_and_then_stays_as_it_is)
{
    struct assignment last = {0};
    for (int round = 0; round < 2000; round++) {
        struct group group;
        gather(&group, 60);
        for (size_t i = 0; i < group.members.count; i++) {
            group.infos[i].is_leaving = !random_below(5);
            MAP_EACH(job, &last.owners)
                if (text_equal(job->value, group.members.items[i]) && !random_below(4))
                    map_put(&group.infos[i].pinned, job->key, string_copy(""));
        }
        struct assignment assignment = assignment_make(&last, &group.members, group.listed),
                          again = assignment_make(&assignment, &group.members, group.listed);
        for (size_t job = 0; job < group.jobs.count; job++)
            check_job(&group, &last, &assignment, group.jobs.items[job]);
        assert_true(assignment_equals(&assignment, &again));
        cJSON *json = cJSON_CreateObject();
        assignment_to_json(&again, json);
        assignment_free(&last);
        last = assignment_from_json(json);
        assert_true(assignment_equals(&assignment, &last));
        cJSON_Delete(json);
        assignment_free(&assignment);
        assignment_free(&again);
        disband(&group);
    }
    assignment_free(&last);
}
