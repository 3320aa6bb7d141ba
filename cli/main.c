/* main.c: picks the command. */
#include <fcntl.h>
#include <librdkafka/rdkafka.h>
#include <signal.h>
#include <unistd.h>

#include "cdc/base/log.h"
#include "cdc/base/text.h"
#include "cdc/model/landmark.h"
#include "cdc/mysql/client.h"
#include "cli/arguments.h"
#include "cli/help.h"

#define VERSION "0.1.0"

static const struct command commands[] = {
    {"run", "Copy the tables, then follow the binlog; resumes by itself.", SCOPE_WHOLE_JOB,
     .run = command_run},
    {"check", "Dry run: prove that the job can work; changes nothing.", SCOPE_WHOLE_JOB,
     .reports = true, .run = command_check},
    {"status", "Show a job's phase, position, lag, counts, progress and last error.",
     SCOPE_STATE_ONLY, .reports = true, .run = command_status},
    {"position", "Show or move the saved position.", SCOPE_STATE_ONLY, .reports = true,
     .own = {"--to", "POS", "Where to go on from: " LANDMARK_FORMS "."}, .run = command_position},
    {"resnapshot", "Empty some tables and copy them again, while the others keep flowing.",
     SCOPE_STATE_ONLY,
     .own = {"--tables", "LIST", "The tables: db.table patterns with * and ?. Required."},
     .run = command_resnapshot},
    {"reset", "Forget the job's state, wherever it is kept.", SCOPE_STATE_AND_SINK,
     .own = {"--yes", NULL, "Required, since this cannot be undone."}, .run = command_reset},
    {"verify", "Compare a database sink with the source, row by row.", SCOPE_WHOLE_JOB,
     .reports = true, .run = command_verify},
    {0},
};

int exit_with(const struct error *err)
{
    log_error("%s", err->message);
    return err->kind == ERROR_SETUP || err->kind == ERROR_OTHER_JOB ? EXIT_USAGE : EXIT_FAILED;
}

static int invoke(const struct command *command, char **arguments)
{
    struct invocation invocation = {0};
    struct error err;
    int code = EXIT_OK;
    job_init(&invocation.job);
    if (!arguments_read(command, arguments, &invocation, &err))
        code = exit_with(&err);
    else if (invocation.help)
        help_command(command, stdout);
    else
        code = command->run(&invocation);
    job_free(&invocation.job);
    return code;
}

static int dispatch(const char *word, char **arguments)
{
    static const char *const asks_for_help[] = {"--help", "-h", "help", NULL};
    bool help = text_index(asks_for_help, word) >= 0;
    for (const struct command *command = commands; command->name; command++) {
        if (text_equal(word, command->name))
            return invoke(command, arguments);
        if (help && text_equal(arguments[0], command->name))
            return invoke(command, (char *[]){"--help", NULL});
    }
    if (help) {
        help_program(commands, stdout);
    } else if (text_equal(word, "--version")) {
        printf("tailrace " VERSION " (%s, librdkafka %s)\n", client_library_name(),
               rd_kafka_version_str());
    } else {
        log_error("unknown command '%.*s'; 'tailrace --help' lists them", (int)strcspn(word, "=:"),
                  word);
        return EXIT_USAGE;
    }
    return EXIT_OK;
}

/* Otherwise a socket or the state could take a closed stream's number, and be written to. A write
 * to the stand-in still fails. */
static void occupy_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
    occupy_standard_streams();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (argc >= 2)
        return dispatch(argv[1], argv + 2);
    help_program(commands, stderr);
    return EXIT_USAGE;
}
