#include "sinks/database/load.h"

#include "common/base/log.h"
#include "common/base/long_step.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "common/state/lookup.h"
#include "common/state/state.h"
#include "sinks/database/align.h"
#include "sinks/database/dropped.h"
#include "sinks/database/provenance.h"
#include "sinks/database/publish.h"
#include "sinks/database/scope.h"
#include "sinks/database/staging.h"
#include "sinks/tables/earlier_rows.h"
#include "sinks/tables/user_sql.h"

#define LOAD_NOTE NOTE "load"

static const char *const stages[] = {"none", "preSql", "rows", "postSql", "publish", "tidy", NULL};

static bool add_target(struct load *load, struct target *target)
{
    char *key = table_id(target->db, target->name);
    bool is_new = !map_put(&load->targets, key, target);
    free(key);
    return is_new;
}

void load_recall(struct load *load)
{
    cJSON *json = records_parse(&load->target_db->notes, LOAD_NOTE);
    const cJSON *tables = json_get(json, "tables"), *table;
    int stage = text_index(stages, json_get_string(json, "stage"));
    load->stage = stage < 0 ? STAGE_NONE : (enum stage)stage;
    load->sequence = json_get_u64(json, "sequence");
    load->statement = json_get_u64(json, "statement");
    load->table = json_get_u64(json, "table");
    map_free(&load->targets, NULL);
    cJSON_ArrayForEach(table, tables)
        if (json_get_string(table, "db") && json_get_string(table, "name"))
            add_target(load, target_db_find(load->target_db, json_get_string(table, "db"),
                                            json_get_string(table, "name")));
    target_db_forget(load->target_db, json_get_bool(json, "staged"));
    cJSON_Delete(json);
}

/* For the caller to free. */
static char *describe(const struct load *load)
{
    cJSON *json = cJSON_CreateObject(), *tables = cJSON_AddArrayToObject(json, "tables");
    json_put_string(json, "stage", stages[load->stage]);
    json_put_u64(json, "sequence", load->sequence);
    json_put_u64(json, "statement", load->statement);
    json_put_u64(json, "table", load->table);
    cJSON_AddBoolToObject(json, "staged", load->target_db->is_staging);
    MAP_EACH(entry, &load->targets) {
        cJSON *table = json_append_object(tables);
        json_put_string(table, "db", ((const struct target *)entry->value)->db);
        json_put_string(table, "name", ((const struct target *)entry->value)->name);
    }
    return json_finish(json);
}

static bool save(struct load *load, struct error *err)
{
    char *text = load->stage ? describe(load) : NULL;
    bool ok = target_db_note(load->target_db, LOAD_NOTE, text, err);
    free(text);
    return ok;
}

static bool enter(struct load *load, enum stage stage, struct error *err)
{
    load->stage = stage;
    load->statement = load->table = 0;
    return save(load, err);
}

/* Commits what the connection has done, with the note as it now stands. */
static bool commit_step(struct load *load, struct target_connection *conn, bool ok,
                        struct error *err)
{
    char *text = describe(load);
    ok = ok ? store_commit_one(&load->target_db->store, conn, LOAD_NOTE, text, err)
            : target_finish(conn, false, err);
    free(text);
    return ok;
}

static bool run_step(struct load *load, struct target_connection *conn, const char *sql,
                     struct error *err)
{
    if (!target_run(conn, err, "BEGIN"))
        return false;
    if (target_send(conn, sql, NULL, err))
        return commit_step(load, conn, true, err);
    target_finish(conn, false, err);
    return conn->fault == FAULT_IN_TRANSACTION && target_send(conn, sql, NULL, err) &&
           target_run(conn, err, "BEGIN") && commit_step(load, conn, true, err);
}

char *load_fill_statement(const struct target_database *target_db, const char *statement,
                          const struct target *target)
{
    if (!target)
        return user_sql_fill(statement, NULL);
    const struct driver *driver = target_db->driver;
    char *stored_name = driver_name(driver, target->name);
    char *sql = user_sql_fill(
        statement, &(struct user_sql_table){target->db, target->name, target->id, stored_name,
                                            driver->add_name, driver->has_charsets});
    free(stored_name);
    return sql;
}

static bool run_statements(struct load *load, const char *key, const struct strings *statements,
                           struct error *err)
{
    struct target_connection *conn = NULL;
    struct long_step step = long_step_begin(key, load->targets.count);
    bool ok = true;
    while (ok && load->statement < statements->count) {
        size_t number = load->statement;
        const char *statement = statements->items[number];
        bool is_for_each = user_sql_is_for_each(statement) && load->table < load->targets.count;
        const struct target *target = is_for_each ? load->targets.entries[load->table].value : NULL;
        step.done = load->table;
        if (is_for_each)
            long_step_next(&step);
        load->table = is_for_each && load->table + 1 < load->targets.count ? load->table + 1 : 0;
        load->statement += !load->table;
        char *sql = load_fill_statement(load->target_db, statement, target);
        ok = (target_ready(&conn, &load->target_db->connect_options, PURPOSE_USER, err) &&
              run_step(load, conn, sql, err)) ||
             error_wrap(err, "%s[%zu]%s%s", key, number, target ? ", for " : "",
                        target ? target->label : "");
        free(sql);
    }
    target_close(&conn);
    if (statements->count)
        target_db_forget(load->target_db, load->target_db->is_staging);
    return ok;
}

bool load_would_repeat(const struct job *job, const struct table *table)
{
    return table->column_count && !table->key_count && job_source_kind(job)->mirrors_tables &&
           job->sink.write_mode != WRITE_INSERT;
}

/* Completes a statement with the table and the condition that selects its own rows, and runs it. */
static bool touch_rows(struct target_database *target_db, const struct target *target,
                       const struct table *table, const char *start, bool *found, struct error *err)
{
    struct renderer renderer = renderer_of(target_db->job);
    struct buffer scope = {0};
    struct target_connection *conn = target_db_long_running(target_db, err);
    bool ok = conn && render_scope(&renderer, target, table, &scope, err) &&
              (target_finds(conn, found, err, "%s FROM %s%s%s", start, target->id,
                            buffer_text(&scope), *start == 'S' ? " LIMIT 1" : "") ||
               target_db->driver->advise(conn, target->db, target->name, err)) &&
              (*start == 'S' || store_confirm(&target_db->store, conn, err));
    renderer_free(&renderer);
    buffer_free(&scope);
    return ok;
}

bool load_find_rows(struct target_database *target_db, const struct target *target,
                    const struct table *table, bool *has_rows, struct error *err)
{
    return touch_rows(target_db, target, table, "SELECT 1", has_rows, err);
}

bool load_check_empty(struct target_database *target_db, const struct target *target,
                      const struct table *table, struct error *err)
{
    bool has_rows;
    return load_find_rows(target_db, target, table, &has_rows, err) &&
           (!has_rows || error_set(err, ERROR_SETUP,
                                   "%s has rows, and without a key nothing tells which of them the "
                                   "copy would repeat. Empty it, as with TRUNCATE TABLE @table in "
                                   "sink.preSql; or set sink.writeMode to insert, to add to them",
                                   target->label));
}

static bool note_own_rows(struct target_database *target_db, const struct target *target,
                          const struct table *table, struct error *err)
{
    char *key = note_key("occupied", target);
    bool has_rows;
    bool ok = load_find_rows(target_db, target, table, &has_rows, err) &&
              (has_rows == (map_get(&target_db->notes, key) != NULL) ||
               target_db_note(target_db, key, has_rows ? "{}" : NULL, err));
    free(key);
    return ok;
}

bool load_check_restart(const struct load *load, const struct target *target, struct error *err)
{
    char *key = note_key("occupied", target);
    bool has_own = load->stage && map_get(&load->target_db->notes, key);
    free(key);
    return !has_own ||
           error_set(err, ERROR_FATAL,
                     "the copy into %s has to start again, and nothing tells the rows that it has "
                     "written from those that were there before. Remove them yourself, and run: "
                     "tailrace reset --yes",
                     target->label);
}

static bool make_ready(struct load *load, const struct table_plan *table_plan, bool for_rows,
                       struct error *err)
{
    struct target_database *target_db = load->target_db;
    struct long_step step = long_step_begin("preparing the target for the load", table_plan->count);
    for (const struct planned_table *item = table_plan->items;
         item < table_plan->items + table_plan->count; item++) {
        long_step_next(&step);
        if (!item->table->column_count)
            continue;
        struct target *target = target_db_target(target_db, item->table, err);
        if (!target ||
            ((for_rows || !target->is.exists) && !align_table(target_db, target, item->table, err)))
            return false;
        if (for_rows && target_db->job->sink.write_mode == WRITE_INSERT &&
            job_source_kind(target_db->job)->mirrors_tables &&
            !note_own_rows(target_db, target, item->table, err))
            return false;
    }
    return true;
}

static bool have_same_columns(const struct table *a, const struct table *b)
{
    for (size_t i = 0; i < a->column_count; i++)
        if (!table_find_column(b, a->columns[i].name))
            return false;
    return a->column_count == b->column_count && a->key_count == b->key_count;
}

/* Tables that nothing tells apart share a staging table. */
static bool can_share_staging(const struct table_plan *table_plan, const struct planned_table *item)
{
    for (size_t i = 0; item->is_merged && i < table_plan->count; i++) {
        const struct planned_table *other = &table_plan->items[i];
        if (!other->is_gone && text_equal(other->table->id, item->table->id) &&
            (other->is_frozen || !have_same_columns(item->table, other->table)))
            return false;
    }
    return true;
}

/* A table without a key cannot be loaded over its earlier rows, so version 0.1.0 replaced them too.
 */
static bool replaces_keyless(const struct target_database *target_db,
                             const struct planned_table *item)
{
    return !item->is_new && (!item->has_foreign_rows || target_db->is_staging ||
                             provenance_is_inherited(target_db, item->table));
}

/* Has the load replace the rows that an earlier one has left, if it may. */
static bool stage_if_loaded(struct load *load, struct target_transaction *transaction,
                            const struct table_plan *table_plan, struct planned_table *item,
                            const struct target *target, struct error *err)
{
    struct target_database *target_db = load->target_db;
    const struct job *job = target_db->job;
    bool has_key = item->table->key_count, has_rows, is_allowed = false;
    /* A table that is new to the job may have rows from earlier loads, or from before a reset. */
    if ((item->is_new && item->has_foreign_rows && !item->has_disputed_rows) ||
        target_db->is_staging || job->sink.write_mode == WRITE_INSERT ||
        (has_key ? job->sink.on_truncate == TRUNCATE_SKIP || item->keeps_history
                 : !replaces_keyless(target_db, item)))
        return true;
    const char *protection =
        has_key ? earlier_rows_protection(job, item, target_db->folds_source_names) : NULL;
    if (!protection && !can_share_staging(table_plan, item))
        protection = "the tables that are merged there differ in their columns, or one is frozen";
    if (!load_find_rows(target_db, target, item->table, &has_rows, err) ||
        (has_rows && !protection && !staging_is_allowed(target_db, target, &is_allowed, err)))
        return false;
    if (is_allowed)
        staging_begin(target_db, transaction, item->table, STAGING_LOAD);
    if (is_allowed || !has_rows || !has_key)
        return true;
    log_warning("%s keeps any rows that its source no longer has, since %s", target->label,
                protection ? protection : "the user may not create a staging table there");
    item->keeps_earlier_load = !item->is_frozen;
    item->has_foreign_rows |= !protection; /* so that no repair tries to stage it either */
    return true;
}

/* Deletes the rows of a table that the source has dropped since the last load. If nothing tells
 * them from another table's, they go when that one's are replaced. */
static bool remove_gone(struct target_database *target_db, struct target_transaction *transaction,
                        const struct table_plan *table_plan, struct planned_table *item,
                        struct error *err)
{
    const struct sink_settings *settings = &target_db->job->sink;
    if (target_db->is_staging || settings->write_mode == WRITE_INSERT ||
        settings->on_truncate == TRUNCATE_SKIP || item->keeps_history ||
        earlier_rows_have_heir(table_plan, item))
        return true;
    bool has_rows = false;
    const struct target *target = target_db_target(target_db, item->routed, err);
    if (!target ||
        (target->is.exists && !load_find_rows(target_db, target, item->routed, &has_rows, err)))
        return false;
    const char *protection =
        earlier_rows_protection_if_gone(target_db->job, item, target_db->folds_source_names);
    if (has_rows && protection)
        log_warning("%s keeps the rows of %s.%s, which is gone, since %s", target->label,
                    item->source->db, item->source->name, protection);
    item->keeps_earlier_load = has_rows && protection;
    if (!has_rows || protection)
        return true;
    log_info("%s: deleting the rows of %s.%s, which is gone", target->label, item->source->db,
             item->source->name);
    staging_begin(target_db, transaction, item->routed, STAGING_GONE);
    return staging_end(target_db, transaction, item->routed, &(bool){0}, err);
}

/* Without a staging table, the rows that an earlier run left in a table without a key go at once.
 */
static bool avoid_repeats(struct target_database *target_db, const struct planned_table *item,
                          const struct target *target, struct error *err)
{
    return !load_would_repeat(target_db->job, item->table) ||
           staging_is_active(target_db, item->table) ||
           ((!replaces_keyless(target_db, item) ||
             touch_rows(target_db, target, item->table, "DELETE", &(bool){0}, err)) &&
            load_check_empty(target_db, target, item->table, err));
}

bool load_meet_rows(struct load *load, struct target_transaction *transaction,
                    const struct table_plan *table_plan, struct error *err)
{
    struct target_database *target_db = load->target_db;
    for (int pass = 0; pass < 2 && job_source_kind(target_db->job)->mirrors_tables; pass++) {
        struct long_step step =
            long_step_begin("looking for rows of earlier loads", table_plan->count);
        for (struct planned_table *item = table_plan->items;
             item < table_plan->items + table_plan->count; item++) {
            long_step_next(&step);
            const struct target *target =
                target_db_find(target_db, item->table->db, item->table->name);
            if (item->is_gone && !pass &&
                !remove_gone(target_db, transaction, table_plan, item, err))
                return false;
            if (item->table->column_count && !target->is_new &&
                !(pass ? avoid_repeats(target_db, item, target, err)
                       : stage_if_loaded(load, transaction, table_plan, item, target, err)))
                return false;
        }
    }
    return true;
}

static bool start(struct load *load, const struct table_plan *table_plan, uint64_t sequence,
                  struct error *err)
{
    struct target_database *target_db = load->target_db;
    bool stages_tables = target_db->job->sink.publish == PUBLISH_ATOMIC;
    if (target_db->is_staging && !publish_tidy(target_db, &load->targets, err))
        return false;
    map_free(&load->targets, NULL);
    for (size_t i = 0; i < table_plan->count; i++)
        if (!table_plan->items[i].is_gone)
            add_target(load, target_db_find(target_db, table_plan->items[i].table->db,
                                            table_plan->items[i].table->name));
    target_db_forget(target_db, stages_tables);
    load->sequence = sequence;
    return (!stages_tables || publish_tidy(target_db, &load->targets, err)) &&
           enter(load, STAGE_PRE_SQL, err);
}

bool load_begin(struct load *load, const struct table_plan *table_plan, uint64_t sequence,
                struct error *err)
{
    struct target_database *target_db = load->target_db;
    bool is_begun = load->stage && load->stage <= STAGE_ROWS && load->sequence == sequence &&
                    target_db->is_staging == (target_db->job->sink.publish == PUBLISH_ATOMIC) &&
                    load->targets.count <= table_plan->count;
    for (size_t i = 0; is_begun && i < table_plan->count; i++)
        is_begun =
            table_plan->items[i].is_gone || map_get(&load->targets, table_plan->items[i].table->id);
    if (!is_begun && !start(load, table_plan, sequence, err))
        return false;
    if (load->stage == STAGE_PRE_SQL && target_db->job->sink.pre_sql.count &&
        (!make_ready(load, table_plan, false, err) ||
         !run_statements(load, "sink.preSql", &target_db->job->sink.pre_sql, err)))
        return false;
    return make_ready(load, table_plan, true, err) && enter(load, STAGE_ROWS, err);
}

bool load_include(struct load *load, struct target *target, struct error *err)
{
    return !load->stage || !add_target(load, target) || save(load, err);
}

static bool publish(struct load *load, struct error *err)
{
    struct target_connection *conn = target_db_long_running(load->target_db, err);
    if (!conn || !publish_add_columns(load->target_db, conn, &load->targets, err) ||
        !target_run(conn, err, "BEGIN"))
        return false;
    bool ok = store_lock_claim(&load->target_db->store, conn, err) &&
              publish_swap(load->target_db, conn, &load->targets, err);
    load->stage = STAGE_TIDY;
    return commit_step(load, conn, ok, err) || error_wrap(err, "cannot publish the staging tables");
}

/* A job that goes on after its load notices a lost table by the description that it has, and
 * sink.postSql may outdate that. So this runs before and after it. */
static bool watch_targets(struct load *load, struct error *err)
{
    struct target_database *target_db = load->target_db;
    if (!target_db->job->sink.post_sql.count || target_db->job->mode != MODE_INITIAL)
        return true;
    MAP_EACH(entry, &load->targets) {
        struct target *target = entry->value;
        if (target->is_described ? !dropped_check(target_db, target, err)
                                 : !target_db_describe(target_db, target, err))
            return false;
    }
    return true;
}

bool load_end(struct load *load, struct indexer *indexer, struct error *err)
{
    struct target_database *target_db = load->target_db;
    if (load->stage < STAGE_POST_SQL && !watch_targets(load, err))
        return false;
    if ((load->stage < STAGE_POST_SQL && !enter(load, STAGE_POST_SQL, err)) ||
        (load->stage == STAGE_POST_SQL &&
         !run_statements(load, "sink.postSql", &target_db->job->sink.post_sql, err)))
        return err->kind == ERROR_FATAL && job_source_kind(target_db->job)->can_resume &&
               error_set(err, ERROR_FATAL,
                         "%s. The next run goes on with that statement, and the rows that are "
                         "loaded; to load them again, run: tailrace reset --yes",
                         err->message);
    if (target_db->is_staging && load->stage == STAGE_POST_SQL && !indexer_end_load(indexer, err))
        return false;
    if (target_db->is_staging &&
        ((load->stage < STAGE_TIDY && (!enter(load, STAGE_PUBLISH, err) || !publish(load, err))) ||
         !publish_tidy(target_db, &load->targets, err)))
        return false;
    if (target_db->is_staging) {
        log_info("published %zu table%s", load->targets.count, load->targets.count == 1 ? "" : "s");
        target_db_forget(target_db, false);
    }
    /* Publishing may have kept the real tables, or left indexes with the names of a second choice.
     */
    if (!watch_targets(load, err) || !indexer_end_load(indexer, err))
        return false;
    map_free(&load->targets, NULL);
    return enter(load, STAGE_NONE, err);
}

void load_init(struct load *load, struct target_database *target_db)
{
    *load = (struct load){.target_db = target_db};
}

void load_free(struct load *load)
{
    map_free(&load->targets, NULL);
}
