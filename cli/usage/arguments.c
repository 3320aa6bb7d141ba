#include "cli/usage/arguments.h"

#include "cdc/import/import.h"
#include "cdc/route/router.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include <sys/stat.h>

struct parsed {
    const char *job_file;
    struct buffer variables;
    struct strings keys, values; /* in pairs */
};

bool command_takes(const struct command *command, const struct setting *setting)
{
    if (command->takes_folder &&
        (text_equal(setting->key, "name") || text_equal(setting->key, "state")))
        return false;
    return setting_is_in(setting, command->scope) ||
           (command->is_remote && text_equal(setting->key, "sink.url"));
}

const struct option *command_group_option(const struct command *command)
{
    static const struct option
        joined = {"--group", "NAME", "The workers that share the jobs. Required."},
        asked = {"--group", "NAME",
                 "Reach the job through this group of workers, wherever it runs."};
    return command->takes_folder ? &joined : command->is_remote ? &asked : NULL;
}

/* A list that is given twice grows, so that neither half is dropped in silence. */
static void add_pair(struct parsed *parsed, const char *key, size_t key_length, const char *value)
{
    strings_add(&parsed->keys, key, key_length);
    key = parsed->keys.items[parsed->keys.count - 1];
    const struct setting *setting = setting_for_key(key);
    struct buffer whole = {0};
    for (size_t i = 0; setting && setting->type == SETTING_LIST && i < parsed->values.count; i++) {
        if (text_equal(parsed->keys.items[i], key)) {
            whole.length = 0;
            buffer_printf(&whole, "%s,", parsed->values.items[i]);
        }
    }
    buffer_add_text(&whole, value);
    strings_add(&parsed->values, whole.data, whole.length);
    buffer_free(&whole);
}

static bool refuse_option(const struct command *command, const char *option, struct error *err)
{
    if (text_equal(option, "--group"))
        return error_set(err, ERROR_SETUP,
                         "'tailrace %s' does not go through a group. Run it on the job's worker, "
                         "with --state and the job's directory there",
                         command->name);
    const char *nearest = command->reports ? "--json" : "--set";
    for (const struct option *own = command->own; own && own->name; own++)
        if (text_distance(option, own->name) < text_distance(option, nearest))
            nearest = own->name;
    for (const struct setting *setting = settings; setting->key; setting++)
        if (setting->option && command_takes(command, setting) &&
            text_distance(option, setting->option) < text_distance(option, nearest))
            nearest = setting->option;
    /* A password may be stuck to it, as in -psecret, or in "--source URL" as one argument. */
    int shown = option[1] == '-'
                    ? (int)strspn(option, "-_.abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")
                    : 2;
    if (option[1] == '-' && option[shown])
        return error_set(err, ERROR_SETUP,
                         "%.*s has something stuck to it. Give an option's value as the next "
                         "argument, or after an equals sign",
                         shown, option);
    return error_set(err, ERROR_SETUP,
                     "unknown option %.*s; the nearest is %s. 'tailrace %s --help' lists them all",
                     shown, option, nearest, command->name);
}

/* `value` is what followed an equals sign, if anything; otherwise the next argument is taken. */
static bool read_option(const struct command *command, const char *option, const char *value,
                        char ***rest, struct parsed *parsed, struct error *err)
{
    const struct setting *setting = setting_for_option(option);
    if (setting ? !command_takes(command, setting) : !text_equal(option, "--set"))
        return refuse_option(command, option, err);
    if (!value && setting && setting->type == SETTING_FLAG)
        value = "true";
    if (!value && (!**rest || text_after(**rest, "--")))
        return error_set(err, ERROR_SETUP, "%s needs a value: %s %s", option, option,
                         setting ? setting->placeholder : "KEY=VALUE");
    if (!value)
        value = *(*rest)++;
    const char *equals = strchr(value, '=');
    if (setting)
        add_pair(parsed, setting->key, strlen(setting->key), value);
    else if (equals && equals > value)
        add_pair(parsed, value, (size_t)(equals - value), equals + 1);
    else
        return error_set(err, ERROR_SETUP, "--set takes KEY=VALUE, such as speed.channel=8");
    return true;
}

const struct option *command_find_option(const struct command *command, const char *name)
{
    for (const struct option *own = command->own; own && own->name; own++)
        if (text_equal(own->name, name))
            return own;
    return NULL;
}

static bool read_own_option(const struct option *own, const char *value, char ***rest,
                            struct invocation *invocation, struct error *err)
{
    const char *option = own->name, *placeholder = own->placeholder;
    if (map_get(&invocation->options, option))
        return error_set(err, ERROR_SETUP,
                         "%s is given twice. Give it once, and join a list with commas", option);
    if (!placeholder && value)
        return error_set(err, ERROR_SETUP, "%s takes no value", option);
    if (placeholder && !value && (!**rest || text_after(**rest, "--")))
        return error_set(err, ERROR_SETUP, "%s needs a value: %s %s", option, option, placeholder);
    map_put(&invocation->options, option, (char *)(!placeholder ? "" : value ? value : *(*rest)++));
    return true;
}

static bool read_argument(const struct command *command, char ***rest, struct parsed *parsed,
                          struct invocation *invocation, struct error *err)
{
    const char *argument = *(*rest)++;
    if (command->reports && text_equal(argument, "--json")) {
        invocation->json = true;
        return true;
    }
    bool names_variables = text_equal(argument, "-p") || text_equal(argument, "--params");
    if ((names_variables && **rest) || text_after(argument, "-p-D") ||
        text_after(argument, "--params=")) {
        buffer_printf(&parsed->variables, "%s ",
                      names_variables
                          ? *(*rest)++
                          : argument + (argument[1] == 'p' ? strlen("-p") : strlen("--params=")));
        return true;
    }
    if (argument[0] == '-' && argument[1]) {
        size_t length = strcspn(argument, "=");
        char *option = string_slice(argument, length);
        const char *value = argument[length] ? argument + length + 1 : NULL;
        const struct option *own = text_equal(option, "--group")
                                       ? command_group_option(command)
                                       : command_find_option(command, option);
        bool ok = own ? read_own_option(own, value, rest, invocation, err)
                      : read_option(command, option, value, rest, parsed, err);
        free(option);
        return ok;
    }
    if (strstr(argument, "://"))
        return error_set(err, ERROR_SETUP, "a URL needs --source or --sink before it");
    if (parsed->job_file)
        return error_set(err, ERROR_SETUP,
                         "only one argument can be a job file. Join lists with commas, and quote "
                         "patterns so that the shell leaves them alone");
    parsed->job_file = argument;
    return true;
}

/* The last that is given, or NULL. */
static const char *value_of(const struct parsed *parsed, const char *key)
{
    for (size_t i = parsed->keys.count; i--;)
        if (text_equal(parsed->keys.items[i], key))
            return parsed->values.items[i];
    return NULL;
}

/* NULL on failure. */
static cJSON *read_job_file(struct parsed *parsed, enum scope scope, struct error *err)
{
    struct import_hints hints = {parsed->variables.length ? buffer_text(&parsed->variables) : NULL,
                                 value_of(parsed, "mode"),
                                 value_of(parsed, "sink.url"),
                                 value_of(parsed, "sink.format"),
                                 value_of(parsed, "source.from"),
                                 .is_quiet = scope != SCOPE_WHOLE_JOB};
    return import_job(parsed->job_file, &hints, err);
}

/* A job with variables may be meant for another environment. */
static bool convert(struct parsed *parsed, struct invocation *invocation, struct error *err)
{
    if (!parsed->job_file)
        return error_set(err, ERROR_SETUP, "name the file to convert");
    cJSON *job = invocation->document = read_job_file(parsed, SCOPE_WHOLE_JOB, err);
    for (size_t i = 0; cJSON_IsObject(job) && i < parsed->keys.count; i++)
        import_put(job, parsed->keys.items[i],
                   settings_read_text(parsed->keys.items[i], parsed->values.items[i]));
    char *text = cJSON_PrintUnformatted(job);
    bool ok = text &&
              settings_apply(&invocation->job,
                             strstr(text, "${") ? SCOPE_STATE_ONLY : SCOPE_WHOLE_JOB, "", job, err);
    free(text);
    return ok || error_wrap(err, "%s", parsed->job_file);
}

/* What is wrong with these is reported in its turn. */
static void configure_log(const struct parsed *parsed, struct job *job)
{
    for (size_t i = 0; i < parsed->keys.count; i++)
        if (text_after(parsed->keys.items[i], "log."))
            settings_apply_text(job, SCOPE_STATE_ONLY, parsed->keys.items[i],
                                parsed->values.items[i], &(struct error){0});
    log_configure((enum log_level)job->log.level, (enum log_format)job->log.format);
}

/* A worker's own log is no business of its jobs' files. */
static bool apply(struct parsed *parsed, enum scope scope, bool owns_log, struct job *job,
                  struct error *err)
{
    if (parsed->job_file) {
        cJSON *json = read_job_file(parsed, scope, err);
        bool ok = json && settings_apply(job, scope, "", json, err);
        cJSON_Delete(json);
        if (owns_log)
            configure_log(parsed, job);
        if (!ok)
            return error_wrap(err, "%s", parsed->job_file);
    } else if (parsed->variables.length) {
        return error_set(
            err, ERROR_SETUP,
            "-p is only for the variables of a DataX job. A password goes in source.password");
    }
    for (size_t i = 0; i < parsed->keys.count; i++)
        if (!settings_apply_text(job, scope, parsed->keys.items[i], parsed->values.items[i], err))
            return false;
    return true;
}

static void parsed_free(struct parsed *parsed)
{
    buffer_free(&parsed->variables);
    strings_free(&parsed->keys);
    strings_free(&parsed->values);
}

bool arguments_load_job(const char *path, const struct strings *overrides, struct job *job,
                        struct error *err)
{
    struct parsed parsed = {.job_file = path};
    for (size_t i = 0; i < overrides->count; i++) {
        size_t length = strcspn(overrides->items[i], "=");
        add_pair(&parsed, overrides->items[i], length, overrides->items[i] + length + 1);
    }
    bool ok = apply(&parsed, SCOPE_WHOLE_JOB, false, job, err);
    parsed_free(&parsed);
    return ok;
}

static bool is_folder(const char *path)
{
    struct stat info;
    return path && stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static bool read_job(struct parsed *parsed, struct invocation *invocation, struct error *err)
{
    const struct command *command = invocation->command;
    struct job *job = &invocation->job;
    invocation->group = map_remove(&invocation->options, "--group");
    for (size_t i = 0; i < parsed->keys.count; i++)
        if (value_of(parsed, parsed->keys.items[i]) == parsed->values.items[i])
            strings_printf(&invocation->overrides, "%s=%s", parsed->keys.items[i],
                           parsed->values.items[i]);
    if (command->takes_folder || (invocation->group && is_folder(parsed->job_file))) {
        invocation->folder = parsed->job_file;
        parsed->job_file = NULL;
    }
    invocation->file = parsed->job_file;
    enum scope scope = invocation->group ? SCOPE_STATE_AND_SINK : command->scope;
    if (scope == SCOPE_STATE_ONLY && value_of(parsed, "sink.url") && command->is_remote)
        return error_set(err, ERROR_SETUP,
                         "--sink only says where a group is. Add --group NAME, or leave it out");
    if (!apply(parsed, scope, true, job, err))
        return false;
    return scope == SCOPE_WHOLE_JOB ? job_resolve(job, err) && router_check_syntax(job, err)
                                    : job_resolve_state(job, err);
}

bool arguments_read(const struct command *command, char **arguments, struct invocation *invocation,
                    struct error *err)
{
    for (char **argument = arguments; *argument; argument++)
        invocation->help |= text_equal(*argument, "--help") || text_equal(*argument, "-h");
    if (invocation->help)
        return true;
    struct parsed parsed = {0};
    bool ok = true;
    while (*arguments) /* to their end, since the form of an error may be among them */
        ok &=
            read_argument(command, &arguments, &parsed, invocation, ok ? err : &(struct error){0});
    configure_log(&parsed, &invocation->job);
    ok = ok && (command->takes_document ? convert(&parsed, invocation, err)
                                        : read_job(&parsed, invocation, err));
    parsed_free(&parsed);
    return ok;
}
