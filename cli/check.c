/* check.c: tailrace check. Prints the findings and the plan of a dry run. */
#include "cdc/check/dry_run.h"
#include "cli/commands.h"
#include "cli/report/print.h"
#include "common/base/number.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"

static const char *const verdicts[] = {"pass", "warn", "fail"};

static void print_report(const struct dry_run *result)
{
    for (size_t i = 0; i < result->findings.count; i++) {
        const struct finding *finding = &result->findings.items[i];
        cJSON *json = cJSON_CreateObject();
        json_put_string(json, "level", verdicts[finding->verdict]);
        json_put_string(json, "subject", finding->subject);
        json_put_string(json, "message", finding->message);
        print_json(json);
    }
    for (const cJSON *table = result->plan->child; table; table = table->next) {
        cJSON *json = cJSON_CreateObject();
        cJSON_AddItemToObject(json, "plan", cJSON_Duplicate(table, true));
        print_json(json);
    }
}

static void end_line(struct buffer *line)
{
    print_line("%s", buffer_text(line));
    line->length = 0;
}

static void print_plan(const struct dry_run *result, const struct job *job, struct buffer *line)
{
    printf("\nPlan: mode %s, %d table%s, on up to %d channels\n", mode_names[job->mode],
           cJSON_GetArraySize(result->plan), result->table_count == 1 ? "" : "s",
           (int)job->speed.channel);
    for (const cJSON *table = result->plan->child; table; table = table->next) {
        const char *name = json_get_string(table, "table"), *to = json_get_string(table, "to");
        uint64_t rows = strtoull(json_get(table, "rowsEstimated")->valuestring, NULL, 10);
        const char *splits = json_get(table, "splits")->valuestring,
                   *channels = json_get(table, "channels")->valuestring;
        buffer_printf(line, "  %s%s%s", name, text_equal(name, to) ? "" : " to ",
                      text_equal(name, to) ? "" : to);
        if (job_source_kind(job)->mirrors_tables)
            buffer_printf(line, ": about %s row%s", group_digits(rows).text, rows == 1 ? "" : "s");
        if (job->mode != MODE_TAIL && job_source_kind(job)->mirrors_tables)
            buffer_printf(line, ", %s split%s, %s channel%s", splits,
                          text_equal(splits, "1") ? "" : "s", channels,
                          text_equal(channels, "1") ? "" : "s");
        end_line(line);
    }
}

/* Failures are printed last, where they are most likely to be seen. */
static void print_text(const struct dry_run *result, const struct job *job)
{
    const struct findings *findings = &result->findings;
    struct buffer line = {0};
    for (enum verdict verdict = VERDICT_PASS; verdict <= VERDICT_FAIL; verdict++) {
        for (const struct finding *finding = findings->items;
             finding < findings->items + findings->count; finding++) {
            if (finding->verdict != verdict)
                continue;
            bool is_named = verdict && strchr(finding->subject, '.') &&
                            strstr(finding->message, finding->subject);
            buffer_printf(&line, "%s  %s%s%s", verdicts[verdict], is_named ? "" : finding->subject,
                          is_named ? "" : ": ", finding->message);
            end_line(&line);
        }
    }
    if (result->table_count)
        print_plan(result, job, &line);
    size_t failures = findings_count(findings, VERDICT_FAIL),
           warnings = findings_count(findings, VERDICT_WARN);
    printf("\n%s", failures ? "The job would not work" : "The job can run");
    if (failures || warnings)
        printf(": %zu to mend, %zu to consider", failures, warnings);
    puts(".");
    buffer_free(&line);
}

int command_check(struct invocation *invocation)
{
    struct dry_run result = dry_run_job(&invocation->job);
    if (invocation->json)
        print_report(&result);
    else
        print_text(&result, &invocation->job);
    int code = findings_count(&result.findings, VERDICT_FAIL) ? EXIT_USAGE : EXIT_OK;
    dry_run_free(&result);
    return code;
}
