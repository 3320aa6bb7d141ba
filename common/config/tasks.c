#include "common/config/tasks.h"

#include "common/base/text.h"
#include "common/config/members.h"
#include "common/model/selection.h"

const char *const step_names[] = {"stop", "rerun", "resume", "none", NULL};

enum key { NAME = STEP_NONE, DEPENDS_ON, TIMEOUT };
enum { MOST_TASKS = 10000, LONGEST_NAME = 250, ALERT_TIMEOUT_S = 30 };

static bool read_command(const cJSON *value, struct strings *command, struct error *err)
{
    if (!cJSON_IsArray(value) || !value->child)
        return error_set(err, ERROR_SETUP,
                         "a command is a list of a program and its arguments, such as "
                         "[\"./pause.sh\", \"sales\"]. No shell reads it");
    for (const cJSON *word = value->child; word; word = word->next)
        if (!member_text(word, word != value->child, APPEND(command->items, command->count), err))
            return false;
    return true;
}

static bool read_member(void *item, int key, const cJSON *value, struct error *err)
{
    struct task *task = item;
    switch (key) {
    case NAME:
        return member_text(value, false, &task->name, err) &&
               ((strlen(task->name) <= LONGEST_NAME && !strchr(task->name, ',')) ||
                error_set(err, ERROR_SETUP, "it can have no comma, and at most %d bytes",
                          LONGEST_NAME));
    case DEPENDS_ON:
        return member_names(value, &task->depends_on, err);
    case TIMEOUT:
        return member_number(value, 1, LONGEST_COMMAND_S, &task->timeout_s, err);
    default:
        return read_command(value, &task->commands[key], err);
    }
}

const char *const task_keys[] = {"stop",      "rerun",          "resume", "name",
                                 "dependsOn", "timeoutSeconds", NULL};

static bool read_task(void *all, const cJSON *object, const char *path, struct error *err)
{
    struct tasks *tasks = all;
    if (tasks->count == MOST_TASKS)
        return error_set(err, ERROR_SETUP, "a job can have at most %d tasks", MOST_TASKS);
    struct task *task = APPEND(tasks->items, tasks->count);
    return members_read(object, path, task_keys, read_member, task, err) &&
           ((task->name && task->commands[STEP_STOP].count && task->commands[STEP_RERUN].count) ||
            error_set(err, ERROR_SETUP, "%s needs a name, and the commands stop and rerun", path));
}

static bool index_names(struct tasks *tasks, struct error *err)
{
    map_free(&tasks->by_name, NULL);
    for (size_t i = 0; i < tasks->count; i++)
        if (map_put(&tasks->by_name, tasks->items[i].name, &tasks->items[i]))
            return error_set(err, ERROR_SETUP, "tasks: two are named %s. Give each its own name",
                             tasks->items[i].name);
    return true;
}

static bool refuse_name(const struct tasks *tasks, const struct task *task, const char *name,
                        struct error *err)
{
    const char *nearest = task->name;
    for (size_t i = 0; i < tasks->count; i++)
        if (text_distance(name, tasks->items[i].name) < text_distance(name, nearest))
            nearest = tasks->items[i].name;
    return error_set(err, ERROR_SETUP,
                     "tasks: %s depends on '%s', which is neither a task nor of the form db.table. "
                     "The nearest task is %s",
                     task->name, name, nearest);
}

static bool link_task(const struct tasks *tasks, struct task *task, struct error *err)
{
    for (size_t i = 0; i < task->depends_on.count; i++) {
        const char *name = task->depends_on.items[i];
        const struct task *parent = map_get(&tasks->by_name, name);
        if (parent)
            *APPEND(task->parents, task->parent_count) = (size_t)(parent - tasks->items);
        else if (pattern_check(name, &(struct error){0}))
            strings_add(&task->tables, name, strlen(name));
        else
            return refuse_name(tasks, task, name, err);
    }
    return true;
}

/* A depth-first sort, with its path on the heap since a chain may be as long as the list. */
struct sorting {
    struct tasks *tasks;
    size_t *path, depth;
    size_t *parents_seen;   /* for each task; one more once it is on the path */
    size_t *places, placed; /* for each task, from 1 */
};

static bool refuse_cycle(const struct sorting *sorting, size_t first, struct error *err)
{
    struct buffer names = {0};
    size_t start = 0;
    while (sorting->path[start] != first)
        start++;
    for (size_t i = start; i < sorting->depth; i++)
        buffer_printf(&names, "%s -> ", sorting->tasks->items[sorting->path[i]].name);
    error_set(err, ERROR_SETUP, "tasks: dependsOn has a cycle, so take one link out of it: %s%s",
              buffer_text(&names), sorting->tasks->items[first].name);
    buffer_free(&names);
    return false;
}

static bool place(struct sorting *sorting, size_t next, struct error *err)
{
    for (;;) {
        if (!sorting->places[next] && sorting->parents_seen[next])
            return refuse_cycle(sorting, next, err);
        if (!sorting->places[next]) {
            sorting->path[sorting->depth++] = next;
            sorting->parents_seen[next] = 1;
        }
        for (;; sorting->depth--) {
            if (!sorting->depth)
                return true;
            size_t last = sorting->path[sorting->depth - 1];
            const struct task *task = &sorting->tasks->items[last];
            if (sorting->parents_seen[last] <= task->parent_count) {
                next = task->parents[sorting->parents_seen[last]++ - 1];
                break;
            }
            sorting->places[last] = ++sorting->placed;
        }
    }
}

static void rearrange(struct tasks *tasks, const size_t *places)
{
    struct task *sorted = memory_zeroed(tasks->count, sizeof *sorted);
    for (size_t i = 0; i < tasks->count; i++) {
        struct task *task = &tasks->items[i];
        for (size_t parent = 0; parent < task->parent_count; parent++)
            task->parents[parent] = places[task->parents[parent]] - 1;
        sorted[places[i] - 1] = *task;
    }
    free(tasks->items);
    tasks->items = sorted;
}

static bool sort(struct tasks *tasks, struct error *err)
{
    size_t count = tasks->count, *room = memory_zeroed(3 * count, sizeof *room);
    struct sorting sorting = {
        .tasks = tasks, .path = room, .parents_seen = room + count, .places = room + 2 * count};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = place(&sorting, i, err);
    if (ok)
        rearrange(tasks, sorting.places);
    free(room);
    return ok && index_names(tasks, err);
}

bool tasks_read(void *all, const cJSON *json, struct error *err)
{
    struct tasks *tasks = all;
    tasks_free(tasks);
    bool ok = items_read(json, "tasks", read_task, tasks, err) && index_names(tasks, err);
    for (size_t i = 0; ok && i < tasks->count; i++)
        ok = link_task(tasks, &tasks->items[i], err);
    return ok && sort(tasks, err);
}

void tasks_list_names(const struct tasks *tasks, struct strings *names)
{
    for (size_t i = 0; i < tasks->count; i++)
        strings_add(names, tasks->items[i].name, strlen(tasks->items[i].name));
}

void tasks_free(void *freed)
{
    struct tasks *tasks = freed;
    for (size_t i = 0; i < tasks->count; i++) {
        struct task *task = &tasks->items[i];
        free(task->name);
        free(task->parents);
        strings_free(&task->depends_on);
        strings_free(&task->tables);
        for (int step = 0; step < STEP_NONE; step++)
            strings_free(&task->commands[step]);
    }
    free(tasks->items);
    map_free(&tasks->by_name, NULL);
    *tasks = (struct tasks){0};
}

static bool read_alerts_member(void *item, int is_timeout, const cJSON *value, struct error *err)
{
    struct alerts *alerts = item;
    return is_timeout ? member_number(value, 1, LONGEST_COMMAND_S, &alerts->timeout_s, err)
                      : read_command(value, &alerts->command, err);
}

bool alerts_read(void *field, const cJSON *json, struct error *err)
{
    static const char *const keys[] = {"command", "timeoutSeconds", NULL};
    struct alerts *alerts = field;
    alerts_free(alerts);
    alerts->timeout_s = ALERT_TIMEOUT_S;
    if (!cJSON_IsObject(json))
        return read_command(json, &alerts->command, err) || error_wrap(err, "alerts");
    return members_read(json, "alerts", keys, read_alerts_member, alerts, err) &&
           (alerts->command.count || error_set(err, ERROR_SETUP, "alerts needs a command"));
}

void alerts_free(void *alerts)
{
    strings_free(&((struct alerts *)alerts)->command);
}
