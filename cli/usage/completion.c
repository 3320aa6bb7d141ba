/* completion.c: a script for bash, which needs nothing of the bash-completion package. */
#include <ctype.h>

#include "cli/usage/arguments.h"
#include "cli/usage/help.h"
#include "common/base/text.h"

/* Bash splits --option=value into three words. */
static const char beginning[] =
    "# Completes tailrace. Made by: tailrace --generate bash\n"
    "_tailrace() {\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words=''\n"
    "    if [[ $word == = ]]; then\n"
    "        word=''\n"
    "    elif [[ $before == = ]]; then\n"
    "        before=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    elif [[ $before != -* ]]; then\n"
    "        before=''\n"
    "    fi\n"
    "    case \"$COMP_CWORD ${COMP_WORDS[1]} ${COMP_WORDS[2]-} \" in\n";

static const char ending[] =
    "    esac\n"
    "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
    "    if [[ ${COMPREPLY[0]-} == *[=.] ]]; then compopt -o nospace 2>/dev/null; fi\n"
    "}\n"
    "complete -o default -F _tailrace tailrace\n";

static int first_word(const struct command *command)
{
    return (int)strcspn(command->name, " ");
}

static bool begins_group(const struct command *commands, const struct command *command)
{
    return command == commands ||
           strncmp(command[-1].name, command->name, (size_t)first_word(command) + 1) != 0;
}

static void write_commands(const struct command *commands, FILE *out)
{
    fputs("    '1 '*) words='--help --version --generate", out);
    for (const struct command *command = commands; command->name; command++)
        if (begins_group(commands, command))
            fprintf(out, " %.*s", first_word(command), command->name);
    for (const struct command *command = commands; command->name; command++) {
        const char *second = strchr(command->name, ' ');
        if (second && begins_group(commands, command))
            fprintf(out, "' ;;\n    '2 %.*s '*) words='", first_word(command), command->name);
        fputs(second ? second : "", out);
    }
    fputs("' ;;\n", out);
}

/* Options are offered only after a dash, so that other words complete as job files. */
static void write_options(const struct command *command, FILE *out)
{
    fprintf(out, "    [1-9]*' %s '*) [[ $word == -* ]] && words='--help --set%s%s", command->name,
            command->reports ? " --json" : "", command_group_option(command) ? " --group" : "");
    for (const struct setting *setting = settings; setting->key; setting++)
        if (setting->option && command_takes(command, setting))
            fprintf(out, " %s", setting->option);
    for (const struct option *own = command->own; own && own->name; own++)
        fprintf(out, " %s", own->name);
    fputs("' ;;\n", out);
}

static void write_listed(const struct command *command, const struct option *own, FILE *out)
{
    fprintf(out, "    '%s %s '*) words='", own->name, command->name);
    for (const char *c = own->placeholder; *c; c++)
        fputc(strchr("|,", *c) ? ' ' : *c, out);
    fputs("' ;;\n", out);
}

/* These are written after the settings' values, since a command's own option can have the same
 * name. */
static void write_own_values(const struct command *commands, FILE *out)
{
    fputs("    esac\n    case \"$before ${COMP_WORDS[1]} ${COMP_WORDS[2]-} \" in\n"
          "    '--generate '*) words='man bash schema' ;;\n",
          out);
    for (const struct command *command = commands; command->name; command++)
        for (const struct option *own = command->own; own && own->name; own++)
            if (own->placeholder && islower((unsigned char)*own->placeholder))
                write_listed(command, own, out);
}

static void write_values(FILE *out)
{
    fputs("    esac\n    case $before in\n    --set) words='", out);
    for (const struct setting *setting = settings; setting->key; setting++)
        fprintf(out, " %s%c", setting->key, setting->type == SETTING_MAP ? '.' : '=');
    fputs("' ;;\n", out);
    for (const struct setting *setting = settings; setting->key; setting++) {
        if (!setting->choices && setting->type != SETTING_FLAG)
            continue;
        const char *option = setting->choices ? setting->option : NULL;
        fprintf(out, "    %s%s%s) words='%s", setting->key, option ? " | " : "",
                option ? option : "", setting->choices ? "" : "true false");
        for (size_t i = 0; setting->choices && setting->choices[i]; i++)
            fprintf(out, " %s", setting->choices[i]);
        fputs("' ;;\n", out);
    }
}

void completion_write(const struct command *commands, FILE *out)
{
    fputs(beginning, out);
    write_commands(commands, out);
    for (const struct command *command = commands; command->name; command++)
        write_options(command, out);
    write_values(out);
    write_own_values(commands, out);
    fputs(ending, out);
}
