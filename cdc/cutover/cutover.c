#include "cdc/cutover/context.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "sinks/database/column_types.h"
#include "sinks/database/prepared.h"
#include "sinks/sinks.h"

/* Reports the step that has just succeeded, and begins the next. Returns true. */
static bool end_step(struct cutover *cutover, const char *name)
{
    int64_t now_ms = clock_steady_ms();
    cutover->request->report_step(name, now_ms - cutover->step_began_ms);
    cutover->step_began_ms = now_ms;
    return true;
}

static bool send_step(struct cutover *cutover, const struct cutover_step *step, struct error *err)
{
    struct target_connection *conn = target_db_long_running(&cutover->target_db, err);
    if (!conn)
        return false;
    log_debug("%s", step->sql);
    if (step->edits ? run_type_step(conn, step, err) : target_send(conn, step->sql, NULL, err))
        return true;
    if (step->unvalidated && conn->fault == FAULT_ROW) {
        log_warning("%s: a foreign key holds only for new rows, since the source has orphans: %s",
                    step->table->target->label, err->message);
        return target_send(conn, step->unvalidated, NULL, err);
    }
    log_info("this has failed: %.2000s", step->sql);
    conn->driver->advise(conn, step->table->target->db, step->table->target->name, err);
    return error_wrap(err, "cannot alter %s; mend that, and run the command again",
                      step->table->target->label);
}

/* After a transient error the server may still be running the statement. */
static bool run_step(struct cutover *cutover, const struct cutover_step *step, struct error *err)
{
    struct target_database *target_db = &cutover->target_db;
    const struct moved_table *table = step->table;
    if (step->stage == STEP_FINAL && !step->additions.count)
        return send_step(cutover, step, err);
    if (!prepared_announce(target_db, table->target, &step->additions, table->source_hash, err))
        return false;
    if (send_step(cutover, step, err))
        return prepared_settle(target_db, table->target, err);
    if (err->kind != ERROR_TRANSIENT)
        prepared_settle(target_db, table->target, &(struct error){0});
    return false;
}

/* `pause` is NULL once the job has been stopped for good. */
static bool run_stage(struct cutover *cutover, enum step_stage stage, struct job_pause *pause,
                      struct error *err)
{
    enum { WORTH_LOGGING_MS = 1000 };
    static const char *const names[] = {"types", "columns, keys and checks", "foreign keys",
                                        "counters and triggers"};
    for (size_t i = 0; i < cutover->plan.step_count; i++) {
        const struct cutover_step *step = &cutover->plan.steps[i];
        int64_t began_ms = clock_steady_ms();
        if (step->stage != stage)
            continue;
        if ((pause && !job_pause_check(pause, err)) || !run_step(cutover, step, err))
            return false;
        if (clock_steady_ms() - began_ms >= WORTH_LOGGING_MS)
            log_info("%s took %.1f s", step->table->target->label,
                     (double)(clock_steady_ms() - began_ms) / 1e3);
    }
    return end_step(cutover, names[stage]);
}

/* The other steps depend on the columns' types, so they are planned again. */
static bool change_types(struct cutover *cutover, struct job_pause *pause, struct error *err)
{
    for (size_t i = 0; i < cutover->plan.step_count; i++)
        cutover->has_changed_types |= cutover->plan.steps[i].stage == STEP_TYPES;
    return !cutover->has_changed_types ||
           (run_stage(cutover, STEP_TYPES, pause, err) && cutover_plan(cutover, err));
}

/* Even a read-only source takes writes from a privileged user, and from replication. */
static bool check_unwritten(struct cutover *cutover, const struct position *since,
                            struct error *err)
{
    char *table, *removal = cutover_mark_removal(&cutover->target_db);
    bool ok = cutover_find_write(cutover, since, &table, err);
    if (ok && table && cutover->mark.stage < CUTOVER_STOPPED)
        ok = error_set(err, ERROR_FATAL,
                       "%s was written in the source during the cutover, so the job goes on. Stop "
                       "what writes there, and try again",
                       table);
    else if (ok && table)
        ok = error_set(
            err, ERROR_FATAL,
            "%s was written in the source after the job was stopped, and the target lacks "
            "that. Stop what writes there, run this on the target, and try again: %s",
            table, removal);
    free(table);
    free(removal);
    return ok;
}

static bool is_outdated(const struct cutover *cutover, const struct moved_table *table)
{
    return prepared_is_outdated(&cutover->target_db, table->target, table->source_hash);
}

/* The job removes a table's additions at each schema change that it meets. It does not meet one
 * that is kept out of the binlog, nor any if it only loads. */
static bool undo_outdated(struct cutover *cutover, struct error *err)
{
    bool has_undone = false;
    MAP_EACH(entry, &cutover->plan.tables) {
        const struct moved_table *table = entry->value;
        if (!is_outdated(cutover, table))
            continue;
        log_info("%s is prepared anew, since its source has changed", table->target->label);
        if (!prepared_undo(&cutover->target_db, table->routed, NULL, err))
            return false;
        has_undone = true;
    }
    return !has_undone || cutover_plan(cutover, err);
}

/* Plans only once the job is paused, since until then it may alter the tables too. The job may also
 * have met a dirty row or a stale table since it was last judged. */
static bool alter_tables(struct cutover *cutover, bool stops_job, struct error *err)
{
    struct job_pause *pause = job_pause_begin(&cutover->target_db, err);
    if (!pause)
        return false;
    bool ok = cutover_read_state(cutover, err) && cutover_check_clean(cutover, err) &&
              prepared_recover(&cutover->target_db, err) && cutover_plan(cutover, err) &&
              undo_outdated(cutover, err) && end_step(cutover, "plan") &&
              change_types(cutover, pause, err) && run_stage(cutover, STEP_TABLES, pause, err) &&
              run_stage(cutover, STEP_FOREIGN_KEYS, pause, err) &&
              (!stops_job ||
               (cutover_check_no_xa(cutover, err) && check_unwritten(cutover, &cutover->end, err)));
    cutover->mark = ok && stops_job
                        ? (struct cutover_mark){CUTOVER_STOPPED, clock_wall_ms(), cutover->end}
                        : (struct cutover_mark){0};
    return job_pause_end(pause, &cutover->mark, ok ? err : &(struct error){0}) && ok;
}

static bool catch_up(struct cutover *cutover, struct error *err)
{
    return cutover_catch_up(cutover, err) && cutover_check_clean(cutover, err) &&
           end_step(cutover, "catch up");
}

static bool prepare(struct cutover *cutover, struct error *err)
{
    if (!catch_up(cutover, err) || !alter_tables(cutover, false, err) ||
        !cutover_verify_early(cutover, err))
        return false;
    end_step(cutover, "verify");
    cutover->request->report_plan(cutover->request, &cutover->plan);
    return true;
}

static bool stop_job(struct cutover *cutover, struct error *err)
{
    if (!cutover_check_still(cutover, err) ||
        !end_step(cutover, "check that the source is still") || !catch_up(cutover, err))
        return false;
    if (!cutover_verify(cutover, err)) {
        check_unwritten(cutover, &cutover->end, err); /* a write would be the better explanation */
        return false;
    }
    return end_step(cutover, "verify") && alter_tables(cutover, true, err) &&
           end_step(cutover, "stop the job");
}

static bool resume(struct cutover *cutover, struct error *err)
{
    log_info("finishing the cutover that stopped the job at %s",
             clock_text(cutover->mark.time_ms).text);
    return check_unwritten(cutover, &cutover->mark.position, err) &&
           prepared_recover(&cutover->target_db, err) && cutover_plan(cutover, err) &&
           end_step(cutover, "plan") && run_stage(cutover, STEP_TABLES, NULL, err) &&
           run_stage(cutover, STEP_FOREIGN_KEYS, NULL, err);
}

static bool finish(struct cutover *cutover, struct error *err)
{
    if (!(cutover->mark.stage == CUTOVER_STOPPED ? resume(cutover, err) : stop_job(cutover, err)) ||
        !run_stage(cutover, STEP_FINAL, NULL, err) ||
        !check_unwritten(cutover, &cutover->mark.position, err))
        return false;
    cutover->mark.stage = CUTOVER_DONE;
    if (!cutover_mark_write(&cutover->target_db, &cutover->mark, err))
        return false;
    cutover->request->report_plan(cutover->request, &cutover->plan);
    return true;
}

static bool show(struct cutover *cutover, struct error *err)
{
    struct error obstacle;
    if (!cutover_plan(cutover, err))
        return false;
    cutover->request->report_plan(cutover->request, &cutover->plan);
    MAP_EACH(entry, &cutover->plan.tables) {
        const struct moved_table *table = entry->value;
        if (is_outdated(cutover, table))
            log_warning(
                "the source of %s has changed since it was prepared, so it will be prepared "
                "anew, with more steps than these",
                table->target->label);
    }
    if (cutover->mark.stage < CUTOVER_STOPPED && !cutover_check_clean(cutover, &obstacle))
        log_warning("a cutover would be refused as things are: %s", obstacle.message);
    return true;
}

static bool run(struct cutover *cutover, struct error *err)
{
    enum cutover_action action = cutover->request->action;
    struct target_database *target_db = &cutover->target_db;
    if (!(action == CUTOVER_SHOW
              ? cutover_mark_read(target_db, &cutover->mark, err)
              : cutover_mark_await(target_db, cutover->cancel, &cutover->mark, err)))
        return false;
    if (cutover->mark.stage == CUTOVER_DONE) {
        log_info("the target was cut over at %s, and there is nothing left to do",
                 clock_text(cutover->mark.time_ms).text);
        return true;
    }
    if (cutover->mark.stage == CUTOVER_STOPPED && action == CUTOVER_PREPARE)
        return cutover_mark_refuse(target_db, &cutover->mark, err);
    if (!cutover_read_state(cutover, err) || !source_open(&cutover->capture.source, err) ||
        !sink_complete_routes(cutover->job, cutover->cancel, err))
        return false;
    if (action == CUTOVER_SHOW)
        return show(cutover, err);
    return cutover_check_routes(cutover, err) && cutover_find_end(cutover, &cutover->end, err) &&
           (action == CUTOVER_PREPARE ? prepare(cutover, err) : finish(cutover, err));
}

bool cutover_run(const struct cutover_request *request, struct error *err)
{
    struct job *job = request->job;
    if (!driver_of(job) || !job_source_kind(job)->mirrors_tables)
        return error_set(err, ERROR_SETUP,
                         "cutover is for a job that copies tables to a mysql:// or postgresql:// "
                         "sink");
    struct cutover cutover = {.request = request,
                              .job = job,
                              .cancel = cancel_new(NULL),
                              .step_began_ms = clock_steady_ms()};
    client_library_start();
    capture_init(&cutover.capture, job, NULL, cutover.cancel);
    target_db_init(&cutover.target_db, job, cutover.cancel);
    bool ok = run(&cutover, err);
    constraint_plan_free(&cutover.plan);
    map_free(&cutover.records, free);
    target_db_free(&cutover.target_db);
    capture_free(&cutover.capture);
    cancel_free(cutover.cancel);
    client_library_end();
    return ok;
}
