#include "sinks/database/inspect.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "sinks/database/triggers.h"

static void inspection_free(struct inspection *inspection)
{
    buffer_free(&inspection->defect);
    programs_free(&inspection->triggers);
}

/* The hash is 0 if there are none. */
static uint64_t hash_triggers(const struct programs *triggers)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < triggers->count; i++) {
        const char *name = triggers->items[i].name, *body = triggers->items[i].body;
        sum += hash_bytes(hash_bytes(HASH_START, name, strlen(name) + 1), body,
                          body ? strlen(body) : 0);
    }
    return sum;
}

static bool ask(struct target_connection *conn, const struct target *target,
                struct inspection *inspection, struct error *err)
{
    return conn->driver->inspect(conn, target, inspection, err) ||
           conn->driver->advise(conn, target->db, target->name, err);
}

static bool check_defect(const struct target *target, struct inspection *inspection,
                         struct error *err)
{
    return !inspection->defect.length ||
           error_set(err, ERROR_SETUP,
                     "%s %s If the job has written there before, 'tailrace verify' shows what is "
                     "lost, and 'tailrace resnapshot' restores it",
                     target->label, buffer_text(&inspection->defect));
}

bool inspect_again(struct target_connection *conn, const struct target *target,
                   uint64_t triggers_hash, struct error *err)
{
    struct inspection inspection = {0};
    bool ok =
        ask(conn, target, &inspection, err) && check_defect(target, &inspection, err) &&
        (!inspection.triggers.count || hash_triggers(&inspection.triggers) == triggers_hash ||
         error_set(err, ERROR_TRANSIENT,
                   "the triggers of %s have changed, and must be checked again", target->label));
    inspection_free(&inspection);
    return ok;
}

bool inspect_overdue(struct target_database *target_db, struct target_connection *conn,
                     struct error *err)
{
    MAP_EACH(entry, &target_db->targets) {
        struct target *target = entry->value;
        if (atomic_exchange(&target->is_inspection_overdue, false) &&
            !inspect_again(conn, target, target->triggers_hash, err))
            return false;
    }
    return true;
}

/* The job's own connections to the source belong to other threads by now. */
static bool judge_alone(struct target_database *target_db, struct target *target,
                        const struct programs *triggers, struct error *err)
{
    struct findings findings = {0};
    struct connection *source =
        connection_open(&(struct connection_settings){.endpoint = &target_db->job->source.endpoint,
                                                      .cancel = target_db->connect_options.cancel,
                                                      .has_worked = true},
                        err);
    bool ok =
        source && triggers_judge(target_db, source, target, triggers, VERDICT_FAIL, &findings, err);
    for (size_t i = 0; ok && i < findings.count; i++)
        if (findings.items[i].verdict == VERDICT_FAIL)
            ok = error_set(err, ERROR_SETUP, "%s", findings.items[i].message);
        else
            log_warning("%s", findings.items[i].message);
    connection_close(source);
    findings_free(&findings);
    return ok;
}

bool inspect_before_writing(struct target_database *target_db, struct target *target,
                            struct error *err)
{
    if (!job_source_kind(target_db->job)->mirrors_tables)
        return true;
    struct target_connection *conn = target_db_control(target_db, err);
    struct inspection inspection = {0};
    bool ok = conn && ask(conn, target, &inspection, err) && check_defect(target, &inspection, err);
    uint64_t hash = hash_triggers(&inspection.triggers);
    bool may_hide_some = ok && !target->has_been_judged && conn->driver->hides_triggers &&
                         !target->is.is_plain && !target_db->is_staging;
    if (ok && (may_hide_some || (hash && hash != target->triggers_hash)))
        ok = target->has_been_judged = judge_alone(target_db, target, &inspection.triggers, err);
    if (ok)
        target->triggers_hash = hash;
    inspection_free(&inspection);
    return ok;
}

bool inspect_state(struct target_connection *conn, const struct target *table, struct error *err)
{
    struct inspection inspection = {0};
    bool ok = ask(conn, table, &inspection, err) &&
              (!inspection.defect.length ||
               error_set(err, ERROR_SETUP, "it %s", buffer_text(&inspection.defect))) &&
              (table->is.is_transactional ||
               error_set(err, ERROR_SETUP,
                         "it has no transactions, so it cannot commit with the rows. Run on the "
                         "target: ALTER TABLE %s ENGINE = InnoDB;",
                         table->id));
    inspection_free(&inspection);
    return ok;
}

bool inspect_at_start(struct target_database *target_db, struct connection *source,
                      struct target *target, bool may_be_mended, struct findings *findings)
{
    struct error err;
    struct inspection inspection = {0};
    struct target_connection *conn = target_db_control(target_db, &err);
    /* A job of queries promises no copy of a table, and often fills unlogged ones on purpose. */
    enum verdict verdict = may_be_mended || !job_source_kind(target_db->job)->mirrors_tables
                               ? VERDICT_WARN
                               : VERDICT_FAIL;
    bool ok = conn && ask(conn, target, &inspection, &err);
    if (ok && !check_defect(target, &inspection, &err))
        findings_add(findings, verdict, target->label, "%s", err.message);
    if (ok && inspection.exists && source && job_source_kind(target_db->job)->mirrors_tables) {
        ok = triggers_judge(target_db, source, target, &inspection.triggers, verdict, findings,
                            &err);
        target->has_been_judged = ok && !may_be_mended;
        target->triggers_hash = target->has_been_judged ? hash_triggers(&inspection.triggers) : 0;
    }
    /* A new table that could not even be described has been reported already. */
    if (!ok && !(target->is_new_to_job && !target->is_described && err.kind == ERROR_SETUP))
        findings_judge(findings, target->label, false, &err, NULL);
    inspection_free(&inspection);
    return ok || (err.kind != ERROR_TRANSIENT && err.kind != ERROR_CANCELLED);
}
