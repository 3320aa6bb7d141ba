#include "cli/remote.h"

#include <errno.h>
#include <unistd.h>

#include "cli/commands.h"
#include "common/base/file.h"
#include "common/base/text.h"

struct remote_command remote_command_of(struct invocation *invocation)
{
    return (struct remote_command){.name = invocation->command->name,
                                   .group = invocation->group,
                                   .file = invocation->file,
                                   .folder = invocation->folder,
                                   .job = &invocation->job,
                                   .overrides = &invocation->overrides,
                                   .options = &invocation->options,
                                   .json = invocation->json};
}

/* Whoever can write to the control topic can run only the commands that take --group, and give
 * them only their own options. */
bool remote_build_command(const cJSON *call, struct strings *words, bool *needs_settings)
{
    const struct command *command = commands;
    while (command->name && !text_equal(command->name, json_get_string(call, "command")))
        command++;
    bool ok = command->name && command->is_remote;
    for (const char *word = command->name; ok && *word; word += strspn(word, " ")) {
        strings_add(words, word, strcspn(word, " "));
        word += strcspn(word, " ");
    }
    const cJSON *options = json_get(call, "options"), *given;
    cJSON_ArrayForEach(given, options) {
        const struct option *own = ok ? command_find_option(command, given->string) : NULL;
        if ((ok = own && cJSON_IsString(given)))
            strings_printf(words, "%s%s%s", own->name, own->placeholder ? "=" : "",
                           own->placeholder ? given->valuestring : "");
    }
    if (ok && command->reports && json_get_bool(call, "json"))
        strings_printf(words, "--json");
    *needs_settings = command->scope != SCOPE_STATE_ONLY;
    return ok;
}

int command_remote(struct invocation *invocation)
{
    struct caller caller = {0};
    struct buffer out = {0};
    struct error err;
    int code = EXIT_OK;
    bool ok = caller_open(&caller, remote_command_of(invocation), &err) &&
              caller_ask(&caller, &out, &code, &err);
    if (!file_write_all(STDOUT_FILENO, out.data, out.length) && errno != EPIPE)
        ok = error_set(&err, ERROR_FATAL, "cannot write to standard output: %s", strerror(errno));
    buffer_free(&out);
    caller_close(&caller);
    return ok ? code : exit_with(&err);
}
