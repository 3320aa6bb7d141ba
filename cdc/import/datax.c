/* datax.c: a DataX job, as a tailrace job. */
#include "cdc/import/datax.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"
#include "common/config/limits.h"

static void set_number(struct datax *datax, const char *key, int64_t number, const char *theirs)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, number);
    draft_set(datax->draft, key, text, theirs);
}

/* Names the job after its file, so that jobs in one directory have states of their own. */
static void set_name(struct datax *datax, const char *path)
{
    enum { LONGEST_NAME = 80 };
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path,
               *dot = strrchr(name, '.');
    size_t length = dot && dot > name ? (size_t)(dot - name) : strlen(name);
    struct buffer text = {0};
    add_unexpanded(&text, name, utf8_prefix(name, length < LONGEST_NAME ? length : LONGEST_NAME));
    draft_set(datax->draft, "name",
              is_utf8_text(text.data, text.length) ? buffer_text(&text) : "datax",
              "the file's name");
    buffer_free(&text);
}

/* In DataX, a job's overall rate only decides how many channels it has; each channel is limited. */
static void read_speed(struct datax *datax)
{
    enum { MOST_CHANNELS = 64 };
    static const char *const keys[][3] = {
        {"job.setting.speed.byte", "core.transport.channel.speed.byte", "speed.byte"},
        {"job.setting.speed.record", "core.transport.channel.speed.record", "speed.record"}};
    int64_t whole[2], each[2],
        channels = INT64_MAX,
        asked = datax_number(datax, datax->document, "job.setting.speed.channel", 1);
    for (int i = 0; i < 2; i++) {
        whole[i] = datax_number(datax, datax->document, keys[i][0], 0);
        each[i] = datax_number(datax, datax->document, keys[i][1], 0);
        if (whole[i] > 0 && each[i] > 0 && whole[i] / each[i] < channels)
            channels = whole[i] / each[i];
    }
    channels = channels == INT64_MAX ? asked : channels;
    channels = channels < 1 ? 1 : channels < INT32_MAX ? channels : INT32_MAX;
    set_number(datax, "speed.channel", channels < MOST_CHANNELS ? channels : MOST_CHANNELS,
               "speed.channel");
    for (int i = 0; i < 2; i++)
        if (each[i] > 0 || whole[i] > 0)
            set_number(datax, keys[i][2],
                       each[i] <= 0          ? whole[i]
                       : each[i] < INT32_MAX ? each[i] * channels
                                             : each[i],
                       keys[i][0]);
}

static void read_error_limit(struct datax *datax)
{
    struct draft *draft = datax->draft;
    const char *record = datax_text(datax, datax->document, "job.setting.errorLimit.record"),
               *share = datax_text(datax, datax->document, "job.setting.errorLimit.percentage");
    draft_set(draft, "errorLimit.record", record, "errorLimit.record");
    draft_set(draft, "errorLimit.percentage", share, "errorLimit.percentage");
    if (record && share) {
        cJSON_DeleteItemFromObject(cJSON_GetObjectItem(draft->job, "errorLimit"), "percentage");
        draft_warn(draft, "errorLimit.percentage has no effect: as in DataX, only "
                          "errorLimit.record applies when both are set");
    } else if (!record && !share) {
        set_number(datax, "errorLimit.record", MOST_RECORDS, "errorLimit");
        draft_warn(
            draft,
            "the job has no errorLimit, so as in DataX any number of dirty records is tolerated");
    }
    draft_set(draft, "errorLimit.exitCode", "0", "errorLimit");
    if (!text_equal(record, "0") && !(share && !record && !strtod(share, NULL)))
        draft_warn(draft, "as in DataX, the exit code is 0 even with dirty records. For 3, add "
                          "--set errorLimit.exitCode=3");
}

static void read_core(struct datax *datax)
{
    static const char *const pairs[][2] = {
        {"core.transport.channel.byteCapacity", "speed.byteCapacity"},
        {"core.container.task.failOver.maxRetryTimes", "retry.maxAttempts"},
        {"core.container.task.failOver.retryIntervalInMsec", "retry.maxDelayMs"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        int64_t number = datax_number(datax, datax->document, pairs[i][0], 0);
        if (number > 0)
            set_number(datax, pairs[i][1], number, pairs[i][0]);
    }
    int64_t logged = datax_number(datax, datax->document,
                                  "core.statistics.collector.plugin.maxDirtyNumber", INT64_MAX);
    if (logged != INT64_MAX)
        set_number(datax, "errorLimit.maxLogged", logged < 0 ? MOST_RECORDS : logged,
                   "maxDirtyNumber");
    if (datax_flag(datax, datax->document, "job.setting.dryRun", false))
        draft_set(datax->draft, "dryRun", "true", "dryRun");
    if (datax_find(datax->document, "job.preHandler.pluginName") ||
        datax_find(datax->document, "job.postHandler.pluginName"))
        draft_refuse(
            datax->draft,
            "a preHandler or postHandler cannot be run. Use the writer's preSql and postSql");
}

// NOLINTBEGIN(misc-no-recursion): a job file's nesting is limited
static void list_rest(const cJSON *item, struct buffer *path, struct strings *names)
{
    size_t length = path->length;
    if (item->string)
        buffer_printf(path, "%s%s", length ? "." : "", item->string);
    for (const cJSON *child = item->child; child; child = child->next)
        list_rest(child, path, names);
    if (cJSON_IsNumber(item) || cJSON_IsBool(item) ||
        (cJSON_IsString(item) && *item->valuestring)) {
        const char *name = buffer_text(path), *within = text_after(name, "job.content.");
        strings_include(names, within ? within : name);
    }
    path->length = length;
}
// NOLINTEND(misc-no-recursion)

static void read_content(struct datax *datax)
{
    cJSON *contents = datax_find(datax->document, "job.content"),
          *content = cJSON_IsArray(contents) ? contents->child : contents;
    if (!content)
        return draft_refuse(datax->draft,
                            "a DataX job needs job.content, with a reader and a writer");
    if (content != contents && content->next)
        draft_warn(datax->draft, "as in DataX, only the first of job.content runs");
    while (content != contents && content->next)
        cJSON_DeleteItemFromArray(contents, 1);
    datax_read_reader(datax, datax_find(content, "reader"));
    datax_read_transformers(datax, datax_find(content, "transformer"));
    if (!datax->draft->is_refused)
        datax_read_writer(datax, datax_find(content, "writer"));
}

void datax_convert(struct draft *draft, cJSON *document, const char *path)
{
    const char *mode = draft->hints->mode ? draft->hints->mode : "snapshot";
    struct datax datax = {draft, document, cJSON_CreateArray(),
                          text_index((const char *[]){"initial", "tail", NULL}, mode) >= 0,
                          .route = cJSON_CreateObject()};
    struct buffer rest = {0};
    set_name(&datax, path);
    draft_set(draft, "mode", mode, "--mode");
    read_content(&datax);
    read_speed(&datax);
    read_core(&datax);
    read_error_limit(&datax);
    list_rest(document, &rest, &draft->idle);
    buffer_free(&rest);
    strings_free(&datax.sources);
    strings_free(&datax.patterns);
    strings_free(&datax.columns);
    cJSON_Delete(datax.taken);
    cJSON_Delete(datax.route);
}
