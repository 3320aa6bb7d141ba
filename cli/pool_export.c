/* pool_export.c: tailrace pool export. Prints held changes as events, or as undo SQL. */
#include "cdc/freeze/export.h"
#include "cli/pool_command.h"
#include "common/config/scalars.h"

static bool read_ops(struct export_options *options, const struct invocation *invocation,
                     struct error *err)
{
    if (!option_list(invocation, "--ops", &options->ops, err))
        return false;
    for (size_t i = 0; i < options->ops.count; i++)
        if (!scalar_choice(options->ops.items[i],
                           (const char *[]){"r", "c", "u", "d", "t", "s", NULL}, &(int){0}, err))
            return error_wrap(err, "--ops");
    return true;
}

static bool read_options(struct export_options *options, struct invocation *invocation,
                         struct error *err)
{
    const char *format = map_get(&invocation->options, "--format"),
               *transaction = map_get(&invocation->options, "--transaction");
    struct transforms *transforms = &invocation->job.transforms;
    int choice = 0;
    if (format && !scalar_choice(format, (const char *[]){"json", "sql", NULL}, &choice, err))
        return error_wrap(err, "--format");
    options->undoes = choice;
    options->unmasked = map_get(&invocation->options, "--unmasked");
    if (transaction && !position_parse(&options->transaction, transaction))
        return error_set(err, ERROR_SETUP,
                         "--transaction: '%s' is not FILE:OFFSET. 'tailrace pool show' gives it",
                         transaction);
    string_replace(&transforms->key_file, map_get(&invocation->options, "--key-file"));
    return read_ops(options, invocation, err) &&
           option_list(invocation, "--tables", &options->tables, err) &&
           transforms_resolve(transforms, err);
}

int command_pool_export(struct invocation *invocation)
{
    struct error err;
    struct export_options options = {0};
    struct pool_view view = {0};
    bool ok = read_options(&options, invocation, &err) &&
              pool_command_begin(&view, invocation, false, &err) &&
              pool_export(&view, &invocation->job, &options, &err);
    strings_free(&options.tables);
    strings_free(&options.ops);
    return pool_command_end(&view, ok, &err);
}
