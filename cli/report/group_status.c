#include "cli/report/group_status.h"

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/number.h"
#include "common/base/text.h"

#define COLUMNS "  %-9s %10s %13s %7s %9s  "

/* Empties the line. */
static void end_line(struct buffer *line, struct buffer *out)
{
    text_make_printable(buffer_text(line));
    buffer_printf(out, "%s\n", line->data);
    line->length = 0;
}

static struct grouped figure(const cJSON *records, const char *key)
{
    const cJSON *number = json_get(records, key);
    return group_digits(cJSON_IsNumber(number) ? (uint64_t)number->valuedouble : 0);
}

static void draw_job(const cJSON *job, struct buffer *line, struct buffer *out)
{
    const cJSON *lag = json_get(job, "lagMs"), *records = json_get(job, "records");
    const char *phase = json_get_string(job, "phase"), *name = json_get_string(job, "name"),
               *error = json_get_string(job, "lastError");
    struct buffer behind = {0};
    if (cJSON_IsNumber(lag))
        add_duration(&behind, (int64_t)lag->valuedouble);
    buffer_printf(line, COLUMNS "%s", phase ? phase : "",
                  behind.length ? buffer_text(&behind) : "-", figure(records, "written").text,
                  figure(records, "dirty").text, figure(records, "held").text, name ? name : "");
    if (cJSON_GetArraySize(json_get(job, "frozen")))
        buffer_add_text(line, " (frozen)");
    if (cJSON_GetArraySize(json_get(job, "stale")))
        buffer_add_text(line, " (stale)");
    if (error)
        buffer_printf(line, ": %s", error);
    end_line(line, out);
    buffer_free(&behind);
}

static void draw_worker(const cJSON *worker, struct buffer *line, struct buffer *out)
{
    const cJSON *jobs = json_get(worker, "jobs"), *job;
    const char *name = json_get_string(worker, "worker");
    int count = cJSON_GetArraySize(jobs);
    buffer_printf(line, "worker %s", name ? name : "?");
    if (json_get_bool(worker, "silent"))
        buffer_add_text(line, " does not answer");
    else if (count)
        buffer_printf(line, " has %d job%s", count, count == 1 ? "" : "s");
    else
        buffer_add_text(line, " stands by");
    end_line(line, out);
    struct strings problems = {0};
    json_get_strings(worker, "badFiles", &problems);
    json_get_strings(worker, "differences", &problems);
    for (size_t i = 0; i < problems.count; i++) {
        buffer_printf(line, "  ! %s", problems.items[i]);
        end_line(line, out);
    }
    strings_free(&problems);
    if (count)
        buffer_printf(out, COLUMNS "job\n", "phase", "lag", "written", "dirty", "held");
    cJSON_ArrayForEach(job, jobs)
        draw_job(job, line, out);
}

void group_status_draw(const struct strings *lines, struct buffer *out)
{
    struct buffer line = {0};
    for (size_t i = 0; i < lines->count; i++) {
        cJSON *worker = cJSON_Parse(lines->items[i]);
        buffer_add_text(out, i ? "\n" : "");
        draw_worker(worker, &line, out);
        cJSON_Delete(worker);
    }
    buffer_free(&line);
}
