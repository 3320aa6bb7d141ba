/* status.c: tailrace status. Reads the last checkpoint, whether or not the job is running. */
#include <errno.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/report/group_status.h"
#include "cli/report/screen.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/terminal.h"
#include "common/base/text.h"

#define CURSOR_HOME "\033[H"
#define ERASE_LINE "\033[K"
#define ERASE_BELOW "\033[J"
#define NO_WRAPPING "\033[?7l"
#define WRAPPING "\033[?7h"

static bool describe_directory(const struct invocation *invocation, struct buffer *out,
                               struct error *err)
{
    struct report report = {0};
    live_stats_load(&report.live_stats, invocation->job.state);
    bool ok = report_open(&report, &invocation->job, err);
    char *json = ok && invocation->json ? json_finish(report_to_json(&report)) : NULL;
    if (json)
        buffer_printf(out, "%s\n", json);
    else if (ok)
        screen_draw(&report, terminal_has_colour(STDOUT_FILENO), out);
    free(json);
    report_close(&report);
    return ok;
}

static bool describe_group(struct caller *caller, struct buffer *out, struct error *err)
{
    struct strings workers = {0};
    bool ok = caller_group_status(caller, &workers, err), as_json = caller->command.json;
    for (size_t i = 0; as_json && i < workers.count; i++)
        buffer_printf(out, "%s\n", workers.items[i]);
    if (!as_json)
        group_status_draw(&workers, out);
    strings_free(&workers);
    return ok;
}

/* A worker's refusal is logged, and sets only the code. With --watch, a failure to reach the group
 * is only a warning. */
static bool describe(const struct invocation *invocation, struct caller *caller, struct buffer *out,
                     int *code, struct error *err)
{
    if (!invocation->group)
        return describe_directory(invocation, out, err);
    if (caller->job ? caller_ask(caller, out, code, err) : describe_group(caller, out, err))
        return true;
    if (!map_get(&invocation->options, "--watch"))
        return false;
    log_warning("%s", err->message);
    return true;
}

/* Each frame leaves the terminal as it found it, so a signal needs no handler. */
static void frame(struct buffer *text)
{
    struct buffer framed = {0};
    unsigned rows = terminal_size(STDOUT_FILENO).rows, drawn = 0;
    buffer_add_text(&framed, CURSOR_HOME NO_WRAPPING);
    for (char *rest = buffer_text(text); *rest && ++drawn != rows;) {
        const char *line = strsep(&rest, "\n");
        buffer_printf(&framed, ERASE_LINE "%s\n",
                      *rest && drawn + 1 == rows ? "(a taller terminal shows more)" : line);
    }
    buffer_add_text(&framed, WRAPPING ERASE_BELOW);
    buffer_free(text);
    *text = framed;
}

static void await_state(const char *directory)
{
    struct state *state;
    struct error err;
    for (bool is_first = true;
         !(state = state_observe(directory, &err)) && (is_first || !state_exists(directory));
         is_first = false) {
        if (is_first && !state_exists(directory))
            log_info("waiting for a job to start with the state directory %s", directory);
        sleep(1);
    }
    state_close(state);
}

int command_status(struct invocation *invocation)
{
    bool watches = map_get(&invocation->options, "--watch");
    bool redraws = watches && !invocation->json && terminal_can_redraw(STDOUT_FILENO);
    struct buffer text = {0};
    struct error err;
    struct caller caller = {0};
    int code = EXIT_OK;
    bool ok = !invocation->group || caller_open(&caller, remote_command_of(invocation), &err);
    if (watches && !invocation->group)
        await_state(invocation->job.state);
    while (ok && (ok = describe(invocation, &caller, &text, &code, &err)) && !code) {
        if (redraws)
            frame(&text);
        else if (watches && !invocation->json)
            buffer_add_char(&text, '\n');
        bool is_written = file_write_all(STDOUT_FILENO, text.data, text.length);
        ok = is_written || errno == EPIPE ||
             error_set(&err, ERROR_FATAL, "cannot write to standard output: %s", strerror(errno));
        if (!is_written || !watches)
            break;
        text.length = 0;
        sleep(SAMPLE_INTERVAL_MS / 1000);
    }
    buffer_free(&text);
    caller_close(&caller);
    return ok ? code : exit_with(&err);
}
