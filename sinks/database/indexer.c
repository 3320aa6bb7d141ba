#include "sinks/database/indexer.h"

#include "common/base/log.h"
#include "common/base/long_step.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "sinks/database/index_ddl.h"
#include "sinks/database/scope.h"
#include "sinks/database/staging.h"

#define CREATED "created"

struct indexed_table {
    struct target *target;
    struct map definitions; /* by the id of the source table */
    bool is_pending;        /* it may lack indexes, or have too many */
    /* Its indexes are known to be due for a change, so surplus ones are dropped and others renamed.
     * At a start the target may instead be ahead by a schema change that will come again. */
    bool has_changed;
    bool is_loaded;   /* this run has copied its rows */
    bool is_reported; /* the log has said what it does not get */
};

static void indexed_table_free(void *freed)
{
    struct indexed_table *indexed = freed;
    map_free(&indexed->definitions, table_release);
    free(indexed);
}

void indexer_free(struct indexer *indexer)
{
    target_close(&indexer->conn);
    map_free(&indexer->tables, indexed_table_free);
}

static bool is_enabled(const struct target_database *target_db)
{
    return job_source_kind(target_db->job)->mirrors_tables;
}

bool indexer_was_created(const struct target_database *target_db, const struct target *target)
{
    char *key = note_key(CREATED, target);
    bool answer = map_get(&target_db->notes, key) != NULL;
    free(key);
    return answer;
}

bool indexer_note_creation(struct target_database *target_db, const struct target *target,
                           struct error *err)
{
    char *key = note_key(CREATED, target);
    bool ok = !is_enabled(target_db) || indexer_was_created(target_db, target) ||
              target_db_note(target_db, key, "{}", err);
    free(key);
    return ok;
}

bool indexer_forget_creation(struct target_database *target_db, const struct target *target,
                             struct error *err)
{
    char *key = note_key(CREATED, target);
    bool ok = !indexer_was_created(target_db, target) || target_db_note(target_db, key, NULL, err);
    free(key);
    return ok;
}

struct strings indexer_note_keys(const struct target_database *target_db)
{
    struct strings keys = {0};
    MAP_EACH(note, &target_db->notes)
        if (text_after(note->key, NOTE CREATED ":"))
            strings_printf(&keys, "%s", note->key);
    return keys;
}

static bool is_known(const struct indexer *indexer, const struct table *table)
{
    const struct indexed_table *indexed = map_get(&indexer->tables, table->id);
    const struct table *known =
        indexed ? map_get(&indexed->definitions, table_source_id(table)) : NULL;
    return known && (known == table || index_plan_hash(known) == index_plan_hash(table));
}

static struct indexed_table *remember(struct indexer *indexer, const struct table *table)
{
    struct indexed_table *indexed = map_get(&indexer->tables, table->id);
    if (!indexed) {
        map_put(&indexer->tables, table->id, indexed = memory_zeroed(1, sizeof *indexed));
        indexed->target = target_db_find(indexer->target_db, table->db, table->name);
    }
    table_release(map_put(&indexed->definitions, table_source_id(table),
                          table_retain((struct table *)table)));
    indexer->has_pending = indexed->is_pending = true;
    return indexed;
}

static struct index_goal goal_for(const struct indexer *indexer,
                                  const struct indexed_table *indexed)
{
    const struct target_database *target_db = indexer->target_db;
    const struct job *job = target_db->job;
    bool copies_source =
        job->sink.indexes == INDEXES_ALL ||
        (job->sink.indexes == INDEXES_CREATED && indexer_was_created(target_db, indexed->target));
    bool may_alter = job->sink.indexes != INDEXES_NONE &&
                     job->sink.on_schema_change != SCHEMA_IGNORE &&
                     job->sink.on_schema_change != SCHEMA_FAIL;
    return (struct index_goal){.ops = target_db->driver->indexes,
                               .target = indexed->target,
                               .definitions = &indexed->definitions,
                               .copies_source = copies_source,
                               .needs_lookup =
                                   job->mode != MODE_SNAPSHOT && (copies_source || may_alter),
                               .drops_surplus = indexed->has_changed};
}

/* A large table that the job has neither created nor just loaded gets no lookup index unasked,
 * since the build would hold up a job that has merely been upgraded. */
static bool withhold_slow_lookup(struct indexed_table *indexed, struct target_connection *conn,
                                 const struct index_goal *goal, struct index_plan *plan,
                                 struct error *err)
{
    enum { MOST_ROWS = 200000 };
    bool is_large = false;
    if (!goal->copies_source && !indexed->is_loaded && plan->builds.count &&
        !target_finds(conn, &is_large, err, "SELECT 1 FROM %s LIMIT 1 OFFSET %d",
                      indexed->target->id, MOST_ROWS))
        return err->kind == ERROR_FATAL || err->kind == ERROR_SETUP;
    if (!is_large)
        return true;
    target_indexes_free(&plan->builds);
    if (!indexed->is_reported)
        log_info("%s has no key, so each update or delete scans it, unless an index of yours "
                 "serves. Set sink.indexes to all to have one built",
                 indexed->target->label);
    return indexed->is_reported = true;
}

static void report_omissions(struct indexed_table *indexed, const struct index_plan *plan)
{
    if (indexed->is_reported || !indexed->has_changed)
        return;
    const char *label = indexed->target->label;
    for (size_t i = 0; i < plan->left_out.count; i++)
        log_info("%s: the source's index %s is left out", label, plan->left_out.items[i]);
    for (size_t i = 0; i < plan->shortened.count; i++)
        log_info("%s: the source's index %s is carried over only in part", label,
                 plan->shortened.items[i]);
    indexed->is_reported = plan->left_out.count || plan->shortened.count;
}

/* This connection takes the place of the one for other DDL, which no stop may cut off. */
static struct target_connection *connect_for_ddl(struct indexer *indexer, struct error *err)
{
    struct target_database *target_db = indexer->target_db;
    struct connect_options options = connect_options_for(target_db->job, indexer->stop, true);
    target_close(&target_db->long_running);
    return cancel_check(indexer->stop, err) &&
                   target_ready(&indexer->conn, &options, PURPOSE_DDL, err) &&
                   store_check_claim(&target_db->store, indexer->conn, err)
               ? indexer->conn
               : NULL;
}

enum effort { ONLY_DROP, FIRST_TRY, LAST_TRY };

/* Compares the table's indexes with the goal once, and sets *has_acted if it has run any DDL. */
static bool compare_and_act(struct indexer *indexer, struct indexed_table *indexed,
                            const struct index_goal *goal, enum effort effort, bool *has_acted,
                            struct error *err)
{
    struct target_indexes present = {0};
    struct map renamings = {0};
    struct index_work work = {target_db_control(indexer->target_db, err), indexed->target, &present,
                              effort != FIRST_TRY, &indexer->has_been_denied};
    bool ok = work.conn && goal->ops->list(work.conn, indexed->target, &present, err);
    struct index_plan plan = index_plan_make(goal, &present);
    indexed->is_pending = effort == ONLY_DROP && (plan.builds.count || indexed->has_changed);
    if (effort == ONLY_DROP)
        target_indexes_free(&plan.builds);
    else if (ok)
        report_omissions(indexed, &plan);
    if (effort == ONLY_DROP || !indexed->has_changed)
        map_free(&plan.kept, free);
    ok = ok && withhold_slow_lookup(indexed, work.conn, goal, &plan, err) &&
         index_ddl_choose_names(&work, &plan, &renamings, err);
    *has_acted = ok && (plan.drops.count || renamings.count || plan.builds.count);
    if (*has_acted)
        ok = (work.conn = connect_for_ddl(indexer, err)) &&
             index_ddl_drop(&work, &plan.drops, err) && index_ddl_rename(&work, &renamings, err) &&
             index_ddl_create(&work, &plan.builds, err);
    map_free(&renamings, free);
    index_plan_free(&plan);
    target_indexes_free(&present);
    return ok;
}

/* A killed job's statement may still be running in the server, and make the same index. So what
 * fails is reported only if a second comparison shows that it is still to be done. */
static bool reconcile(struct indexer *indexer, struct indexed_table *indexed, bool builds,
                      struct error *err)
{
    struct target_database *target_db = indexer->target_db;
    struct index_goal goal = goal_for(indexer, indexed);
    if (!indexed->definitions.count || (!goal.copies_source && !indexed->has_changed &&
                                        !indexer_was_created(target_db, indexed->target) &&
                                        !index_plan_find_keyless(&indexed->definitions))) {
        indexed->is_pending = false;
        return true;
    }
    const struct table *table = indexed->definitions.entries->value;
    if (!target_db_target(target_db, table, err))
        return false;
    if (!indexed->target->is.exists)
        return true;
    bool has_acted;
    if (!builds || staging_is_active(target_db, table))
        return compare_and_act(indexer, indexed, &goal, ONLY_DROP, &has_acted, err);
    bool ok = compare_and_act(indexer, indexed, &goal, FIRST_TRY, &has_acted, err) &&
              (!has_acted || compare_and_act(indexer, indexed, &goal, LAST_TRY, &has_acted, err));
    indexed->has_changed = false;
    return ok;
}

static bool finish(struct indexer *indexer, bool ok)
{
    target_close(&indexer->conn);
    return ok;
}

bool indexer_prepare(struct indexer *indexer, const struct table_plan *table_plan,
                     struct error *err)
{
    map_free(&indexer->tables, indexed_table_free);
    for (size_t i = 0; is_enabled(indexer->target_db) && i < table_plan->count; i++) {
        const struct planned_table *item = &table_plan->items[i];
        const struct table *table = item->table->column_count ? item->table : item->routed;
        if (!item->is_gone && table_has_own_columns(table))
            remember(indexer, table);
    }
    bool ok = true;
    struct long_step step = long_step_begin("checking the target's indexes", indexer->tables.count);
    MAP_EACH(entry, &indexer->tables) {
        long_step_next(&step);
        ok = ok && (!indexer->target_db->driver->indexes->limits_entries ||
                    reconcile(indexer, entry->value, false, err));
    }
    return finish(indexer, ok);
}

bool indexer_may_need_ddl(const struct indexer *indexer, const struct table *table)
{
    return is_enabled(indexer->target_db) && indexer->target_db->driver->indexes->limits_entries &&
           !is_known(indexer, table);
}

bool indexer_observe(struct indexer *indexer, struct target *target, const struct table *table,
                     struct error *err)
{
    if (!is_enabled(indexer->target_db) || (is_known(indexer, table) && !target->is_new))
        return true;
    bool may_overflow = indexer_may_need_ddl(indexer, table);
    struct indexed_table *indexed = remember(indexer, table);
    indexed->has_changed = true;
    return !may_overflow || finish(indexer, reconcile(indexer, indexed, false, err));
}

static void move_note(struct target_database *target_db, struct target_transaction *transaction,
                      const struct table *old, const struct table *table)
{
    char *from = note_key(CREATED, target_db_find(target_db, old->db, old->name)),
         *to = note_key(CREATED, target_db_find(target_db, table->db, table->name));
    target_transaction_note(transaction, target_db, to, map_get(&target_db->notes, from));
    target_transaction_note(transaction, target_db, from, NULL);
    free(from);
    free(to);
}

bool indexer_follow(struct indexer *indexer, struct target_transaction *transaction,
                    const struct change *change, bool has_moved, bool builds, struct error *err)
{
    const struct table *table = change->table, *old = change->origin->old_table;
    struct indexed_table *former = map_get(&indexer->tables, old->id);
    if (former)
        table_release(map_remove(&former->definitions, table_source_id(old)));
    if (has_moved)
        move_note(indexer->target_db, transaction, old, table);
    if (!is_enabled(indexer->target_db) || !table_has_own_columns(table))
        return true;
    struct indexed_table *indexed = remember(indexer, table);
    indexed->has_changed = true;
    indexed->is_reported = false;
    return finish(indexer, reconcile(indexer, indexed, builds, err));
}

bool indexer_end_copy(struct indexer *indexer, const struct table *table, struct error *err)
{
    if (!is_enabled(indexer->target_db) || !table_has_own_columns(table))
        return true;
    struct indexed_table *indexed = remember(indexer, table);
    indexed->has_changed = true;
    return finish(indexer, reconcile(indexer, indexed, true, err));
}

bool indexer_end_load(struct indexer *indexer, struct error *err)
{
    MAP_EACH(entry, &indexer->tables) {
        struct indexed_table *indexed = entry->value;
        indexer->has_pending = indexed->is_pending = true;
        indexed->has_changed = indexed->is_loaded = true;
    }
    return indexer_catch_up(indexer, err);
}

bool indexer_catch_up(struct indexer *indexer, struct error *err)
{
    bool ok = true;
    struct long_step step = long_step_begin("updating the target's indexes", indexer->tables.count);
    MAP_EACH(entry, &indexer->tables) {
        long_step_next(&step);
        ok = ok && (!((struct indexed_table *)entry->value)->is_pending ||
                    reconcile(indexer, entry->value, true, err));
    }
    indexer->has_pending = false;
    return finish(indexer, ok);
}
