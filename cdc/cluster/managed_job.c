#include "cdc/cluster/managed_job.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/exit_code.h"
#include "common/base/text.h"
#include "common/state/state.h"

enum { FIRST_DELAY_MS = 1000, LONGEST_DELAY_MS = 60000, HEALTHY_AFTER_MS = 60000 };
/* The worker itself has 30 seconds to stop. */
enum { KILL_AFTER_MS = 24000, LONGEST_LINE = 16384 };

struct managed_job *managed_job_new(const char *name, const char *state_root)
{
    struct managed_job *managed = memory_zeroed(1, sizeof *managed);
    *managed = (struct managed_job){.name = string_copy(name),
                                    .directory = string_printf("%s/%s.state", state_root, name)};
    return managed;
}

void managed_job_free(void *freed)
{
    struct managed_job *managed = freed;
    if (managed->pid)
        subprocess_kill(managed->pid);
    relay_close(&managed->log);
    free(managed->name);
    free(managed->path);
    free(managed->directory);
    free(managed);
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

static void handle_line(void *context, const char *line)
{
    struct managed_job *managed = context;
    child_log_pass_on(managed->name, line, &managed->last_error);
}

static void back_off(struct managed_job *managed)
{
    enum { MOST_DOUBLINGS = 10 };
    if (clock_steady_ms() - managed->since_ms > HEALTHY_AFTER_MS)
        managed->failures = 0;
    int64_t delay_ms = (int64_t)FIRST_DELAY_MS
                       << (managed->failures < MOST_DOUBLINGS ? managed->failures : MOST_DOUBLINGS);
    delay_ms = delay_ms < LONGEST_DELAY_MS ? delay_ms : LONGEST_DELAY_MS;
    managed->failures++;
    managed->state = MANAGED_WAITING;
    managed->due_ms = clock_steady_ms() + delay_ms;
    log_for_job(managed->name, LOG_WARNING, "starting it again in %" PRId64 " s", delay_ms / 1000);
}

void managed_job_add_words(const struct managed_job *managed, const struct strings *overrides,
                           struct strings *words)
{
    if (overrides)
        strings_printf(words, "%s%s", managed->path[0] == '-' ? "./" : "", managed->path);
    for (size_t i = 0; overrides && i < overrides->count; i++)
        strings_printf(words, "--set=%s", overrides->items[i]);
    strings_printf(words, "--name=%s", managed->name);
    strings_printf(words, "--state=%s", managed->directory);
    strings_printf(words, "--log-format=json");
}

void managed_job_start(struct managed_job *managed, const struct strings *overrides, int64_t epoch)
{
    struct strings words = {0};
    struct error *err = &managed->last_error;
    if (job_file_hash(managed->path) != managed->content_hash)
        log_for_job(managed->name, LOG_WARNING,
                    "%s has changed since the last SIGHUP, and the job starts with it as it is now",
                    managed->path);
    strings_printf(&words, "run");
    managed_job_add_words(managed, overrides, &words);
    strings_printf(&words, "--rank=%" PRId64, epoch);
    managed->since_ms = clock_steady_ms();
    managed->restarts += managed->failures > 0;
    managed->has_closed_log = false;
    err->message[0] = '\0';
    int log = relay_open(&managed->log, LONGEST_LINE, handle_line, managed);
    if (log < 0)
        error_set(err, ERROR_TRANSIENT, "cannot make a pipe: %s. Raise the limit on open files",
                  strerror(errno));
    pid_t pid = log < 0 ? -1 : subprocess_start(&words, log, log, err);
    if (log >= 0)
        close(log);
    strings_free(&words);
    if (pid > 0) {
        managed->pid = pid;
        managed->state = MANAGED_RUNNING;
        log_for_job(managed->name, LOG_INFO, "started, as process %d", (int)pid);
        return;
    }
    relay_close(&managed->log);
    log_for_job(managed->name, LOG_ERROR, "%s", err->message);
    back_off(managed);
}

void managed_job_stop(struct managed_job *managed)
{
    if (managed->state != MANAGED_RUNNING)
        return;
    kill(managed->pid, SIGTERM);
    managed->state = MANAGED_STOPPING;
    managed->due_ms = clock_steady_ms() + KILL_AFTER_MS;
}

bool managed_job_has_record(const struct managed_job *managed, const char *prefix)
{
    struct state *state = state_observe(managed->directory, &(struct error){0});
    bool has_record = state && state_has_record(state, prefix);
    state_close(state);
    return has_record;
}

void managed_job_retry_now(struct managed_job *managed)
{
    if (managed->state != MANAGED_HALTED && managed->state != MANAGED_WAITING)
        return;
    managed->state = MANAGED_WAITING;
    managed->due_ms = 0;
}

static void record_exit(struct managed_job *managed, int code)
{
    struct error *err = &managed->last_error;
    managed->is_over_limit = code == EXIT_LIMIT;
    if (managed->state == MANAGED_STOPPING) {
        log_for_job(managed->name, LOG_INFO, "stopped");
        managed->state = MANAGED_WAITING;
        managed->due_ms = 0;
        managed->failures = 0;
        err->message[0] = '\0';
        return;
    }
    if (code > EXIT_SIGNAL || !err->message[0]) {
        error_set(err, ERROR_FATAL, "its process has ended with %s %d",
                  code > EXIT_SIGNAL ? "signal" : "exit code",
                  code > EXIT_SIGNAL ? code - EXIT_SIGNAL : code);
        log_for_job(managed->name, code ? LOG_ERROR : LOG_INFO, "%s", err->message);
    }
    if (code != EXIT_USAGE && code != EXIT_LIMIT)
        return back_off(managed);
    managed->state = MANAGED_HALTED;
    log_for_job(managed->name, LOG_ERROR, "it stays stopped until %s",
                code == EXIT_LIMIT
                    ? "its dirty records are replayed or discarded, or the worker gets SIGHUP"
                    : "the cause is mended and the worker gets SIGHUP");
}

void managed_job_poll(struct managed_job *managed, bool is_readable)
{
    int code;
    if (is_readable)
        managed->has_closed_log = !relay_pass_on(&managed->log);
    if (managed->state == MANAGED_STOPPING && clock_steady_ms() > managed->due_ms)
        kill(managed->pid, SIGKILL);
    if (!managed->pid || !managed->has_closed_log || !subprocess_has_ended(managed->pid, &code))
        return;
    managed->pid = 0;
    relay_close(&managed->log);
    record_exit(managed, code);
}
