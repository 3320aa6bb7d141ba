#include "sinks/database/vet.h"

#include "common/mysql/source.h"
#include "sinks/database/binding.h"
#include "sinks/database/inspect.h"
#include "sinks/database/keyless.h"
#include "sinks/database/load.h"
#include "sinks/database/triggers.h"
#include "sinks/database/user_sql.h"

struct vetting {
    struct warehouse *house;
    struct link *link;
    struct findings *findings;
    bool has_missing_table;
};

static bool parses_or_lacks(struct link *link, struct error *err, const char *start, const char *id,
                            const char *rest)
{
    struct buffer sql = {0};
    buffer_printf(&sql, "%s %s %s", start, id, rest);
    bool ok = link->driver->parse(link, buffer_text(&sql), err) || link->fault == FAULT_MISSING;
    buffer_free(&sql);
    return ok;
}

/* MySQL cannot take DDL back, but looks at the user's rights before it looks for a table. */
static bool try_creating(struct link *link, const char *db, const char *id, const char *layout,
                         struct error *err)
{
    bool ok;
    if (link->driver->has_transactional_ddl) {
        ok = link_run(link, err, "BEGIN") && warehouse_make_home(link, db, err) &&
             link_run(link, err, "CREATE TABLE %s %s", id, layout);
        link_roll_back(link);
    } else {
        ok = parses_or_lacks(link, err, "CREATE TABLE", id, layout) &&
             parses_or_lacks(link, err, "INSERT INTO", id, "VALUES ()") &&
             parses_or_lacks(link, err, "UPDATE", id, "SET a = 1") &&
             parses_or_lacks(link, err, "DELETE FROM", id, "");
    }
    return ok || link->driver->advise(link, db, NULL, err);
}

enum { TRY_INSERT = 1, TRY_UPDATE = 2, TRY_DELETE = 4, TRY_ALL = 7 };

/* With statements that meet no row. Only a refusal counts, since the column may be one that the
 * server fills. */
static bool try_writing(struct link *link, const struct target *target, unsigned tries,
                        struct error *err)
{
    static const char *const forms[] = {"INSERT INTO %1$s (%2$s) SELECT %2$s FROM %1$s WHERE 1 = 0",
                                        "UPDATE %1$s SET %2$s = %2$s WHERE 1 = 0",
                                        "DELETE FROM %1$s WHERE 1 = 0 AND %2$s IS NULL"};
    size_t last = target->is.slot_count;
    while (last > 1 && target->is.slots[last - 1].is_generated)
        last--;
    char *column = driver_id(link->driver, NULL, last ? target->is.slots[last - 1].name : "none");
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(forms); i++) {
        if (!(tries >> i & 1))
            continue;
        ok = link_run(link, err, "BEGIN") &&
             (link_run(link, err, forms[i], target->id, column) || err->kind == ERROR_FATAL);
        link_roll_back(link);
    }
    free(column);
    if (!ok && link->fault == FAULT_READ_ONLY)
        return error_set(
            err, err->kind,
            "%s. Name the primary in sink.url, and turn read-only off there and in sink.session",
            err->message);
    if (!ok)
        return link->driver->advise(link, target->db, target->name, err);
    if (!target->is.has_foreign_keys)
        return true;
    ok = link_run(link, err, "BEGIN") && link->driver->relax(link, true, err);
    link_roll_back(link);
    return ok;
}

static void vet_state(struct vetting *vetting)
{
    const struct store *store = &vetting->house->store;
    struct link *link = vetting->link;
    struct target table = {.db = (char *)store->home,
                           .name = STATE_TABLE,
                           .stored_name = STATE_TABLE,
                           .id = store->id};
    struct error err;
    bool ok = link->driver->describe(link, store->id, &table.is, &err)
                  ? table.is.exists ? inspect_state(link, &table, &err) &&
                                          (store->claim || try_writing(link, &table, TRY_ALL, &err))
                                    : try_creating(link, store->home, store->id,
                                                   link->driver->state_columns, &err)
                  : link->driver->advise(link, store->home, STATE_TABLE, &err);
    if (!ok)
        error_wrap(&err, "the job's state in %s (sink.stateSchema)", store->id);
    findings_judge(vetting->findings, "sink", ok, &err,
                   "the job's state can be kept in the target");
    description_free(&table.is);
}

static void vet_column(struct vetting *vetting, const struct target *target,
                       const struct prospect *prospect, const struct column *column)
{
    const struct slot *slot = target_slot(target, column->name);
    const struct driver *driver = vetting->house->driver;
    struct buffer type = {0};
    if (!slot || !slot_holds(slot, column))
        driver->add_type(vetting->link, &type, prospect->table, column, &(struct error){0});
    char *name = driver_id(driver, NULL, column->name),
         *id = warehouse_id(vetting->house, target, NULL);
    if (!slot && prospect->is_new)
        findings_add(
            vetting->findings, VERDICT_FAIL, target->label,
            "%s lacks the column %s. Run on the target: ALTER TABLE %s ADD %s %s; or leave it "
            "out with a route's excludeColumns",
            target->label, column->name, id, name, buffer_text(&type));
    else if (slot && !slot->is_generated && !slot_suits(slot, column))
        findings_add(vetting->findings, VERDICT_FAIL, target->label,
                     "the column %s of %s is %s, which cannot hold the source's values. Make it %s",
                     slot->name, target->label, slot->type, buffer_text(&type));
    else if (slot && !slot->is_generated && !column->constant && !slot_holds(slot, column))
        findings_add(vetting->findings, VERDICT_WARN, target->label,
                     "the column %s of %s is %s, and %s. %s would hold them all", slot->name,
                     target->label, slot->type,
                     slot->kind == SLOT_OTHER ? "what it makes of a value is left to the server"
                                              : "a value that it cannot hold will be rejected",
                     buffer_text(&type));
    else if (slot && column->nullable && !slot->nullable)
        findings_add(vetting->findings, VERDICT_WARN, target->label,
                     "the column %s of %s is NOT NULL, and the source's is not. Allow NULL in it",
                     slot->name, target->label);
    buffer_free(&type);
    free(name);
    free(id);
}

static void vet_constraints(struct vetting *vetting, const struct target *target,
                            const struct table *table)
{
    bool can_match = !table->key_count;
    for (size_t i = 0; i < target->is.unique_count; i++)
        can_match |= unique_is_key(&target->is.uniques[i], table);
    if (!can_match)
        findings_add(
            vetting->findings, VERDICT_WARN, target->label,
            "%s has no unique index on the source's key, so each row is deleted before it is "
            "written, slowly if no index helps. Add one",
            target->label);
    if (!target->is.is_transactional)
        findings_add(
            vetting->findings, VERDICT_WARN, target->label,
            "%s has no transactions, so after a crash its rows come again, or the job stops "
            "if they would be doubled. Run on the target: ALTER TABLE %s ENGINE = InnoDB;",
            target->label, target->id);
    for (const struct slot *slot = target->is.slots;
         slot < target->is.slots + target->is.slot_count; slot++)
        if (!slot->nullable && !slot->has_default && !slot->is_generated &&
            !table_find_column(table, slot->name))
            findings_add(vetting->findings, VERDICT_FAIL, target->label,
                         "the column %s of %s needs a value, and the source has none. Give it a "
                         "default, allow NULL in it, or fill it with a route's addColumns",
                         slot->name, target->label);
}

static bool try_layout(struct vetting *vetting, const struct target *target,
                       const struct table *table, const char *role, struct error *err)
{
    struct buffer layout = {0};
    char *id = warehouse_id(vetting->house, target, role);
    bool ok = vetting->house->driver->add_layout(vetting->link, &layout, table, err) &&
              try_creating(vetting->link, target->db, id, buffer_text(&layout), err);
    buffer_free(&layout);
    free(id);
    return ok ||
           error_wrap(err, "cannot create %s%s", role ? "a staging table for " : "", target->label);
}

/* An added column in the key is how several jobs share a table. */
static bool check_unshared(struct vetting *vetting, const struct target *target,
                           const struct table *table, struct error *err)
{
    bool may_be_shared = false, has_others = false;
    for (size_t i = 0; i < table->key_count; i++)
        may_be_shared |= table->columns[table->key[i]].constant && !table->is_shared;
    if (!may_be_shared)
        return true;
    struct renderer renderer = {.job = vetting->house->job};
    struct buffer scope = {0};
    bool ok = render_scope(&renderer, target, table, &scope, err) &&
              link_finds(vetting->link, &has_others, err, "SELECT 1 FROM %s WHERE NOT (%s) LIMIT 1",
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
static void vet_for_queries(struct vetting *vetting, const struct target *target,
                            const struct table *table, int mode)
{
    unsigned tries =
        TRY_INSERT | (mode == WRITE_UPSERT) * TRY_UPDATE | (mode == WRITE_REPLACE) * TRY_DELETE;
    struct error err;
    bool ok =
        (target->is.exists ||
         error_set(&err, ERROR_SETUP, "there is no table %s in the target. Create it",
                   target->label)) &&
        (try_writing(vetting->link, target, tries, &err) || error_wrap(&err, "%s", target->label));
    for (size_t i = 0; ok && i < table->column_count; i++)
        ok = target_slot(target, table->columns[i].name) ||
             error_set(&err, ERROR_SETUP, "%s has no column %s. Add it, or name another",
                       target->label, table->columns[i].name);
    findings_judge(vetting->findings, target->label, ok, &err, "the table can be written");
}

/* A first copy deletes nothing, so rows from a dump, another job or a job that was reset remain. */
static void vet_existing_rows(struct vetting *vetting, const struct target *target,
                              const struct table *table)
{
    const struct job *job = vetting->house->job;
    struct error err;
    bool ok = true, has_rows = false;
    if (load_would_repeat(job, table))
        ok = load_check_empty(vetting->house, target, table, &err);
    else if (job->mode == MODE_INITIAL && job->sink.write_mode != WRITE_INSERT)
        ok = load_find_rows(vetting->house, target, table, &has_rows, &err);
    if (findings_judge(vetting->findings, target->label, ok, &err, NULL) && has_rows)
        findings_add(vetting->findings, VERDICT_WARN, target->label,
                     "%s already has rows. The copy overwrites those with the source's keys and "
                     "keeps the others, so the table can differ from its source. To remove them, "
                     "empty it first, or afterwards run 'tailrace resnapshot --tables'",
                     target->label);
}

static void vet_table(struct vetting *vetting, const struct prospect *prospect, bool begins_load)
{
    const struct job *job = vetting->house->job;
    const struct table *table = prospect->table;
    struct error err;
    struct target *target = warehouse_target(vetting->house, table, &err);
    if (!findings_judge(vetting->findings, prospect->source->name,
                        target && warehouse_check_names(vetting->house, table, &err), &err, NULL) ||
        !target)
        return;
    if (job_has_queries(job))
        return vet_for_queries(vetting, target, table, job->sink.write_mode);
    if (!target->is.exists) {
        vetting->has_missing_table = true;
        findings_judge(vetting->findings, target->label,
                       try_layout(vetting, target, table, NULL, &err), &err,
                       "the table can be created");
        return;
    }
    bool is_staged = job->sink.publish == PUBLISH_ATOMIC;
    findings_judge(vetting->findings, target->label,
                   (try_writing(vetting->link, target, TRY_ALL, &err) ||
                    error_wrap(&err, "%s", target->label)) &&
                       (!is_staged || (try_layout(vetting, target, table, "spare", &err) &&
                                       check_unshared(vetting, target, table, &err))),
                   &err, "the table can be written");
    size_t failures = findings_count(vetting->findings, VERDICT_FAIL);
    for (size_t i = 0; i < table->column_count; i++)
        vet_column(vetting, target, prospect, &table->columns[i]);
    if (prospect->is_new)
        vet_constraints(vetting, target, table);
    if (begins_load && prospect->is_new && !is_staged && !job->sink.pre_sql.count &&
        failures == findings_count(vetting->findings, VERDICT_FAIL))
        vet_existing_rows(vetting, target, table);
}

/* One may need what an earlier one makes, or a table that the job does. */
static void vet_statements(struct vetting *vetting, const char *key,
                           const struct strings *statements, const struct target *target,
                           bool may_lack)
{
    struct link *link = NULL;
    struct error err;
    for (size_t i = 0; i < statements->count; i++) {
        char *sql = user_sql_fill(vetting->house, statements->items[i], target);
        bool ok = link_ready(&link, &vetting->house->hookup, PURPOSE_USER, &err) &&
                  link->driver->parse(link, sql, &err);
        bool lacks = !ok && link && link->fault == FAULT_MISSING;
        bool may_pass = !ok && link && (may_lack || i) && link->fault != FAULT_SYNTAX &&
                        err.kind == ERROR_FATAL;
        if (ok ||
            (lacks && vetting->has_missing_table && user_sql_is_for_each(statements->items[i])))
            findings_add(vetting->findings, VERDICT_PASS, key, "statement %zu has valid syntax", i);
        else if (link && link->fault == FAULT_UNREAD)
            findings_add(vetting->findings, VERDICT_WARN, key,
                         "%s[%zu] is not proven, since %s. Create it first", key, i, err.message);
        else
            findings_add(vetting->findings, may_pass ? VERDICT_WARN : VERDICT_FAIL, key,
                         "%s[%zu]: %s. %s", key, i, err.message,
                         may_pass
                             ? "Its syntax is valid, so it works only if an earlier step mends that"
                             : "Mend it; each entry is one statement");
        free(sql);
    }
    link_close(&link);
}

static void vet_feedback(struct vetting *vetting, const struct outlook *outlook,
                         const struct source *source)
{
    for (size_t i = 0; i < outlook->count; i++) {
        const struct table *table = outlook->items[i].table;
        if (selection_has(&source->selection, table->db, table->name))
            findings_add(
                vetting->findings, VERDICT_FAIL, "sink",
                "the sink would feed its own source: %s.%s is on the same server, and is "
                "captured. Write to another database (mysql://user@host/DB), and keep that "
                "out of --tables, as with --exclude",
                table->db, table->name);
    }
}

static void note_sources(struct warehouse *house, const struct outlook *outlook)
{
    MAP_EACH(entry, &house->targets)
        target_forget_sources(entry->value);
    for (const struct prospect *item = outlook->items;
         item && item < outlook->items + outlook->count; item++) {
        struct target *target = warehouse_find(house, item->table->db, item->table->name);
        target->is_new_to_job = item->is_new && (!target->source_count || target->is_new_to_job);
        *APPEND(target->sources, target->source_count) = table_retain(item->source);
        strings_include(&house->source_databases, item->source->db);
    }
}

static void vet_keyless(struct vetting *vetting, const struct target *target)
{
    char *mismatch = keyless_mismatch(vetting->house, target);
    if (mismatch)
        findings_add(vetting->findings, VERDICT_WARN, target->label,
                     "%s has no key, and %s, so a change to one of those stops the job. Copy it "
                     "again with 'tailrace resnapshot --tables'",
                     target->label, mismatch);
    free(mismatch);
}

/* Covers all the job's tables at each start, since the target may have been altered meanwhile. */
static void vet_side_effects(struct vetting *vetting, const struct outlook *outlook,
                             struct connection *source, bool is_thorough)
{
    struct warehouse *house = vetting->house;
    bool may_be_mended = outlook->begins_load && house->job->sink.pre_sql.count;
    struct map databases = {0}; /* those with a table that may be from a dump have a value */
    MAP_EACH(entry, &house->targets) {
        struct target *target = entry->value;
        if (!target->source_count)
            continue;
        if (!inspect_at_start(house, source, target, may_be_mended, vetting->findings))
            break;
        vet_keyless(vetting, target);
        if (!map_get(&databases, target->db))
            map_put(&databases, target->db,
                    target->is.exists && !target->is.is_plain ? target : NULL);
    }
    struct error err;
    bool ok = true;
    MAP_EACH(entry, &databases)
        ok = ok &&
             (job_has_queries(house->job) ||
              triggers_judge_events(house, entry->key, may_be_mended ? VERDICT_WARN : VERDICT_FAIL,
                                    is_thorough && entry->value, vetting->findings, &err));
    findings_judge(vetting->findings, "sink", ok, &err, NULL);
    map_free(&databases, NULL);
}

bool vet_database(struct warehouse *house, const struct outlook *outlook, struct source *source,
                  bool is_thorough, struct findings *findings)
{
    const struct sink_settings *sink = &house->job->sink;
    struct error err;
    struct vetting vetting = {house, warehouse_control(house, &err), findings, false};
    bool is_source = false;
    if (!vetting.link || (source->control && !house->driver->is_source(
                                                 vetting.link, source->control, &is_source, &err)))
        return findings_judge(findings, "sink", false, &err, NULL);
    findings_add(findings, VERDICT_PASS, "sink", "connected to %s", vetting.link->server);
    house->is_on_source = is_source;
    house->folds_source_names = source->server.fold_names;
    note_sources(house, outlook);
    if (is_source)
        vet_feedback(&vetting, outlook, source);
    if (!job_has_queries(house->job))
        vet_state(&vetting);
    for (size_t i = 0; i < outlook->count; i++)
        if (outlook->items[i].table->column_count &&
            (vetting.link = warehouse_control(house, &err)))
            vet_table(&vetting, &outlook->items[i], outlook->begins_load);
    vet_side_effects(&vetting, outlook, source->control, is_thorough);
    const struct table *first = outlook->count ? outlook->items[0].table : NULL;
    const struct target *sample = first ? warehouse_find(house, first->db, first->name) : NULL;
    if (outlook->begins_load && sample) {
        vet_statements(&vetting, "sink.preSql", &sink->pre_sql, sample, vetting.has_missing_table);
        vet_statements(&vetting, "sink.postSql", &sink->post_sql, sample,
                       vetting.has_missing_table || sink->pre_sql.count);
    }
    return is_source;
}
