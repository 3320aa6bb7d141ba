#include "sinks/database/dropped.h"

#include "common/base/log.h"
#include "common/base/long_step.h"
#include "sinks/database/align.h"
#include "sinks/database/outdated.h"
#include "sinks/database/own_rows.h"
#include "sinks/database/provenance.h"
#include "sinks/database/rebuild.h"
#include "sinks/database/rebuild_merged.h"
#include "sinks/database/scope.h"
#include "sinks/database/spot_check.h"
#include "sinks/database/staging_start.h"

/* A rename commits by itself, so after a crash the target can be ahead of the job's state. */
static bool may_have_been_renamed(const struct target_database *target_db,
                                  const struct target *target)
{
    char *key = note_key("renaming", target);
    bool answer = map_get(&target_db->notes, key) != NULL;
    free(key);
    return answer;
}

/* A frozen table's definition may be ahead of the target by the changes that are held, and one that
 * its route does not fit is not known. So those go by the columns that the target has had. */
static struct strings expected_columns(const struct target_database *target_db,
                                       const struct planned_table *planned)
{
    const struct table *table = planned->routed;
    if (planned->is_frozen || !table_has_own_columns(table))
        return provenance_columns(target_db, table);
    struct strings names = {0};
    for (size_t i = 0; i < table->column_count; i++)
        strings_printf(&names, "%s", table->columns[i].name);
    return names;
}

static bool lacks_columns(const struct target_database *target_db, const struct target *target,
                          const struct planned_table *planned)
{
    struct strings names = expected_columns(target_db, planned);
    bool lacks_any = false;
    for (size_t i = 0; i < names.count; i++) {
        if (target_find_column(target, names.items[i]))
            continue;
        log_warning("%s lacks the column %s", target->label, names.items[i]);
        lacks_any = true;
    }
    strings_free(&names);
    return lacks_any;
}

static bool find(struct target_database *target_db, struct planned_table *planned,
                 struct error *err)
{
    struct target *target = target_db_target(target_db, planned->routed, err);
    enum spot_result spot_result;
    if (!target || !staging_find_lost(target_db, planned, &planned->has_lost_copy, err) ||
        !spot_check_find(target_db, target, &spot_result, err))
        return false;
    if (planned->has_lost_copy) {
        planned->loss = "its new copy could not be completed";
        return true;
    }
    /* A copy that is being staged will bring all that the target lacks. */
    if (planned->is_replacing)
        return true;
    if (rebuild_is_due(target_db, target) ||
        rebuild_merged_awaits(target_db, target, planned->routed)) {
        planned->has_other_rows = true;
        planned->loss = "its target table could not be altered";
        return true;
    }
    if (spot_result != SPOT_INTACT) {
        static const char *const losses[] = {
            [SPOT_EMPTIED] = "its target table has been emptied",
            [SPOT_PURGED] = "its target table has lost old rows, as after a purge",
            [SPOT_DIFFERS] = "its target table has been restored or changed"};
        planned->loss = losses[spot_result];
        planned->has_other_rows = spot_result == SPOT_DIFFERS;
        planned->has_lost_old_rows = spot_result == SPOT_PURGED;
        planned->has_inherited_rows = provenance_is_inherited(target_db, planned->routed);
        return true;
    }
    if (target->is.exists && outdated_is_noted(target_db, planned->routed)) {
        planned->has_lost_column = true;
        planned->loss = "its target table could not be given a column's values";
        return true;
    }
    if (may_have_been_renamed(target_db, target))
        return true;
    /* The changes that would make a frozen table may still be held. */
    if (planned->is_frozen && !target->is.exists &&
        !provenance_had_table(target_db, planned->routed))
        return true;
    planned->has_lost_column = target->is.exists && job_alters_tables(target_db->job) &&
                               lacks_columns(target_db, target, planned);
    if (!target->is.exists)
        planned->loss = "its target table is missing";
    else if (planned->has_lost_column)
        planned->loss = "its target table lacks a column";
    return true;
}

bool dropped_find(struct target_database *target_db, struct table_plan *table_plan,
                  struct error *err)
{
    if (!rebuild_merged_resume(target_db, table_plan, err) ||
        !own_rows_plan(target_db, table_plan, err))
        return false;
    struct long_step step =
        long_step_begin("checking that the target has kept its rows", table_plan->count);
    for (size_t i = 0; i < table_plan->count; i++) {
        long_step_next(&step);
        if (table_plan->items[i].is_delivered && !find(target_db, &table_plan->items[i], err))
            return false;
    }
    return true;
}

bool dropped_restore_empty(struct target_database *target_db, const struct planned_table *planned,
                           struct error *err)
{
    const struct table *table = planned->routed;
    if (planned->is_delivered || planned->is_replacing || planned->is_frozen ||
        !table_has_own_columns(table) || !table_check_supported(table, &(struct error){0}))
        return true;
    struct target *target = target_db_target(target_db, table, err);
    return target && (target->is.exists || may_have_been_renamed(target_db, target) ||
                      align_table(target_db, target, table, err));
}

static bool report(const struct target *target, struct error *err)
{
    return error_set(err, ERROR_TRANSIENT,
                     "%s, or one of its columns, has been dropped in the target", target->label);
}

bool dropped_check(struct target_database *target_db, const struct target *target,
                   struct error *err)
{
    if (!target->is_described || !target->is.exists)
        return true;
    struct target now = {0};
    struct target_connection *conn = target_db_control(target_db, err);
    bool ok = conn && (conn->driver->describe(conn, target->id, &now.is, err) ||
                       conn->driver->advise(conn, target->db, target->name, err));
    bool is_whole = true;
    for (size_t i = 0; i < target->is.target_column_count; i++)
        is_whole &= target_find_column(&now, target->is.target_columns[i].name) != NULL;
    description_free(&now.is);
    return ok && (is_whole || report(target, err));
}

bool dropped_check_some(struct target_database *target_db, size_t *next, struct error *err)
{
    enum { MOST_TABLES = 20 };
    const struct map *targets = &target_db->targets;
    for (size_t i = 0; i < MOST_TABLES && i < targets->count; i++) {
        const struct target *target = targets->entries[(*next)++ % targets->count].value;
        if (!dropped_check(target_db, target, err) || !spot_check_now(target_db, target, err))
            return false;
    }
    return true;
}

/* What is missing may instead be something that a trigger names, and no retry would mend that. So
 * the statement that proves the loss names only the table and the columns that were written. */
void dropped_explain(const struct target_transaction *transaction, struct target_connection *conn,
                     struct error *err)
{
    const struct table_batch *failed = transaction->failed;
    if (!failed)
        return;
    const struct entry *entry = failed->rows.first ? failed->rows.first : failed->removals.first;
    const char *columns =
        entry && entry->binding ? entry->binding->into + strlen(failed->target->id) : " (1)";
    if (!target_run(conn, &(struct error){0}, "SELECT %.*s FROM %s WHERE 1 = 0",
                    (int)(strlen(columns) - strlen(" ()")), columns + strlen(" ("),
                    failed->target->id) &&
        conn->fault == FAULT_MISSING)
        report(failed->target, err);
}
