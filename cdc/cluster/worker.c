#include "cdc/cluster/worker.h"

#include <sys/resource.h>

#include "cdc/cluster/worker_routes.h"
#include "common/base/clock.h"
#include "common/config/settings.h"

enum { TICK_MS = 50, WORKER_STATUS_MS = 200, HANDOVER_MS = 2000 };

struct worker {
    const struct worker_options *options;
    char *state_root;
    struct lock lock;
    struct cancel *stop;
    struct member self;
    struct supervisor supervisor;
    struct request_server request_server;
    struct status_cache status_cache;
    struct web_server *web;
    int64_t worker_status_due_ms;
};

/* Without --state, takes the first free directory, so that two workers can be tried side by
 * side. */
static bool take_directory(struct worker *worker, struct error *err)
{
    enum { MOST_AT_ONCE = 100 };
    const char *given = worker->options->state_root;
    struct buffer path = {0};
    buffer_printf(&path, given ? "%s" : "./%s.worker", given ? given : worker->options->group);
    for (int number = 2; !given && number <= MOST_AT_ONCE && state_is_taken(buffer_text(&path));
         number++) {
        path.length = 0;
        buffer_printf(&path, "./%s.%d.worker", worker->options->group, number);
    }
    worker->supervisor.state_root = worker->state_root = buffer_take(&path);
    if (!*worker->state_root)
        return error_set(err, ERROR_SETUP, "--state needs a directory");
    if (lock_take(&worker->lock, worker->state_root, err))
        return true;
    if (!lock_is_held(&worker->lock))
        return false;
    return error_set(err, ERROR_SETUP,
                     "another tailrace is using %s. Give each worker its own --state",
                     worker->state_root);
}

static bool join(struct worker *worker, const struct job_folder *folder, struct error *err)
{
    const struct sink_settings *sink = job_folder_sink(folder);
    if (!sink && !setting_given(worker->options->job, "sink.url")) {
        MAP_EACH(fault, &folder->bad_files)
            log_error("%s", (const char *)fault->value);
        return error_set(err, ERROR_SETUP,
                         "%s has no job that can be run, so the group's brokers are not known. Add "
                         "a .json file, or give --sink kafka://host:port",
                         worker->options->folder);
    }
    if (!member_open(&worker->self, worker->options->group,
                     sink ? sink : &worker->options->job->sink, worker->options->session_s,
                     worker->stop, err) ||
        !take_directory(worker, err))
        return false;
    log_info("joining the group %s at %s as the worker %s, with %zu job%s and its state in %s",
             worker->options->group, worker->self.control.settings.sink.target,
             worker_label(worker->self.id), folder->files.count,
             folder->files.count == 1 ? "" : "s", worker->state_root);
    supervisor_adopt(&worker->supervisor, folder);
    return true;
}

static bool begin(struct worker *worker, struct error *err)
{
    const struct listen_address *address = &worker->options->job->listen;
    struct job_folder folder = {0};
    bool ok =
        (!address->text || web_can_listen(address, err)) &&
        job_folder_read(&folder, worker->options->folder, worker->supervisor.overrides, err) &&
        join(worker, &folder, err);
    job_folder_free(&folder);
    if (!ok || !address->text)
        return ok;
    status_cache_put(&worker->status_cache, worker_status_take(&worker->supervisor));
    return (worker->web = web_start(address, status_cache_reply, &worker->status_cache, err));
}

static void reload(struct worker *worker)
{
    struct job_folder folder = {0};
    struct error err;
    log_info("reading %s again, on SIGHUP", worker->options->folder);
    if (job_folder_read(&folder, worker->options->folder, worker->supervisor.overrides, &err))
        supervisor_adopt(&worker->supervisor, &folder);
    else
        log_error("%s. The jobs go on as they are", err.message);
    job_folder_free(&folder);
}

static bool tick(struct worker *worker, struct error *err)
{
    bool ok =
        member_receive(&worker->self, TICK_MS, request_server_handle, &worker->request_server, err);
    /* Leave before polling the jobs, since a signal to the whole process group has ended them
     * too. */
    if (cancel_is_requested(worker->stop))
        member_begin_leaving(&worker->self);
    supervisor_poll(&worker->supervisor);
    request_server_poll(&worker->request_server);
    ok = ok && member_send(&worker->self, err);
    if (worker->web && clock_steady_ms() >= worker->worker_status_due_ms) {
        status_cache_put(&worker->status_cache, worker_status_take(&worker->supervisor));
        worker->worker_status_due_ms = clock_steady_ms() + WORKER_STATUS_MS;
    }
    return ok;
}

static bool has_handed_over(const struct member *self)
{
    MAP_EACH(job, &self->assignment.owners)
        if (member_owns(self, job->key))
            return false;
    return member_has_passed(self, self->wanted);
}

/* Each job starts elsewhere as soon as it has stopped here, without waiting for a rebalance. */
static void hand_over(struct worker *worker)
{
    struct error ignored;
    member_begin_leaving(&worker->self);
    while (supervisor_has_jobs(&worker->supervisor))
        tick(worker, &ignored);
    for (int64_t deadline_ms = clock_steady_ms() + HANDOVER_MS;
         !has_handed_over(&worker->self) && clock_steady_ms() < deadline_ms;)
        tick(worker, &ignored);
    log_info("leaving the group");
}

static bool serve(struct worker *worker, const sigset_t *hangup, struct error *err)
{
    bool ok = true;
    while (ok && !cancel_is_requested(worker->stop)) {
        if (sigtimedwait(hangup, NULL, &(struct timespec){0}) > 0)
            reload(worker);
        ok = tick(worker, err);
    }
    hand_over(worker);
    return ok;
}

/* A worker has a pipe from each of its jobs. */
static void allow_more_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

bool worker_run(const struct worker_options *options, const sigset_t *hangup, struct cancel *stop,
                struct error *err)
{
    struct worker worker = {
        .options = options,
        .lock.fd = -1,
        .stop = stop,
        .supervisor = {.self = &worker.self, .overrides = options->overrides},
        .request_server = {.supervisor = &worker.supervisor, .handlers = options->handlers},
        .status_cache.mutex = PTHREAD_MUTEX_INITIALIZER};
    allow_more_files();
    bool ok = begin(&worker, err) && serve(&worker, hangup, err);
    web_finish(worker.web);
    status_cache_free(&worker.status_cache);
    request_server_free(&worker.request_server);
    supervisor_free(&worker.supervisor);
    member_close(&worker.self);
    lock_close(&worker.lock);
    free(worker.state_root);
    return ok;
}
