/* worker.c: tailrace worker. Runs its share of a folder of jobs, each as a process of its own. */
#include <signal.h>
#include <sys/resource.h>

#include "cli/commands.h"
#include "cli/signals.h"
#include "cli/worker/request_server.h"
#include "cli/worker/routes.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/config/scalars.h"
#include "common/config/url.h"

enum {
    TICK_MS = 50,
    WORKER_STATUS_MS = 200,
    FAREWELL_MS = 2000,
    SESSION_S = 8,
    LONGEST_SESSION_S = 1800
};

struct worker {
    const char *folder;
    char *state_root;
    struct lock lock;
    int64_t session_s;
    struct cancel *stop;
    struct member self;
    struct supervisor supervisor;
    struct request_server request_server;
    struct status_cache status_cache;
    struct web_server *web;
    int64_t worker_status_due_ms;
};

static bool read_settings(struct worker *worker, struct invocation *invocation, struct error *err)
{
    struct job *own = &invocation->job;
    if (!invocation->folder || !invocation->group)
        return error_set(err, ERROR_SETUP,
                         "a worker needs a folder of job files and the name of its group: "
                         "tailrace worker DIR --group NAME");
    const char *session = map_get(&invocation->options, "--session-timeout");
    if (session && !scalar_number(session, 2, LONGEST_SESSION_S, &worker->session_s, err))
        return error_wrap(err, "--session-timeout");
    for (size_t i = 0; i < invocation->overrides.count; i++) {
        const char *setting = invocation->overrides.items[i];
        if (text_after(setting, "name=") || text_after(setting, "state=") ||
            text_after(setting, "listen="))
            return error_set(err, ERROR_SETUP,
                             "no two jobs can share a name, a state or an address, so --set cannot "
                             "give those. The worker's own are --state and --listen");
    }
    string_replace(&own->listen.text, map_get(&invocation->options, "--listen"));
    return !own->listen.text || url_read_listen(&own->listen, err);
}

/* Without --state, the first that is free, so that two can be tried out side by side. */
static bool take_directory(struct worker *worker, const struct invocation *invocation,
                           struct error *err)
{
    enum { MOST_AT_ONCE = 100 };
    const char *given = map_get(&invocation->options, "--state");
    struct buffer path = {0};
    buffer_printf(&path, given ? "%s" : "./%s.worker", given ? given : invocation->group);
    for (int number = 2; !given && number <= MOST_AT_ONCE && state_is_taken(buffer_text(&path));
         number++) {
        path.length = 0;
        buffer_printf(&path, "./%s.%d.worker", invocation->group, number);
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

static bool join(struct worker *worker, struct invocation *invocation, const struct folder *folder,
                 struct error *err)
{
    const struct sink_settings *sink = folder_sink(folder);
    if (!sink && !setting_given(&invocation->job, "sink.url")) {
        MAP_EACH(fault, &folder->faults)
            log_error("%s", (const char *)fault->value);
        return error_set(err, ERROR_SETUP,
                         "%s has no job that can be run, so the group's brokers are not known. Add "
                         "a .json file, or give --sink kafka://host:port",
                         worker->folder);
    }
    if (!member_open(&worker->self, invocation->group, sink ? sink : &invocation->job.sink,
                     worker->session_s, worker->stop, err) ||
        !take_directory(worker, invocation, err))
        return false;
    log_info("joining the group %s at %s as the worker %s, with %zu job%s and its state in %s",
             invocation->group, worker->self.control.settings.sink.target,
             worker_label(worker->self.id), folder->files.count,
             folder->files.count == 1 ? "" : "s", worker->state_root);
    supervisor_adopt(&worker->supervisor, folder);
    return true;
}

static bool begin(struct worker *worker, struct invocation *invocation, struct error *err)
{
    const struct listen_address *address = &invocation->job.listen;
    struct folder folder = {0};
    bool ok = read_settings(worker, invocation, err) &&
              (!address->text || web_can_listen(address, err)) &&
              folder_read(&folder, worker->folder, worker->supervisor.overrides, err) &&
              join(worker, invocation, &folder, err);
    folder_free(&folder);
    if (!ok || !address->text)
        return ok;
    status_cache_put(&worker->status_cache, worker_status_take(&worker->supervisor));
    return (worker->web = web_start(address, status_cache_reply, &worker->status_cache, err));
}

static void reload(struct worker *worker)
{
    struct folder folder = {0};
    struct error err;
    log_info("reading %s again, on SIGHUP", worker->folder);
    if (folder_read(&folder, worker->folder, worker->supervisor.overrides, &err))
        supervisor_adopt(&worker->supervisor, &folder);
    else
        log_error("%s. The jobs go on as they are", err.message);
    folder_free(&folder);
}

static bool turn(struct worker *worker, struct error *err)
{
    bool ok =
        member_listen(&worker->self, TICK_MS, request_server_hear, &worker->request_server, err);
    /* Before the jobs are seen to, since a signal to the whole process group has ended them too. */
    if (cancel_is_requested(worker->stop))
        member_begin_leaving(&worker->self);
    supervisor_tend(&worker->supervisor);
    request_server_tend(&worker->request_server);
    ok = ok && member_speak(&worker->self, err);
    if (worker->web && clock_steady_ms() >= worker->worker_status_due_ms) {
        status_cache_put(&worker->status_cache, worker_status_take(&worker->supervisor));
        worker->worker_status_due_ms = clock_steady_ms() + WORKER_STATUS_MS;
    }
    return ok;
}

static bool is_relieved(const struct member *self)
{
    MAP_EACH(job, &self->assignment.owners)
        if (member_owns(self, job->key))
            return false;
    return member_confirms(self, self->wanted);
}

/* Each job starts elsewhere as soon as it has stopped here, without waiting for a rebalance. */
static void hand_over(struct worker *worker)
{
    struct error ignored;
    member_begin_leaving(&worker->self);
    while (supervisor_has_jobs(&worker->supervisor))
        turn(worker, &ignored);
    for (int64_t deadline_ms = clock_steady_ms() + FAREWELL_MS;
         !is_relieved(&worker->self) && clock_steady_ms() < deadline_ms;)
        turn(worker, &ignored);
    log_info("leaving the group");
}

static bool serve(struct worker *worker, const sigset_t *hangup, struct error *err)
{
    bool ok = true;
    while (ok && !cancel_is_requested(worker->stop)) {
        if (sigtimedwait(hangup, NULL, &(struct timespec){0}) > 0)
            reload(worker);
        ok = turn(worker, err);
    }
    hand_over(worker);
    return ok;
}

/* It has a pipe from each job. */
static void allow_more_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int command_worker(struct invocation *invocation)
{
    struct worker worker = {
        .folder = invocation->folder,
        .lock.fd = -1,
        .session_s = SESSION_S,
        .stop = cancel_new(NULL),
        .supervisor = {.self = &worker.self, .overrides = &invocation->overrides},
        .request_server = {.supervisor = &worker.supervisor, .commands = commands},
        .status_cache.mutex = PTHREAD_MUTEX_INITIALIZER};
    sigset_t hangup;
    sigemptyset(&hangup);
    sigaddset(&hangup, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &hangup, NULL);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, no exit code can be had */
    allow_more_files();
    struct signals *signals = signals_watch(worker.stop);

    struct error err;
    bool ok = begin(&worker, invocation, &err) && serve(&worker, &hangup, &err);

    web_finish(worker.web);
    status_cache_free(&worker.status_cache);
    request_server_free(&worker.request_server);
    supervisor_free(&worker.supervisor);
    member_close(&worker.self);
    lock_close(&worker.lock);
    signals_finish(signals);
    cancel_free(worker.stop);
    free(worker.state_root);
    return ok || err.kind == ERROR_CANCELLED ? EXIT_OK : exit_with(&err);
}
