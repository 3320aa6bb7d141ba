#include "cdc/cluster/assignment.h"

#include "common/base/text.h"

#define NOBODY SIZE_MAX

/* Members and jobs go by their numbers. */
struct draft {
    const struct strings *members;
    const struct member_info *const *infos;
    struct map jobs; /* only the keys count */
    size_t *owners, *loads;
};

static const char *name_of(const struct draft *draft, size_t job)
{
    return draft->jobs.entries[job].key;
}

static bool can_take(const struct draft *draft, size_t member, size_t job)
{
    const struct member_info *info = draft->infos[member];
    return info && !info->is_leaving && map_get(&info->files, name_of(draft, job));
}

static void give(struct draft *draft, size_t job, size_t member)
{
    if (member == NOBODY)
        return;
    if (draft->owners[job] != NOBODY)
        draft->loads[draft->owners[job]]--;
    draft->owners[job] = member;
    draft->loads[member]++;
}

/* The last assignment wins, since a worker that was away may still be running what it has lost. */
static size_t find_holder(const struct draft *draft, const struct assignment *last, size_t job)
{
    const char *owner = map_get(&last->owners, name_of(draft, job));
    size_t runner = NOBODY;
    for (size_t member = 0; member < draft->members->count; member++) {
        if (!can_take(draft, member, job))
            continue;
        if (text_equal(owner, draft->members->items[member]))
            return member;
        if (map_get(&draft->infos[member]->duties, name_of(draft, job)))
            runner = member;
    }
    return runner;
}

static size_t find_idlest(const struct draft *draft, size_t job)
{
    size_t idlest = NOBODY;
    for (size_t member = 0; member < draft->members->count; member++)
        if ((idlest == NOBODY || draft->loads[member] < draft->loads[idlest]) &&
            can_take(draft, member, job))
            idlest = member;
    return idlest;
}

/* Makes the move that evens out the most, if any does. */
static bool move_one(struct draft *draft)
{
    size_t best_job = NOBODY, best_member = NOBODY, best_gap = 1;
    for (size_t job = 0; job < draft->jobs.count; job++) {
        size_t from = draft->owners[job];
        if (from == NOBODY || draft->loads[from] <= best_gap ||
            map_get(&draft->infos[from]->anchors, name_of(draft, job)))
            continue;
        size_t to = find_idlest(draft, job);
        if (to != NOBODY && draft->loads[from] - draft->loads[to] > best_gap) {
            best_gap = draft->loads[from] - draft->loads[to];
            best_job = job;
            best_member = to;
        }
    }
    give(draft, best_job, best_member);
    return best_job != NOBODY;
}

static void list_jobs(struct draft *draft)
{
    for (size_t member = 0; member < draft->members->count; member++)
        if (draft->infos[member])
            MAP_EACH(file, &draft->infos[member]->files)
                map_put(&draft->jobs, file->key, draft);
}

struct assignment assignment_make(const struct assignment *last, const struct strings *members,
                                  const struct member_info *const *infos)
{
    struct draft draft = {members, infos, .loads = memory_zeroed(members->count, sizeof(size_t))};
    list_jobs(&draft);
    draft.owners = memory_zeroed(draft.jobs.count, sizeof(size_t));
    for (size_t job = 0; job < draft.jobs.count; job++) {
        draft.owners[job] = NOBODY;
        give(&draft, job, find_holder(&draft, last, job));
    }
    for (size_t job = 0; job < draft.jobs.count; job++)
        if (draft.owners[job] == NOBODY)
            give(&draft, job, find_idlest(&draft, job));
    while (move_one(&draft))
        continue;

    struct assignment assignment = {0};
    for (size_t member = 0; member < members->count; member++)
        strings_include(&assignment.members, members->items[member]);
    for (size_t job = 0; job < draft.jobs.count; job++)
        if (draft.owners[job] != NOBODY)
            map_put(&assignment.owners, name_of(&draft, job),
                    string_copy(members->items[draft.owners[job]]));
    map_free(&draft.jobs, NULL);
    free(draft.owners);
    free(draft.loads);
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
