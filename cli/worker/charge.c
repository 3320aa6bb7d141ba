#include "cli/worker/charge.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "cli/usage/command.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/state/state.h"

enum { FIRST_DELAY_MS = 1000, LONGEST_DELAY_MS = 60000, HEALTHY_AFTER_MS = 60000 };
/* The worker itself has 30 seconds to stop. */
enum { KILL_AFTER_MS = 24000, LONGEST_LINE = 16384 };

struct charge *charge_new(const char *name, const char *state_root)
{
    struct charge *charge = memory_zeroed(1, sizeof *charge);
    struct buffer directory = {0};
    buffer_printf(&directory, "%s/%s.state", state_root, name);
    *charge = (struct charge){.name = string_copy(name), .directory = buffer_take(&directory)};
    return charge;
}

void charge_free(void *freed)
{
    struct charge *charge = freed;
    if (charge->pid)
        process_kill(charge->pid);
    relay_close(&charge->log);
    free(charge->name);
    free(charge->path);
    free(charge->directory);
    free(charge);
}

void child_log_pass_on(const char *job, const char *line, struct error *last_error)
{
    cJSON *json = cJSON_Parse(line);
    int known = text_index(log_level_names, json_get_string(json, "level"));
    const char *text = json_get_string(json, "message");
    enum log_level level = known >= 0 && text ? (enum log_level)known : LOG_WARNING;
    log_for_job(job, level, "%s", text ? text : line);
    if (level == LOG_ERROR)
        error_set(last_error, ERROR_FATAL, "%s", text);
    cJSON_Delete(json);
}

static void hear_line(void *context, const char *line)
{
    struct charge *charge = context;
    child_log_pass_on(charge->name, line, &charge->last_error);
}

static void back_off(struct charge *charge)
{
    enum { MOST_DOUBLINGS = 10 };
    if (clock_steady_ms() - charge->since_ms > HEALTHY_AFTER_MS)
        charge->failures = 0;
    int64_t delay_ms = (int64_t)FIRST_DELAY_MS
                       << (charge->failures < MOST_DOUBLINGS ? charge->failures : MOST_DOUBLINGS);
    delay_ms = delay_ms < LONGEST_DELAY_MS ? delay_ms : LONGEST_DELAY_MS;
    charge->failures++;
    charge->standing = STANDING_WAITING;
    charge->due_ms = clock_steady_ms() + delay_ms;
    log_for_job(charge->name, LOG_WARNING, "starting it again in %" PRId64 " s", delay_ms / 1000);
}

void charge_add_words(const struct charge *charge, const struct strings *overrides,
                      struct strings *words)
{
    if (overrides)
        strings_printf(words, "%s%s", charge->path[0] == '-' ? "./" : "", charge->path);
    for (size_t i = 0; overrides && i < overrides->count; i++)
        strings_printf(words, "--set=%s", overrides->items[i]);
    strings_printf(words, "--name=%s", charge->name);
    strings_printf(words, "--state=%s", charge->directory);
    strings_printf(words, "--log-format=json");
}

void charge_start(struct charge *charge, const struct strings *overrides, int64_t rank)
{
    struct strings words = {0};
    struct error *err = &charge->last_error;
    if (job_file_hash(charge->path) != charge->content)
        log_for_job(charge->name, LOG_WARNING,
                    "%s has changed since the last SIGHUP, and the job starts with it as it is now",
                    charge->path);
    strings_printf(&words, "run");
    charge_add_words(charge, overrides, &words);
    strings_printf(&words, "--rank=%" PRId64, rank);
    charge->since_ms = clock_steady_ms();
    charge->restarts += charge->failures > 0;
    charge->has_closed_log = false;
    err->message[0] = '\0';
    int log = relay_open(&charge->log, LONGEST_LINE, hear_line, charge);
    if (log < 0)
        error_set(err, ERROR_TRANSIENT, "cannot make a pipe: %s. Raise the limit on open files",
                  strerror(errno));
    pid_t pid = log < 0 ? -1 : process_start(&words, log, log, err);
    if (log >= 0)
        close(log);
    strings_free(&words);
    if (pid > 0) {
        charge->pid = pid;
        charge->standing = STANDING_RUNNING;
        log_for_job(charge->name, LOG_INFO, "started, as process %d", (int)pid);
        return;
    }
    relay_close(&charge->log);
    log_for_job(charge->name, LOG_ERROR, "%s", err->message);
    back_off(charge);
}

void charge_stop(struct charge *charge)
{
    if (charge->standing != STANDING_RUNNING)
        return;
    kill(charge->pid, SIGTERM);
    charge->standing = STANDING_STOPPING;
    charge->due_ms = clock_steady_ms() + KILL_AFTER_MS;
}

bool charge_has_record(const struct charge *charge, const char *prefix)
{
    struct state *state = state_observe(charge->directory, &(struct error){0});
    bool has_record = state && state_has_record(state, prefix);
    state_close(state);
    return has_record;
}

void charge_revive(struct charge *charge)
{
    if (charge->standing != STANDING_HALTED && charge->standing != STANDING_WAITING)
        return;
    charge->standing = STANDING_WAITING;
    charge->due_ms = 0;
}

static void note_end(struct charge *charge, int code)
{
    struct error *err = &charge->last_error;
    charge->is_over_limit = code == EXIT_LIMIT;
    if (charge->standing == STANDING_STOPPING) {
        log_for_job(charge->name, LOG_INFO, "stopped");
        charge->standing = STANDING_WAITING;
        charge->due_ms = 0;
        charge->failures = 0;
        err->message[0] = '\0';
        return;
    }
    if (code > EXIT_SIGNAL || !err->message[0]) {
        error_set(err, ERROR_FATAL, "its process has ended with %s %d",
                  code > EXIT_SIGNAL ? "signal" : "exit code",
                  code > EXIT_SIGNAL ? code - EXIT_SIGNAL : code);
        log_for_job(charge->name, code ? LOG_ERROR : LOG_INFO, "%s", err->message);
    }
    if (code != EXIT_USAGE && code != EXIT_LIMIT)
        return back_off(charge);
    charge->standing = STANDING_HALTED;
    log_for_job(charge->name, LOG_ERROR, "it stays stopped until %s",
                code == EXIT_LIMIT
                    ? "its dirty records are replayed or discarded, or the worker gets SIGHUP"
                    : "the cause is mended and the worker gets SIGHUP");
}

void charge_tend(struct charge *charge, bool has_news)
{
    int code;
    if (has_news)
        charge->has_closed_log = !relay_pass_on(&charge->log);
    if (charge->standing == STANDING_STOPPING && clock_steady_ms() > charge->due_ms)
        kill(charge->pid, SIGKILL);
    if (!charge->pid || !charge->has_closed_log || !process_has_ended(charge->pid, &code))
        return;
    charge->pid = 0;
    relay_close(&charge->log);
    note_end(charge, code);
}
