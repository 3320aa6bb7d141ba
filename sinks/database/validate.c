#include "sinks/database/validate.h"

#include "common/base/long_step.h"
#include "common/config/source_kind.h"
#include "common/mysql/source.h"
#include "sinks/database/binding.h"
#include "sinks/database/inspect.h"
#include "sinks/database/keyless.h"
#include "sinks/database/load.h"
#include "sinks/database/provenance_reset.h"
#include "sinks/database/triggers.h"
#include "sinks/database/validate_columns.h"
#include "sinks/tables/user_sql.h"

struct validation {
    struct target_database *target_db;
    struct target_connection *conn;
    struct findings *findings;
    bool is_thorough, has_missing_table;
    struct map proven; /* the traits of the tables that could be created; see list_traits */
};

static bool parses_or_lacks(struct target_connection *conn, struct error *err, const char *start,
                            const char *id, const char *rest)
{
    struct buffer sql = {0};
    buffer_printf(&sql, "%s %s %s", start, id, rest);
    bool ok = conn->driver->parse(conn, buffer_text(&sql), err) || conn->fault == FAULT_MISSING;
    buffer_free(&sql);
    return ok;
}

/* MySQL cannot take DDL back, but looks at the user's rights before it looks for a table. */
bool validate_creating(struct target_connection *conn, const char *db, const char *id,
                       const char *layout, struct error *err)
{
    bool ok;
    if (conn->driver->has_transactional_ddl) {
        ok = target_run(conn, err, "BEGIN") && target_db_make_home(conn, db, err) &&
             target_run(conn, err, "CREATE TABLE %s %s", id, layout);
        target_roll_back(conn);
    } else {
        ok = parses_or_lacks(conn, err, "CREATE TABLE", id, layout) &&
             parses_or_lacks(conn, err, "INSERT INTO", id, "VALUES ()") &&
             parses_or_lacks(conn, err, "UPDATE", id, "SET a = 1") &&
             parses_or_lacks(conn, err, "DELETE FROM", id, "");
    }
    return ok || conn->driver->advise(conn, db, NULL, err);
}

enum { TRY_INSERT = 1, TRY_UPDATE = 2, TRY_DELETE = 4, TRY_ALL = 7 };

/* Tests the user's privileges with statements that match no row. Only a denial counts, since the
 * column may be one that the server fills. */
static bool try_writing(struct target_connection *conn, const struct target *target, unsigned tries,
                        struct error *err)
{
    static const char *const forms[] = {"INSERT INTO %1$s (%2$s) SELECT %2$s FROM %1$s WHERE 1 = 0",
                                        "UPDATE %1$s SET %2$s = %2$s WHERE 1 = 0",
                                        "DELETE FROM %1$s WHERE 1 = 0 AND %2$s IS NULL"};
    size_t last = target->is.target_column_count;
    while (last > 1 && target->is.target_columns[last - 1].is_generated)
        last--;
    char *column =
        driver_id(conn->driver, NULL, last ? target->is.target_columns[last - 1].name : "none");
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(forms); i++) {
        if (!(tries >> i & 1))
            continue;
        ok = target_run(conn, err, "BEGIN") &&
             (target_run(conn, err, forms[i], target->id, column) || err->kind == ERROR_FATAL);
        target_roll_back(conn);
    }
    free(column);
    if (!ok && conn->fault == FAULT_READ_ONLY)
        return error_set(
            err, err->kind,
            "%s. Name the primary in sink.url, and turn read-only off there and in sink.session",
            err->message);
    if (!ok)
        return conn->driver->advise(conn, target->db, target->name, err);
    if (!target->is.has_foreign_keys)
        return true;
    ok = target_run(conn, err, "BEGIN") && conn->driver->relax(conn, true, err);
    target_roll_back(conn);
    return ok;
}

static void validate_state(struct validation *validation)
{
    const struct store *store = &validation->target_db->store;
    struct target_connection *conn = validation->conn;
    struct target table = {.db = (char *)store->home,
                           .name = STATE_TABLE,
                           .stored_name = STATE_TABLE,
                           .id = store->id};
    struct error err;
    bool ok = conn->driver->describe(conn, store->id, &table.is, &err)
                  ? table.is.exists ? inspect_state(conn, &table, &err) &&
                                          (store->claim || try_writing(conn, &table, TRY_ALL, &err))
                                    : validate_creating(conn, store->home, store->id,
                                                        conn->driver->state_columns, &err)
                  : conn->driver->advise(conn, store->home, STATE_TABLE, &err);
    if (!ok)
        error_wrap(&err, "the job's state in %s (sink.stateSchema)", store->id);
    findings_judge(validation->findings, "sink", ok, &err,
                   "the job's state can be kept in the target");
    description_free(&table.is);
}

static void validate_constraints(struct validation *validation, const struct target *target,
                                 const struct table *table)
{
    bool can_match = !table->key_count;
    for (size_t i = 0; i < target->is.unique_count; i++)
        can_match |= unique_is_key(&target->is.uniques[i], table);
    if (!can_match)
        findings_add(
            validation->findings, VERDICT_WARN, target->label,
            "%s has no unique index on the source's key, so each row is deleted before it is "
            "written, slowly if no index helps. Add one",
            target->label);
    if (!target->is.is_transactional)
        findings_add(
            validation->findings, VERDICT_WARN, target->label,
            "%s has no transactions, so after a crash its rows come again, or the job stops "
            "if they would be doubled. Run on the target: ALTER TABLE %s ENGINE = InnoDB;",
            target->label, target->id);
    for (const struct target_column *target_column = target->is.target_columns;
         target_column < target->is.target_columns + target->is.target_column_count;
         target_column++)
        if (!target_column->nullable && !target_column->has_default &&
            !target_column->is_generated && !table_find_paired(table, target_column->name))
            findings_add(validation->findings, VERDICT_FAIL, target->label,
                         "the column %s of %s needs a value, and the source has none. Give it a "
                         "default, allow NULL in it, or fill it with a route's addColumns",
                         target_column->name, target->label);
}

/* Lists what PostgreSQL can refuse a table for: its schema, its size, and its columns' types. A
 * chosen type is also judged by the source's, and by its labels, which no other column shares. */
static struct strings list_traits(struct target_connection *conn, const struct table *table)
{
    struct strings traits = {0};
    strings_printf(&traits, "schema %s", table->db);
    strings_printf(&traits, "columns %zu", (size_t)table->column_count);
    strings_printf(&traits, "key %zu", (size_t)table->key_count);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        struct buffer type = {0};
        conn->driver->add_type(conn, &type, table, column, &(struct error){0});
        if (column->chosen_type)
            buffer_printf(&type, " for %s(%u, %u) %s", column->type_name, column->length,
                          column->scale, column->form == FORM_ENUM ? table->id : "");
        strings_printf(&traits, "%s %s", table_key_has(table, i) ? "key of" : "type",
                       buffer_text(&type));
        buffer_free(&type);
    }
    return traits;
}

/* Creates the table and rolls that back. A start is about to create it anyway, so it tries only a
 * table that has some trait which no earlier one had. */
static bool preview(struct validation *validation, const char *id, const struct table *table,
                    struct target *made, struct error *err)
{
    struct strings traits = list_traits(validation->conn, table);
    bool is_proven = !validation->is_thorough;
    for (size_t i = 0; i < traits.count; i++)
        is_proven &= map_get(&validation->proven, traits.items[i]) != NULL;
    bool ok = is_proven || target_db_preview(validation->conn, id, table, &made->is, err);
    for (size_t i = 0; ok && i < traits.count; i++)
        map_put(&validation->proven, traits.items[i], validation);
    strings_free(&traits);
    return ok;
}

static bool try_layout(struct validation *validation, const struct target *target,
                       const struct table *table, const char *role, struct error *err)
{
    struct target_connection *conn = validation->conn;
    struct target made = {.label = target->label};
    struct buffer layout = {0};
    char *id = target_db_id(validation->target_db, target, role);
    bool ok = conn->driver->has_transactional_ddl
                  ? preview(validation, id, table, &made, err)
                  : conn->driver->add_layout(conn, &layout, table, err) &&
                        validate_creating(conn, target->db, id, buffer_text(&layout), err);
    if (ok && !role)
        validate_chosen_types(&made, table, validation->findings);
    description_free(&made.is);
    buffer_free(&layout);
    free(id);
    return ok ||
           error_wrap(err, "cannot create %s%s", role ? "a staging table for " : "", target->label);
}

/* An added column in the key is how several jobs share a table. */
static bool check_unshared(struct validation *validation, const struct target *target,
                           const struct table *table, struct error *err)
{
    bool may_be_shared = false, has_others = false;
    for (size_t i = 0; i < table->key_count; i++)
        may_be_shared |= table->columns[table->key[i]].constant && !table->is_shared;
    if (!may_be_shared)
        return true;
    struct renderer renderer = renderer_of(validation->target_db->job);
    struct buffer scope = {0};
    bool ok =
        render_scope(&renderer, target, table, &scope, err) &&
        target_finds(validation->conn, &has_others, err, "SELECT 1 FROM %s WHERE NOT (%s) LIMIT 1",
                     target->id, buffer_text(&scope) + strlen(" WHERE "));
    renderer_free(&renderer);
    buffer_free(&scope);
    return ok && (!has_others ||
                  error_set(err, ERROR_SETUP,
                            "%s has rows with other values in the added columns, which publishing "
                            "would remove. Delete them, or set sink.publish to direct",
                            target->label));
}

/* The target converts the values, and says for each row what it cannot take. */
static void validate_for_queries(struct validation *validation, const struct target *target,
                                 const struct table *table, int mode)
{
    unsigned tries =
        TRY_INSERT | (mode == WRITE_UPSERT) * TRY_UPDATE | (mode == WRITE_REPLACE) * TRY_DELETE;
    struct error err;
    bool ok = (target->is.exists ||
               error_set(&err, ERROR_SETUP, "there is no table %s in the target. Create it",
                         target->label)) &&
              (try_writing(validation->conn, target, tries, &err) ||
               error_wrap(&err, "%s", target->label));
    for (size_t i = 0; ok && i < table->column_count; i++)
        ok = target_find_column(target, table->columns[i].name) ||
             error_set(&err, ERROR_SETUP, "%s has no column %s. Add it, or name another",
                       target->label, table->columns[i].name);
    findings_judge(validation->findings, target->label, ok, &err, "the table can be written");
}

/* A first copy deletes only the job's own rows, so those from a dump or another job remain. */
static void validate_existing_rows(struct validation *validation, const struct target *target,
                                   const struct planned_table *planned)
{
    const struct job *job = validation->target_db->job;
    const struct table *table = planned->table;
    struct error err;
    bool ok = true, has_rows = false;
    if (load_would_repeat(job, table))
        ok = load_check_empty(validation->target_db, target, table, &err);
    else if (job->mode == MODE_INITIAL && job->sink.write_mode != WRITE_INSERT &&
             !provenance_is_from_before_reset(validation->target_db, planned))
        ok = load_find_rows(validation->target_db, target, table, &has_rows, &err);
    if (findings_judge(validation->findings, target->label, ok, &err, NULL) && has_rows)
        findings_add(validation->findings, VERDICT_WARN, target->label,
                     "%s already has rows. The copy overwrites those with the source's keys and "
                     "keeps the others, so the table can differ from its source. To remove them, "
                     "empty it first, or afterwards run 'tailrace resnapshot --tables'",
                     target->label);
}

static void validate_table(struct validation *validation, const struct planned_table *planned,
                           bool begins_load)
{
    const struct job *job = validation->target_db->job;
    const struct table *table = planned->table;
    struct error err;
    struct target *target = target_db_target(validation->target_db, table, &err);
    if (!findings_judge(validation->findings, planned->source->name,
                        target && target_db_check_names(validation->target_db, table, &err), &err,
                        NULL) ||
        !target)
        return;
    validate_names(validation->target_db->driver, target, table, validation->findings);
    if (job_source_kind(job)->leaves_conversion)
        return validate_for_queries(validation, target, table, job->sink.write_mode);
    if (!target->is.exists) {
        validation->has_missing_table = true;
        findings_judge(validation->findings, target->label,
                       try_layout(validation, target, table, NULL, &err), &err,
                       "the table can be created");
        return;
    }
    bool is_staged = job->sink.publish == PUBLISH_ATOMIC;
    findings_judge(validation->findings, target->label,
                   (try_writing(validation->conn, target, TRY_ALL, &err) ||
                    error_wrap(&err, "%s", target->label)) &&
                       (!is_staged || (try_layout(validation, target, table, "spare", &err) &&
                                       check_unshared(validation, target, table, &err))),
                   &err, "the table can be written");
    size_t failures = findings_count(validation->findings, VERDICT_FAIL);
    for (size_t i = 0; i < table->column_count; i++)
        validate_column(validation->conn, target, planned, &table->columns[i],
                        validation->findings);
    if (planned->is_new)
        validate_constraints(validation, target, table);
    if (begins_load && planned->is_new && !is_staged && !job->sink.pre_sql.count &&
        failures == findings_count(validation->findings, VERDICT_FAIL))
        validate_existing_rows(validation, target, planned);
}

/* Checks preSql and postSql. A statement may need a table that an earlier one or the job
 * creates. */
static void validate_statements(struct validation *validation, const char *key,
                                const struct strings *statements, const struct target *target,
                                bool may_lack)
{
    struct target_connection *conn = NULL;
    struct error err;
    for (size_t i = 0; i < statements->count; i++) {
        char *sql = load_fill_statement(validation->target_db, statements->items[i], target);
        bool ok =
            target_ready(&conn, &validation->target_db->connect_options, PURPOSE_USER, &err) &&
            conn->driver->parse(conn, sql, &err);
        bool lacks = !ok && conn && conn->fault == FAULT_MISSING;
        bool may_pass = !ok && conn && (may_lack || i) && conn->fault != FAULT_SYNTAX &&
                        err.kind == ERROR_FATAL;
        if (ok ||
            (lacks && validation->has_missing_table && user_sql_is_for_each(statements->items[i])))
            findings_add(validation->findings, VERDICT_PASS, key, "statement %zu has valid syntax",
                         i);
        else if (conn && conn->fault == FAULT_UNREAD)
            findings_add(validation->findings, VERDICT_WARN, key,
                         "%s[%zu] is not proven, since %s. Create it first", key, i, err.message);
        else
            findings_add(validation->findings, may_pass ? VERDICT_WARN : VERDICT_FAIL, key,
                         "%s[%zu]: %s. %s", key, i, err.message,
                         may_pass
                             ? "Its syntax is valid, so it works only if an earlier step mends that"
                             : "Mend it; each entry is one statement");
        free(sql);
    }
    target_close(&conn);
}

static void validate_feedback(struct validation *validation, const struct table_plan *table_plan,
                              const struct source *source)
{
    for (size_t i = 0; i < table_plan->count; i++) {
        const struct table *table = table_plan->items[i].table;
        if (selection_has(&source->selection, table->db, table->name))
            findings_add(
                validation->findings, VERDICT_FAIL, "sink",
                "the sink would feed its own source: %s.%s is on the same server, and is "
                "captured. Write to another database (mysql://user@host/DB), and keep that "
                "out of --tables, as with --exclude",
                table->db, table->name);
    }
}

static void note_sources(struct target_database *target_db, const struct table_plan *table_plan)
{
    MAP_EACH(entry, &target_db->targets)
        target_forget_sources(entry->value);
    for (const struct planned_table *item = table_plan->items;
         item && item < table_plan->items + table_plan->count; item++) {
        struct target *target = target_db_find(target_db, item->table->db, item->table->name);
        target->is_new_to_job = item->is_new && (!target->source_count || target->is_new_to_job);
        *APPEND(target->sources, target->source_count) = table_retain(item->source);
        strings_include(&target_db->source_databases, item->source->db);
    }
}

static void validate_keyless(struct validation *validation, const struct target *target)
{
    for (size_t i = 0; i < target->source_count; i++) {
        const struct table *source = target->sources[i];
        char *mismatch = keyless_mismatch(validation->target_db, target, source);
        if (mismatch)
            findings_add(validation->findings, VERDICT_WARN, target->label,
                         "%s has no key, and %s, so a change to one of those stops the job. Copy "
                         "it again with 'tailrace resnapshot --tables %s.%s'",
                         target->label, mismatch, source->db, source->name);
        free(mismatch);
    }
}

/* Covers all the job's tables at each start, since the target may have been altered meanwhile. */
static void validate_side_effects(struct validation *validation,
                                  const struct table_plan *table_plan, struct connection *source,
                                  bool is_thorough)
{
    struct target_database *target_db = validation->target_db;
    bool may_be_mended = table_plan->begins_load && target_db->job->sink.pre_sql.count;
    struct map databases = {0}; /* those with a table that may be from a dump have a value */
    struct long_step step =
        long_step_begin("checking the target's triggers and rules", target_db->targets.count);
    MAP_EACH(entry, &target_db->targets) {
        struct target *target = entry->value;
        long_step_next(&step);
        if (!target->source_count)
            continue;
        bool is_missing = target->is_described && !target->is.exists;
        if (!is_missing &&
            !inspect_at_start(target_db, source, target, may_be_mended, validation->findings))
            break;
        validate_keyless(validation, target);
        if (!map_get(&databases, target->db))
            map_put(&databases, target->db,
                    target->is.exists && !target->is.is_plain ? target : NULL);
    }
    struct error err;
    bool ok = true;
    MAP_EACH(entry, &databases)
        ok = ok && (!job_source_kind(target_db->job)->mirrors_tables ||
                    triggers_judge_events(target_db, entry->key,
                                          may_be_mended ? VERDICT_WARN : VERDICT_FAIL,
                                          is_thorough && entry->value, validation->findings, &err));
    findings_judge(validation->findings, "sink", ok, &err, NULL);
    map_free(&databases, NULL);
}

bool validate_database(struct target_database *target_db, const struct table_plan *table_plan,
                       struct source *source, bool is_thorough, struct findings *findings)
{
    const struct sink_settings *sink = &target_db->job->sink;
    struct error err;
    struct validation validation = {target_db, target_db_control(target_db, &err), findings,
                                    .is_thorough = is_thorough};
    bool is_source = false;
    if (!validation.conn ||
        (source->control &&
         !target_db->driver->is_source(validation.conn, source->control, &is_source, &err)))
        return findings_judge(findings, "sink", false, &err, NULL);
    findings_add(findings, VERDICT_PASS, "sink", "connected to %s", validation.conn->server);
    target_db->is_on_source = is_source;
    target_db->folds_source_names = source->server.fold_names;
    note_sources(target_db, table_plan);
    if (is_source)
        validate_feedback(&validation, table_plan, source);
    if (job_source_kind(target_db->job)->can_resume)
        validate_state(&validation);
    struct long_step step = long_step_begin("checking the target", table_plan->count);
    for (size_t i = 0; i < table_plan->count; i++) {
        long_step_next(&step);
        if (table_plan->items[i].table->column_count &&
            (validation.conn = target_db_control(target_db, &err)))
            validate_table(&validation, &table_plan->items[i], table_plan->begins_load);
    }
    map_free(&validation.proven, NULL);
    if (is_thorough)
        validate_type_rules(&sink->types, table_plan, source->server.fold_names, findings);
    validate_side_effects(&validation, table_plan, source->control, is_thorough);
    const struct table *first = table_plan->count ? table_plan->items[0].table : NULL;
    const struct target *sample = first ? target_db_find(target_db, first->db, first->name) : NULL;
    if (table_plan->begins_load && sample) {
        validate_statements(&validation, "sink.preSql", &sink->pre_sql, sample,
                            validation.has_missing_table);
        validate_statements(&validation, "sink.postSql", &sink->post_sql, sample,
                            validation.has_missing_table || sink->pre_sql.count);
    }
    return is_source;
}
