#include "cli/commands.h"

#include "common/base/log.h"
#include "common/model/start_spec.h"

#define OPTIONS(...) ((const struct option[]){__VA_ARGS__, {0}})
// clang-format off
#define DIRTY_FILTER_OPTIONS \
    {"--tables", "LIST", "Only those of these tables: db.table patterns with * and ?."}, \
    {"--stage", "read,transform,write", "Only those of these stages."}, \
    {"--kind", "LIST", "Only those with these kinds of error."}, \
    {"--id", "LIST", "Only those with these ids."}
#define POOL_OPTION {"--pool", "ID", "Which pool, if there are several."}
#define SOURCE_OPTIONS \
    {"--tables", "LIST", "The tables to freeze: db.table patterns with * and ?."}, \
    {"--tasks", "LIST", "The tasks to freeze, by name."}
#define THAW_OPTIONS \
    {"--deliver", NULL, "Send the held changes, in order."}, \
    {"--net", NULL, "Send only each key's net change."}, \
    {"--resnapshot", NULL, "Drop the held changes, and copy the tables again."}
// clang-format on

const struct command commands[] = {
    {"run", "Copy the tables, then follow the binlog; resumes by itself.", SCOPE_WHOLE_JOB,
     .own = OPTIONS({"--rank", "MS", "Give way to any run that ranks higher. A worker sets it."}),
     .run = command_run},
    {"check", "Dry run: prove that the job can work; changes nothing.", SCOPE_WHOLE_JOB,
     .reports = true, .run = command_check},
    {"status", "Show a job's phase, position, lag, counts, progress and last error.",
     SCOPE_STATE_ONLY, .reports = true,
     .own = OPTIONS({"--watch", NULL, "Show it again each second, until interrupted."}),
     .is_remote = true, .run = command_status},
    {"position", "Show or move the saved position.", SCOPE_STATE_ONLY, .reports = true,
     .own = OPTIONS({"--to", "POS", "Where to go on from: " START_SPEC_FORMS "."}),
     .is_remote = true, .run = command_position},
    {"resnapshot", "Copy some tables again, while the others keep flowing.", SCOPE_STATE_ONLY,
     .own = OPTIONS({"--tables", "LIST", "The tables: db.table patterns with * and ?. Required."}),
     .takes_tables = true, .is_remote = true, .run = command_resnapshot},
    {"accept", "Take stale tables as they are, and keep whatever rows the sink has of them.",
     SCOPE_STATE_ONLY,
     .own = OPTIONS({"--tables", "LIST", "The tables: db.table patterns with * and ?. Required."}),
     .takes_tables = true, .is_remote = true, .run = command_accept},
    {"reset", "Forget the job's state, wherever it is kept.", SCOPE_STATE_AND_SINK,
     .own = OPTIONS({"--yes", NULL, "Required, since this cannot be undone."}), .is_remote = true,
     .run = command_reset},
    {"verify", "Compare a database sink with the source, row by row.", SCOPE_WHOLE_JOB,
     .reports = true, .run = command_verify},
    {"cutover", "Make a database sink ready for the application; alone, print the SQL.",
     SCOPE_WHOLE_JOB,
     .own =
         OPTIONS({"--prepare", NULL, "Do the slow steps now, while the application runs."},
                 {"--yes", NULL, "Do it, and stop the job for good. Stop the application first."},
                 {"--verify", NULL, "With --yes, read every row again, even after --prepare."},
                 {"--defer-foreign-keys", NULL,
                  "Have PostgreSQL check foreign keys at each commit, as Django expects."}),
     .run = command_cutover},
    {"convert", "Print a DataX job or a Debezium connector as a tailrace job.", SCOPE_WHOLE_JOB,
     .takes_document = true, .run = command_convert},
    {"worker", "Run a folder of jobs, shared among machines through Kafka.", SCOPE_STATE_AND_SINK,
     .takes_folder = true,
     .own = OPTIONS({"--state", "DIR", "For its jobs' directories; by default ./GROUP.worker."},
                    {"--listen", "HOST:PORT",
                     "Serve a page, /metrics, /status, /healthz and /readyz for all its jobs."},
                    {"--session-timeout", "SECONDS",
                     "After so long a silence, the others take its jobs over. Default: 8"}),
     .run = command_worker},
    {"dirty list", "List the dirty records, one to a line.", SCOPE_STATE_ONLY, .reports = true,
     .own =
         OPTIONS(DIRTY_FILTER_OPTIONS,
                 {"--status", "LIST",
                  "Which to list: outstanding and superseded (the default), discarded, replayed."},
                 {"--by-cause", NULL, "Count them by table and cause."}),
     .is_remote = true, .run = command_dirty_list},
    {"dirty replay", "Read the rows of dirty records again, and deliver them as they now are.",
     SCOPE_STATE_ONLY, .own = OPTIONS(DIRTY_FILTER_OPTIONS), .is_remote = true,
     .run = command_dirty_replay},
    {"dirty discard", "Write dirty records off, and count them as discarded.", SCOPE_STATE_ONLY,
     .own = OPTIONS(DIRTY_FILTER_OPTIONS,
                    {"--status", "LIST", "Only those that are outstanding, or superseded."}),
     .is_remote = true, .run = command_dirty_discard},
    {"freeze", "Hold some tables' changes back, and stop every task downstream.", SCOPE_STATE_ONLY,
     .reports = true,
     .own = OPTIONS(SOURCE_OPTIONS,
                    {"--reason", "TEXT", "Why, for the log, the alert and 'pool show'."}),
     .is_remote = true, .run = command_pool_request},
    {"thaw", "Let a pool's tables flow again, then rerun its tasks.", SCOPE_STATE_ONLY,
     .reports = true,
     .own = OPTIONS(POOL_OPTION, {"--all", NULL, "Every pool that is frozen."}, THAW_OPTIONS),
     .is_remote = true, .run = command_pool_request},
    {"pool list", "List the pools, one to a line.", SCOPE_STATE_ONLY, .reports = true,
     .is_remote = true, .run = command_pool_list},
    {"pool show", "Show why a pool is frozen, what it holds, and the state of each task.",
     SCOPE_STATE_ONLY, .reports = true, .own = OPTIONS(POOL_OPTION), .is_remote = true,
     .run = command_pool_show},
    {"pool export", "Print the held changes as events, or as SQL that undoes them.",
     SCOPE_STATE_ONLY,
     .own = OPTIONS(
         POOL_OPTION,
         {"--format", "json|sql",
          "json (the default) for events, or sql for a script to run on the source."},
         {"--tables", "LIST", "Only those of these tables: db.table patterns with * and ?."},
         {"--ops", "LIST", "Only these operations: r, c, u, d, t, s."},
         {"--transaction", "FILE:OFFSET", "Only that transaction, as 'pool show' names it."},
         {"--unmasked", NULL, "Include the values of masked columns."},
         {"--key-file", "PATH", "The job's key file, for --unmasked."}),
     .run = command_pool_export},
    {"pool pause", "Start no further rerun or resume of a pool's tasks.", SCOPE_STATE_ONLY,
     .reports = true, .own = OPTIONS(POOL_OPTION), .is_remote = true, .run = command_pool_request},
    {"pool resume", "Go on after a pause, and retry the commands that have failed.",
     SCOPE_STATE_ONLY, .reports = true, .own = OPTIONS(POOL_OPTION), .is_remote = true,
     .run = command_pool_request},
    {"pool add", "Add tables or tasks to a frozen pool, with all that is downstream.",
     SCOPE_STATE_ONLY, .reports = true, .own = OPTIONS(POOL_OPTION, SOURCE_OPTIONS),
     .is_remote = true, .run = command_pool_request},
    {"pool retry", "Run the commands that have failed again.", SCOPE_STATE_ONLY, .reports = true,
     .own = OPTIONS(POOL_OPTION, {"--tasks", "LIST", "Only those of these tasks."}),
     .is_remote = true, .run = command_pool_request},
    {"pool force", "Take tasks for rerun, so that those after them can go on.", SCOPE_STATE_ONLY,
     .reports = true,
     .own =
         OPTIONS(POOL_OPTION, {"--tasks", "LIST", "The tasks; by default, all that have failed."}),
     .is_remote = true, .run = command_pool_request},
    {"pool abandon", "Release a pool without any rerun. Say what becomes of its held changes.",
     SCOPE_STATE_ONLY, .reports = true,
     .own = OPTIONS(POOL_OPTION, THAW_OPTIONS,
                    {"--discard", NULL, "Drop the held changes, and mark the tables as stale."}),
     .is_remote = true, .run = command_pool_request},
    {0},
};

int exit_with(const struct error *err)
{
    log_error("%s", err->message);
    if (err->kind == ERROR_LIMIT)
        return EXIT_LIMIT;
    return err->kind == ERROR_SETUP || err->kind == ERROR_OTHER_JOB ? EXIT_USAGE : EXIT_FAILED;
}
