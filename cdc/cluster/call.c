#include "cdc/cluster/call.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cdc/cluster/worker_status.h"
#include "common/base/clock.h"
#include "common/base/escape.h"
#include "common/base/exit_code.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/model/records.h"

enum { MOST_OUTPUT_BYTES = 8 << 20, PART_BYTES = 128 << 10, COMMAND_MS = 20000 };

struct call *call_new(const struct control_message *message, uint64_t barrier)
{
    struct call *call = memory_zeroed(1, sizeof *call);
    *call = (struct call){.json = cJSON_Duplicate(message->json, true),
                          .time_ms = message->time_ms,
                          .began_ms = clock_steady_ms(),
                          .barrier = barrier,
                          .output = -1,
                          .log = -1};
    return call;
}

static void call_clear(struct call *call)
{
    if (call->pid)
        subprocess_kill(call->pid);
    if (call->output >= 0)
        close(call->output);
    if (call->log >= 0)
        close(call->log);
    cJSON_Delete(call->json);
    *call = (struct call){.began_ms = clock_steady_ms(), .output = -1, .log = -1};
}

void call_free(void *call)
{
    call_clear(call);
    free(call);
}

static void answer(struct request_server *request_server, struct call *call, struct buffer *out,
                   const char *log, int code)
{
    struct member *self = request_server->supervisor->self;
    const char *rest = buffer_text(out);
    for (uint64_t number = 0; rest; number++) {
        cJSON *message = control_message_new("part");
        char *part = string_slice(rest, strnlen(rest, PART_BYTES));
        rest = rest[strlen(part)] ? rest + strlen(part) : NULL;
        json_put_string(message, "call", json_get_string(call->json, "id"));
        json_put_string(message, "worker", self->id);
        json_put_u64(message, "number", number);
        json_put_string(message, "out", part);
        if (!rest) {
            json_put_string(message, "log", log);
            json_put_u64(message, "code", (uint64_t)code);
        }
        control_topic_post(&self->control, message);
        free(part);
    }
    buffer_free(out);
    call_clear(call);
}

static void add_log_line(struct buffer *log, enum log_level level, const char *message)
{
    buffer_printf(log, "{\"level\":\"%s\",\"message\":", log_level_names[level]);
    add_json_string(log, message);
    buffer_add_text(log, "}\n");
}

static void refuse(struct request_server *request_server, struct call *call,
                   const struct error *err)
{
    struct buffer log = {0};
    add_log_line(&log, LOG_ERROR, err->message);
    answer(request_server, call, &(struct buffer){0}, buffer_text(&log),
           err->kind == ERROR_SETUP ? EXIT_USAGE : EXIT_FAILED);
    buffer_free(&log);
}

/* The worker answers this itself, since it knows of failures that are in no state directory. */
static void answer_status(struct request_server *request_server, struct call *call, const char *job)
{
    struct worker_status *worker_status = worker_status_take(request_server->supervisor);
    struct report report = {0};
    struct buffer out = {0};
    if (job)
        worker_status_report(worker_status, worker_status_find(worker_status, job), &report);
    char *json = !job ? json_finish(worker_status_to_json(worker_status, false))
                 : json_get_bool(call->json, "json") ? json_finish(report_to_json(&report))
                                                     : NULL;
    if (json)
        buffer_printf(&out, "%s\n", json);
    else
        request_server->handlers.draw_status(&report, json_get_bool(call->json, "colour"), &out);
    answer(request_server, call, &out, "", EXIT_OK);
    free(json);
    report_close(&report);
    worker_status_free(worker_status);
}

static bool build_command(const struct request_server *request_server, const cJSON *call,
                          const struct managed_job *managed, struct strings *words,
                          struct error *err)
{
    bool needs_settings = false;
    if (!request_server->handlers.build_command(call, words, &needs_settings))
        return error_set(err, ERROR_SETUP,
                         "the worker does not know this command or one of its options. Use the "
                         "same version of tailrace for both");
    managed_job_add_words(managed, needs_settings ? request_server->supervisor->overrides : NULL,
                          words);
    return true;
}

static bool launch(struct request_server *request_server, struct call *call,
                   const struct managed_job *managed, struct error *err)
{
    struct strings words = {0};
    call->output = memfd_create("output", MFD_CLOEXEC);
    call->log = memfd_create("log", MFD_CLOEXEC);
    call->began_ms = clock_steady_ms();
    bool ok =
        build_command(request_server, call->json, managed, &words, err) &&
        (state_exists(managed->directory) ||
         text_equal(json_get_string(call->json, "command"), "reset") ||
         error_set(err, ERROR_FATAL, "the job has not yet been able to start on its worker. %s",
                   managed->last_error.message)) &&
        ((call->output >= 0 && call->log >= 0) ||
         error_set(err, ERROR_FATAL, "the worker cannot make a file: %s", strerror(errno)));
    pid_t pid = ok ? subprocess_start(&words, call->output, call->log, err) : -1;
    strings_free(&words);
    call->pid = pid > 0 ? pid : 0;
    return pid > 0;
}

/* A reset locks the state directory, and a job that started meanwhile would halt on that lock. */
static void delay_start_for_reset(const struct call *call, struct managed_job *managed)
{
    enum { MARGIN_MS = 1000 };
    if (text_equal(json_get_string(call->json, "command"), "reset") && managed && !managed->pid &&
        managed->due_ms < clock_steady_ms() + MARGIN_MS)
        managed->due_ms = clock_steady_ms() + MARGIN_MS;
}

void call_begin(struct request_server *request_server, struct call *call)
{
    const struct member *self = request_server->supervisor->self;
    const char *job = json_get_string(call->json, "job");
    struct managed_job *managed = job && member_owns(self, job)
                                      ? map_get(&request_server->supervisor->managed_jobs, job)
                                      : NULL;
    delay_start_for_reset(call, managed);
    struct error err;
    error_set(&err, ERROR_SETUP,
              "no worker of the group %s has a job named %s. Without a job, 'tailrace status "
              "--group' lists them, and any file that is at fault",
              self->control.group, job ? job : "so");
    if (text_equal(json_get_string(call->json, "command"), "status") && (managed || !job))
        answer_status(request_server, call, job);
    else if (!managed || !launch(request_server, call, managed, &err))
        refuse(request_server, call, &err);
}

static size_t size_of(int fd)
{
    struct stat info;
    return fstat(fd, &info) == 0 ? (size_t)info.st_size : 0;
}

static void read_back(int fd, size_t most, struct buffer *out)
{
    size_t size = size_of(fd) < most ? size_of(fd) : most;
    if (file_read_at(fd, buffer_reserve(out, size), size, 0))
        out->length += size;
}

/* Restarts a stopped job after a reset or a request, such as a discard that frees its error
 * budget. */
static void retry_if_requested(struct managed_job *managed)
{
    if (!state_exists(managed->directory) || managed_job_has_record(managed, RECORD_REQUEST))
        managed_job_retry_now(managed);
}

static void answer_with_output(struct request_server *request_server, struct call *call,
                               struct managed_job *managed, int code)
{
    struct buffer out = {0}, log = {0};
    if (managed && managed->last_error.message[0] && !managed->pid && !managed->is_over_limit) {
        struct error warning = managed->last_error;
        error_prefix(&warning, "the job is down, so what its worker has of it may be out of date");
        add_log_line(&log, LOG_WARNING, warning.message);
    }
    read_back(call->output, MOST_OUTPUT_BYTES, &out);
    read_back(call->log, PART_BYTES / 4, &log);
    if (managed && !managed->pid && code == EXIT_OK)
        retry_if_requested(managed);
    answer(request_server, call, &out, buffer_text(&log), code);
    buffer_free(&log);
}

void call_poll(struct request_server *request_server, struct call *call)
{
    struct managed_job *managed =
        map_get(&request_server->supervisor->managed_jobs, json_get_string(call->json, "job"));
    int code = EXIT_OK;
    struct error err;
    delay_start_for_reset(call, managed);
    if (subprocess_has_ended(call->pid, &code))
        call->pid = 0;
    if (size_of(call->output) > MOST_OUTPUT_BYTES ||
        (call->pid && clock_steady_ms() - call->began_ms > COMMAND_MS)) {
        error_set(&err, ERROR_FATAL,
                  "an answer through Kafka can take %d s and %d MiB, and this one takes more. "
                  "Ask for less, or run the command on the worker %s",
                  COMMAND_MS / 1000, MOST_OUTPUT_BYTES >> 20,
                  worker_label(request_server->supervisor->self->id));
        return refuse(request_server, call, &err);
    }
    if (!call->pid)
        answer_with_output(request_server, call, managed, code);
}
