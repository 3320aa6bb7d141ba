#include "cdc/cluster/assignment.h"

#include "common/base/text.h"

#define NOBODY SIZE_MAX

/* An assignment in the making. Members and jobs are known by their indexes. */
struct balancer {
    const struct strings *members;
    const struct member_info *const *infos;
    struct map jobs; /* only the keys count */
    size_t *owners, *loads;
};

static const char *name_of(const struct balancer *balancer, size_t job)
{
    return balancer->jobs.entries[job].key;
}

static bool can_take(const struct balancer *balancer, size_t member, size_t job)
{
    const struct member_info *info = balancer->infos[member];
    return info && !info->is_leaving && map_get(&info->files, name_of(balancer, job));
}

static void give(struct balancer *balancer, size_t job, size_t member)
{
    if (member == NOBODY)
        return;
    if (balancer->owners[job] != NOBODY)
        balancer->loads[balancer->owners[job]]--;
    balancer->owners[job] = member;
    balancer->loads[member]++;
}

/* Finds the member that has the job now. The last assignment outweighs a running process, since a
 * worker that was cut off may still be running a job that has been given to another. */
static size_t find_holder(const struct balancer *balancer, const struct assignment *last,
                          size_t job)
{
    const char *owner = map_get(&last->owners, name_of(balancer, job));
    size_t runner = NOBODY;
    for (size_t member = 0; member < balancer->members->count; member++) {
        if (!can_take(balancer, member, job))
            continue;
        if (text_equal(owner, balancer->members->items[member]))
            return member;
        if (map_get(&balancer->infos[member]->active, name_of(balancer, job)))
            runner = member;
    }
    return runner;
}

static size_t find_idlest(const struct balancer *balancer, size_t job)
{
    size_t idlest = NOBODY;
    for (size_t member = 0; member < balancer->members->count; member++)
        if ((idlest == NOBODY || balancer->loads[member] < balancer->loads[idlest]) &&
            can_take(balancer, member, job))
            idlest = member;
    return idlest;
}

/* Moves the one job that most evens out the loads. False if no move helps. */
static bool move_one(struct balancer *balancer)
{
    size_t best_job = NOBODY, best_member = NOBODY, best_gap = 1;
    for (size_t job = 0; job < balancer->jobs.count; job++) {
        size_t from = balancer->owners[job];
        if (from == NOBODY || balancer->loads[from] <= best_gap ||
            map_get(&balancer->infos[from]->pinned, name_of(balancer, job)))
            continue;
        size_t to = find_idlest(balancer, job);
        if (to != NOBODY && balancer->loads[from] - balancer->loads[to] > best_gap) {
            best_gap = balancer->loads[from] - balancer->loads[to];
            best_job = job;
            best_member = to;
        }
    }
    give(balancer, best_job, best_member);
    return best_job != NOBODY;
}

static void list_jobs(struct balancer *balancer)
{
    for (size_t member = 0; member < balancer->members->count; member++)
        if (balancer->infos[member])
            MAP_EACH(file, &balancer->infos[member]->files)
                map_put(&balancer->jobs, file->key, balancer);
}

struct assignment assignment_make(const struct assignment *last, const struct strings *members,
                                  const struct member_info *const *infos)
{
    struct balancer balancer = {members, infos,
                                .loads = memory_zeroed(members->count, sizeof(size_t))};
    list_jobs(&balancer);
    balancer.owners = memory_zeroed(balancer.jobs.count, sizeof(size_t));
    for (size_t job = 0; job < balancer.jobs.count; job++) {
        balancer.owners[job] = NOBODY;
        give(&balancer, job, find_holder(&balancer, last, job));
    }
    for (size_t job = 0; job < balancer.jobs.count; job++)
        if (balancer.owners[job] == NOBODY)
            give(&balancer, job, find_idlest(&balancer, job));
    while (move_one(&balancer))
        continue;

    struct assignment assignment = {0};
    for (size_t member = 0; member < members->count; member++)
        strings_include(&assignment.members, members->items[member]);
    for (size_t job = 0; job < balancer.jobs.count; job++)
        if (balancer.owners[job] != NOBODY)
            map_put(&assignment.owners, name_of(&balancer, job),
                    string_copy(members->items[balancer.owners[job]]));
    map_free(&balancer.jobs, NULL);
    free(balancer.owners);
    free(balancer.loads);
    return assignment;
}

bool assignment_equals(const struct assignment *a, const struct assignment *b)
{
    bool is_equal = a->members.count == b->members.count && a->owners.count == b->owners.count;
    for (size_t i = 0; is_equal && i < a->members.count; i++)
        is_equal = strings_have(&b->members, a->members.items[i]);
    MAP_EACH(job, &a->owners)
        is_equal = is_equal && text_equal(job->value, map_get(&b->owners, job->key));
    return is_equal;
}

void assignment_to_json(const struct assignment *assignment, cJSON *json)
{
    json_put_strings(json, "members", &assignment->members);
    json_put_texts(json, "owners", &assignment->owners);
}

struct assignment assignment_from_json(const cJSON *json)
{
    struct assignment assignment = {0};
    json_get_strings(json, "members", &assignment.members);
    json_get_texts(json, "owners", &assignment.owners);
    return assignment;
}

void assignment_free(struct assignment *assignment)
{
    strings_free(&assignment->members);
    map_free(&assignment->owners, free);
}
