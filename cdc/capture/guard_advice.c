#include "cdc/capture/guard_advice.h"

#include "cdc/tasks/pool_summary.h"
#include "common/base/file.h"
#include "common/model/records.h"

static void advise_on_rules(const struct guard *guard, size_t number, const struct table *table,
                            struct findings *findings)
{
    for (size_t i = 0; table->column_count && i < guard->rule_count; i++) {
        const char *column = guard->rules[i].column;
        if (column && !table_find_column(table, column))
            findings_add(findings, VERDICT_WARN, "guards",
                         "guards[%zu].maxNullShare: %s.%s has no column %s. Check its spelling",
                         number, table->db, table->name, column);
    }
}

static void advise_on_guard(const struct table_plan *table_plan, const struct plan_input *from,
                            size_t number, struct findings *findings)
{
    const struct guard *guard = &from->job->guards.items[number];
    for (size_t i = 0; i < guard->tables.count; i++) {
        bool matches = false;
        for (const struct planned_table *planned = table_plan->items;
             planned < table_plan->items + table_plan->count; planned++) {
            const struct table *table = planned->source;
            if (!pattern_matches(guard->tables.items[i], table->db, table->name,
                                 from->source->server.fold_names))
                continue;
            matches = true;
            advise_on_rules(guard, number, table, findings);
        }
        if (!matches)
            findings_add(findings, VERDICT_WARN, "guards",
                         "guards[%zu]: '%s' matches none of the job's tables, and so guards "
                         "nothing. Give the source's name for the table",
                         number, guard->tables.items[i]);
    }
}

static bool names_table(const struct table_plan *table_plan, const struct plan_input *from,
                        char *pattern)
{
    for (size_t i = 0; i < table_plan->count; i++)
        if (depends_on_table(from->job, &(struct strings){&pattern, 1}, table_plan->items[i].source,
                             from->source->server.fold_names))
            return true;
    return false;
}

/* A table that has been dropped must not keep a job from going on. */
static void advise_on_task(const struct table_plan *table_plan, const struct plan_input *from,
                           const struct task *task, struct findings *findings)
{
    bool is_strict = from->defines_all || !map_get(from->records, RECORD_JOB);
    for (size_t i = 0; i < task->tables.count; i++)
        if (!names_table(table_plan, from, task->tables.items[i]))
            findings_add(findings, is_strict ? VERDICT_FAIL : VERDICT_WARN, "tasks",
                         "the task %s depends on '%s', which is neither a task nor one of the "
                         "job's tables. Check its spelling",
                         task->name, task->tables.items[i]);
}

static void advise_on_command(const struct strings *command, const char *subject,
                              struct findings *findings)
{
    if (command->count && !file_is_program(command->items[0]))
        findings_add(findings, VERDICT_WARN, subject,
                     "the command %s is not a program that can be run from here. Check its path "
                     "and its permissions",
                     command->items[0]);
}

void advise_on_guards(const struct table_plan *table_plan, const struct plan_input *from,
                      struct findings *findings)
{
    const struct job *job = from->job;
    for (size_t i = 0; i < job->guards.count; i++)
        advise_on_guard(table_plan, from, i, findings);
    for (size_t i = 0; i < job->tasks.count; i++) {
        advise_on_task(table_plan, from, &job->tasks.items[i], findings);
        for (int step = 0; step < STEP_NONE; step++)
            advise_on_command(&job->tasks.items[i].commands[step], "tasks", findings);
    }
    advise_on_command(&job->alerts.command, "alerts", findings);
}
