#include "cli/usage/arguments.h"

#include "cdc/import/import.h"
#include "cdc/import/job_input.h"
#include "cdc/route/router.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include <sys/stat.h>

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
    /* Only the option's name is shown, since a password may be stuck to it, as in -psecret, or in
     * "--source URL" given as one argument. */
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
                        char ***rest, struct job_input *input, struct error *err)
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
        job_input_add(input, setting->key, strlen(setting->key), value);
    else if (equals && equals > value)
        job_input_add(input, value, (size_t)(equals - value), equals + 1);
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

static bool read_argument(const struct command *command, char ***rest, struct job_input *input,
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
        buffer_printf(&input->variables, "%s ",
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
                      : read_option(command, option, value, rest, input, err);
        free(option);
        return ok;
    }
    if (strstr(argument, "://"))
        return error_set(err, ERROR_SETUP, "a URL needs --source or --sink before it");
    if (input->job_file && command->takes_tables) {
        buffer_printf(&invocation->tables, "%s%s", invocation->tables.length ? "," : "", argument);
        return true;
    }
    if (input->job_file)
        return error_set(err, ERROR_SETUP,
                         "only one argument can be a job file. Join lists with commas, and quote "
                         "patterns so that the shell leaves them alone");
    input->job_file = argument;
    return true;
}

/* A job with variables is only partly validated, since it may be meant for another environment. */
static bool convert(struct job_input *input, struct invocation *invocation, struct error *err)
{
    if (!input->job_file)
        return error_set(err, ERROR_SETUP, "name the file to convert");
    cJSON *job = invocation->document = job_input_read_file(input, SCOPE_WHOLE_JOB, err);
    for (size_t i = 0; cJSON_IsObject(job) && i < input->keys.count; i++)
        import_put(job, input->keys.items[i],
                   settings_read_text(input->keys.items[i], input->values.items[i]));
    char *text = cJSON_PrintUnformatted(job);
    bool ok = text &&
              settings_apply(&invocation->job,
                             strstr(text, "${") ? SCOPE_STATE_ONLY : SCOPE_WHOLE_JOB, "", job, err);
    free(text);
    return ok || error_wrap(err, "%s", input->job_file);
}

/* Applies the log's settings early, so that errors have the wanted format. A bad one is reported
 * later, with the other settings. */
static void configure_log(const struct job_input *input, struct job *job)
{
    for (size_t i = 0; i < input->keys.count; i++)
        if (text_after(input->keys.items[i], "log."))
            settings_apply_text(job, SCOPE_STATE_ONLY, input->keys.items[i], input->values.items[i],
                                &(struct error){0});
    log_configure((enum log_level)job->log.level, (enum log_format)job->log.format);
}

static bool is_folder(const char *path)
{
    struct stat info;
    return path && stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static bool read_job(struct job_input *input, struct invocation *invocation, struct error *err)
{
    const struct command *command = invocation->command;
    struct job *job = &invocation->job;
    invocation->group = map_remove(&invocation->options, "--group");
    for (size_t i = 0; i < input->keys.count; i++)
        if (job_input_value(input, input->keys.items[i]) == input->values.items[i])
            strings_printf(&invocation->overrides, "%s=%s", input->keys.items[i],
                           input->values.items[i]);
    if (command->takes_folder || (invocation->group && is_folder(input->job_file))) {
        invocation->folder = input->job_file;
        input->job_file = NULL;
    }
    invocation->file = input->job_file;
    enum scope scope = invocation->group ? SCOPE_STATE_AND_SINK : command->scope;
    if (scope == SCOPE_STATE_ONLY && job_input_value(input, "sink.url") && command->is_remote)
        return error_set(err, ERROR_SETUP,
                         "--sink only says where a group is. Add --group NAME, or leave it out");
    bool has_read_file = job_input_apply_file(input, scope, job, err);
    if (input->job_file)
        configure_log(input, job);
    if (!has_read_file || !job_input_apply_overrides(input, scope, job, err))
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
    struct job_input input = {0};
    bool ok = true;
    while (*arguments) /* even after an error, since --log-format may follow */
        ok &= read_argument(command, &arguments, &input, invocation, ok ? err : &(struct error){0});
    configure_log(&input, &invocation->job);
    if (ok && invocation->tables.length)
        ok = read_own_option(command_find_option(command, "--tables"),
                             buffer_text(&invocation->tables), &arguments, invocation, err);
    ok = ok && (command->takes_document ? convert(&input, invocation, err)
                                        : read_job(&input, invocation, err));
    job_input_free(&input);
    return ok;
}
