#include "sinks/database/triggers.h"

#include "common/base/text.h"
#include "common/mysql/grants.h"
#include "sinks/database/writes.h"

/* pgloader turns a column's ON UPDATE CURRENT_TIMESTAMP into a trigger of this name. */
#define PGLOADER_TRIGGER "on_update_current_timestamp"

struct review {
    struct target_database *target_db;
    struct connection *source;
    struct target_connection *conn;
    struct target *target;
    const struct programs *triggers;
    bool target_hides, source_hides;
    struct programs copies; /* the target's triggers that the source has too */
};

/* A server keeps the semicolon after a body if another statement was sent along with it. */
static size_t trimmed_length(const char *body)
{
    size_t length = strlen(body);
    while (length && strchr("; \t\r\n", body[length - 1]))
        length--;
    return length;
}

static bool is_same_body(const char *a, const char *b)
{
    return a && b && trimmed_length(a) == trimmed_length(b) && !memcmp(a, b, trimmed_length(a));
}

static bool has_equivalent(const struct programs *programs, const struct program *program)
{
    for (size_t i = 0; i < programs->count; i++)
        if (same_name(programs->items[i].name, program->name) ||
            is_same_body(programs->items[i].body, program->body))
            return true;
    return false;
}

/* Gives a table of the job that the program writes, apart from `own`; or NULL. */
static const struct target *find_written(const struct target_database *target_db, const char *db,
                                         const struct program *program, const struct target *own)
{
    struct strings labels = {0};
    const struct target *written = NULL;
    if (program->body)
        writes_list(program->body, db, target_db->driver == &postgresql_driver, &labels);
    for (size_t i = 0; i < labels.count; i++) {
        MAP_EACH(entry, &target_db->targets) {
            const struct target *target = entry->value;
            if (target != own && target->source_count && same_name(target->label, labels.items[i]))
                written = target;
        }
    }
    strings_free(&labels);
    return written;
}

static void add_copy(struct review *review, const struct program *trigger)
{
    if (!has_equivalent(&review->copies, &(struct program){.name = trigger->name}))
        programs_add(&review->copies, trigger->name, NULL, trigger->removal);
}

/* Within one database of one server, a question by name would find the asker's own trigger. */
static bool shares_database(const struct review *review, const char *db)
{
    return review->target_db->is_on_source && text_equal(db, review->target->db);
}

static bool find_hidden_copies(struct review *review, const struct programs *originals,
                               struct error *err)
{
    struct programs found = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < originals->count; i++) {
        bool exists = false;
        ok = programs_has_trigger(review->conn->driver->connection(review->conn),
                                  review->target->db, originals->items[i].name, &exists, err);
        if (exists)
            programs_add_trigger(&found, review->target->db, originals->items[i].name);
    }
    for (size_t i = 0; i < found.count; i++)
        add_copy(review, &found.items[i]);
    programs_free(&found);
    return ok;
}

static bool compare_with(struct review *review, const char *db, const char *name, struct error *err)
{
    struct programs originals = {0};
    bool is_listed = false;
    bool ok = programs_list_triggers(review->source, db, name, &originals, err) &&
              ((is_listed = originals.count > 0) ||
               grants_include(review->source, "TRIGGER", db, name, &is_listed, err));
    review->source_hides |= !is_listed;
    for (size_t i = 0; ok && i < review->triggers->count; i++) {
        const struct program *trigger = &review->triggers->items[i];
        bool is_copy = has_equivalent(&originals, trigger);
        if (!is_listed && !shares_database(review, db))
            ok = programs_has_trigger(review->source, db, trigger->name, &is_copy, err);
        if (ok && is_copy)
            add_copy(review, trigger);
    }
    if (ok && review->target_hides && !shares_database(review, db))
        ok = find_hidden_copies(review, &originals, err);
    programs_free(&originals);
    return ok;
}

/* A table that has joined the job since its start is taken to have kept its name. */
static bool compare_with_sources(struct review *review, struct error *err)
{
    const struct target *target = review->target;
    const struct strings *databases = &review->target_db->source_databases;
    bool ok = true;
    for (size_t i = 0; ok && i < target->source_count; i++)
        ok = compare_with(review, target->sources[i]->db, target->sources[i]->name, err);
    for (size_t i = 0; ok && !target->source_count && i < databases->count; i++)
        ok = compare_with(review, databases->items[i], target->name, err);
    return ok;
}

static void report_listed(const struct review *review, const struct program *trigger,
                          enum verdict refusal, struct findings *findings)
{
    const struct target *target = review->target;
    const struct target *written = find_written(review->target_db, target->db, trigger, target);
    if (text_equal(trigger->name, PGLOADER_TRIGGER))
        findings_add(findings, refusal, target->label,
                     "%s has the trigger %s, which would replace the source's timestamps with the "
                     "time of the copy. Run on the target: %s",
                     target->label, trigger->name, trigger->removal);
    else if (written)
        findings_add(findings, refusal, target->label,
                     "%s has the trigger %s, which writes %s, so that table would differ from its "
                     "source. Run on the target: %s",
                     target->label, trigger->name, written->label, trigger->removal);
    else
        findings_add(findings, VERDICT_WARN, target->label,
                     "%s has the trigger %s, which runs for the job's writes, and must not change "
                     "the source's columns. To remove it, run on the target: %s",
                     target->label, trigger->name, trigger->removal);
}

/* A table that is laid out as the job makes them is not from a dump. A job that has written the
 * table before is not stopped for what may not be there. */
static bool report_hidden(const struct review *review, struct findings *findings, struct error *err)
{
    struct target *target = review->target;
    if (!target->is_described && !target_db_describe(review->target_db, target, err))
        return false;
    if (target->is.is_plain)
        return true;
    char *home = driver_id(review->conn->driver, NULL, target->db);
    findings_add(findings,
                 review->source_hides && target->is_new_to_job ? VERDICT_FAIL : VERDICT_WARN,
                 target->label,
                 "the user may not see whether %s has triggers%s. Run on the target: GRANT TRIGGER "
                 "ON %s.* TO %s;",
                 target->label,
                 review->source_hides ? ", and any that came with a dump of the source would fire "
                                        "a second time"
                                      : " of its own",
                 home, review->conn->driver->connection(review->conn)->account);
    free(home);
    return true;
}

bool triggers_judge(struct target_database *target_db, struct connection *source,
                    struct target *target, const struct programs *triggers, enum verdict refusal,
                    struct findings *findings, struct error *err)
{
    struct review review = {target_db, source,   target_db_control(target_db, err),
                            target,    triggers, .target_hides = false};
    bool ok = review.conn &&
              (triggers->count || !target_db->driver->hides_triggers ||
               target_db->driver->hides_triggers(review.conn, target->db, target->name,
                                                 &review.target_hides, err)) &&
              ((!triggers->count && !review.target_hides) || compare_with_sources(&review, err));
    for (size_t i = 0; ok && i < review.copies.count; i++)
        findings_add(findings, refusal, target->label,
                     "%s has the trigger %s, which the source has too, so it would fire a second "
                     "time. Run on the target: %s",
                     target->label, review.copies.items[i].name, review.copies.items[i].removal);
    for (size_t i = 0; ok && i < triggers->count; i++)
        if (!has_equivalent(&review.copies, &triggers->items[i]))
            report_listed(&review, &triggers->items[i], refusal, findings);
    ok = ok && (!review.target_hides || report_hidden(&review, findings, err));
    programs_free(&review.copies);
    return ok;
}

bool triggers_judge_events(struct target_database *target_db, const char *db, enum verdict refusal,
                           bool is_thorough, struct findings *findings, struct error *err)
{
    struct target_connection *conn = target_db_control(target_db, err);
    if (!conn || !conn->driver->connection)
        return conn != NULL;
    struct connection *connection = conn->driver->connection(conn);
    struct programs events = {0};
    bool runs_events = false, is_listed = true;
    bool ok = target_finds(conn, &runs_events, err,
                           "SELECT 1 FROM DUAL WHERE @@event_scheduler = 'ON'") &&
              (!runs_events || (programs_list_events(connection, db, &events, err) &&
                                grants_include(connection, "EVENT", db, NULL, &is_listed, err)));
    for (size_t i = 0; ok && i < events.count; i++) {
        const struct program *event = &events.items[i];
        const struct target *written = find_written(target_db, db, event, NULL);
        if (written)
            findings_add(findings, refusal, written->label,
                         "the target's event %s writes %s, so that table would differ from its "
                         "source. Run on the target: %s",
                         event->name, written->label, event->removal);
        else if (is_thorough)
            findings_add(findings, VERDICT_WARN, "sink",
                         "the target has the event %s, which must not change the job's tables. To "
                         "stop it, run on the target: %s",
                         event->name, event->removal);
    }
    if (ok && !is_listed && is_thorough)
        findings_add(findings, VERDICT_WARN, "sink",
                     "without the EVENT privilege, the user cannot see whether the target's "
                     "database %s has events. Disable any that came with a dump of the source",
                     db);
    programs_free(&events);
    return ok;
}
