#include "sinks/clickhouse/replace.h"

#include "common/base/log.h"
#include "sinks/clickhouse/binding.h"
#include "sinks/clickhouse/layout.h"
#include "sinks/clickhouse/sql.h"
#include "sinks/clickhouse/survey.h"
#include "sinks/clickhouse/tombstones.h"
#include "sinks/tables/added_columns.h"

static bool is_scope_of_another(const struct ch_sink *ch, const struct ch_note *note,
                                const cJSON *scope)
{
    CH_EACH_NOTE_OF(other, &ch->notes, note->target)
    if (other != note && scopes_overlap(ch_note_scope(other), scope))
        return true;
    return note->has_other_job;
}

/* Deletes the note's rows that have versions from `first` up to `end`, with those that it wrote
 * under earlier routes. Rows with numbers are removed outright, since no later row would take the
 * place of their tombstones. */
static void delete_range(struct ch_sink *ch, struct ch_note *note, uint64_t first, uint64_t end)
{
    struct ch_target *target = note->target;
    if (!target->is_filled)
        return;
    struct buffer condition = {0};
    ch_add_sql(&condition, "%N >= %U AND (", target->version->name, first);
    for (const cJSON *scope = ch_note_scope(note); scope; scope = scope->next) {
        if (scope != ch_note_scope(note) && is_scope_of_another(ch, note, scope))
            continue;
        buffer_add_text(&condition, scope == ch_note_scope(note) ? "" : " OR ");
        ch_add_scope(&condition, target, scope);
    }
    buffer_add_char(&condition, ')');
    char *sql =
        target->row_number
            ? ch_sql("ALTER TABLE %s DELETE WHERE %s AND %N < %U SETTINGS mutations_sync = 1",
                     target->id, buffer_text(&condition), target->version->name, end)
            : ch_sql_delete_older(target, buffer_text(&condition), end);
    ch_add_step(ch, target, (struct ch_step){sql, .is_long = true});
    buffer_free(&condition);
    if (!target->row_number)
        return;
    target->awaits_steps = true; /* it may be empty afterwards */
    CH_EACH_NOTE_OF(other, &ch->notes, target)
    {
        if (other->last_version < end &&
            scopes_overlap(ch_note_scope(other), ch_note_scope(note))) {
            other->last_version = 0;
            other->is_changed = true;
        }
    }
}

/* The scope has no rows now but those that the job writes from here on. */
static void note_replaced(struct ch_sink *ch, struct ch_note *note)
{
    while (cJSON_GetArraySize(note->scopes) > 1)
        cJSON_DeleteItemFromArray(note->scopes, 1);
    note->is_own = note->is_changed = true;
    note->is_disputed = false;
    for (size_t i = ch->notes.by_key.count; i--;) {
        struct ch_note *left = ch->notes.by_key.entries[i].value;
        if (left->target == note->target && !left->is_planned &&
            scopes_overlap(ch_note_scope(left), ch_note_scope(note)))
            ch_note_remove(&ch->notes, left);
    }
}

void ch_empty(struct ch_sink *ch, struct ch_note *note)
{
    struct ch_target *target = note->target;
    ch_copy_abandon(ch, note);
    if (ch_note_scope(note)->child) {
        delete_range(ch, note, 0, ch_next_version(ch));
    } else if (target->is_filled) {
        ch_add_step(ch, target,
                    (struct ch_step){ch_sql("TRUNCATE TABLE %s" CH_OF_ANY_SIZE, target->id),
                                     .is_long = true});
        target->is_filled = false;
        CH_EACH_NOTE_OF(other, &ch->notes, target)
        {
            other->last_version = 0;
            other->is_changed = true;
        }
    }
    note->has_rows = false;
    note_replaced(ch, note);
}

void ch_copy_begin(struct ch_sink *ch, struct ch_note *note, enum ch_copy_reason reason)
{
    ch_copy_abandon(ch, note);
    note->copy.version = ch_next_version(ch);
    note->copy.reason = reason;
    note->is_changed = true;
    ch->catalog.generation++;
}

static bool make_staging(struct ch_sink *ch, const struct ch_target *target, bool is_outdated,
                         const struct table *table, struct ch_target *staging, struct error *err)
{
    if (!is_outdated && !target->is_replicated) /* not every version copies the comment */
        return ch_run(&ch->client, err, "CREATE TABLE %s AS %s", staging->id, target->id) &&
               (!target->is_made_by_job ||
                ch_run(&ch->client, err, "ALTER TABLE %s MODIFY COMMENT %T", staging->id,
                       CH_MADE_COMMENT));
    struct ch_layout layout = ch_layout_of(target);
    if (is_outdated)
        ch_layout_renew(&layout, ch, table);
    bool ok = ch_layout_create(ch, &layout, staging, target, err);
    ch_layout_free(&layout);
    return ok;
}

bool ch_copy_place(struct ch_sink *ch, struct ch_note *note, const struct table *table,
                   struct error *err)
{
    struct ch_target *target = note->target;
    note->copy.is_placed = note->is_changed = true;
    bool is_outdated = target->is_made_by_job && job_alters_tables(ch->job) &&
                       ch_layout_is_outdated(ch, target, table);
    bool would_double = target->row_number && (target->is_made_by_job || !target->is_replicated);
    if (!target->is_filled || !(is_outdated || would_double) || table->is_shared ||
        ch_note_scope(note)->child || note->has_other_job)
        return true;
    char *name = ch_temporary_name(ch);
    struct ch_target *staging = ch_catalog_find(&ch->catalog, target->db, name);
    free(name);
    if (!make_staging(ch, target, is_outdated, table, staging, err)) {
        if (ch->client.code != CH_ACCESS_DENIED)
            return error_wrap(err, "making a staging table for %s", target->label);
        log_warning("%s gets its new copy beside its old rows, for want of a staging table. %s",
                    target->label, err->message);
        return true;
    }
    note->copy.staging = staging;
    note->last_version = 0;
    return ch_catalog_refresh(&ch->catalog, staging, err);
}

static void drop_with_commit(struct ch_sink *ch, struct ch_target *staging)
{
    staging->awaits_steps = true;
    ch_add_step(
        ch, staging,
        (struct ch_step){.sql = ch_sql("DROP TABLE IF EXISTS %s" CH_OF_ANY_SIZE, staging->id)});
}

void ch_copy_abandon(struct ch_sink *ch, struct ch_note *note)
{
    if (!note->copy.version)
        return;
    if (note->copy.staging) {
        drop_with_commit(ch, note->copy.staging);
        note->last_version = 0;
        note->has_rows = note->target->is_filled;
    }
    memset(&note->copy, 0, sizeof note->copy);
    note->is_changed = true;
    ch->catalog.generation++;
}

/* A repeat finds the old table under the staging table's name, and leaves it there. */
static void publish_staging(struct ch_sink *ch, struct ch_note *note)
{
    struct ch_target *target = note->target, *staging = note->copy.staging;
    if (target->exists)
        ch_expect(&ch->open.expectations, target);
    ch_add_step(ch, staging,
                (struct ch_step){
                    ch_sql(target->exists ? "EXCHANGE TABLES %s AND %s" : "RENAME TABLE %s TO %s",
                           staging->id, target->id),
                    .only_if = ch_sql_still_has_name(staging)});
    strings_free(&note->uuids);
    strings_include(&note->uuids, staging->uuid);
    drop_with_commit(ch, staging);
    target->awaits_steps = true;
}

bool ch_copy_end(struct ch_sink *ch, struct ch_note *note, struct error *err)
{
    if (!ch_describe(ch, note->target, err) || !ch_describe(ch, ch_note_destination(note), err))
        return false;
    if ((note->has_rival && note->copy.reason != CH_COPY_RESNAPSHOT) ||
        (note->has_other_job && note->copy.staging)) {
        ch_copy_abandon(ch, note);
        note->is_own &= !note->has_rival;
        note->loss = CH_LOSS_SHARED;
        return ch_commit_now(ch, err) &&
               error_set(err, ERROR_TRANSIENT, "another job has begun to write %s",
                         note->target->label);
    }
    if (note->copy.staging)
        publish_staging(ch, note);
    else
        delete_range(ch, note, 0, note->copy.version);
    note->copy.staging = NULL;
    ch_copy_abandon(ch, note);
    note_replaced(ch, note);
    return true;
}

static bool is_written_by_others(const struct ch_sink *ch, const struct ch_note *note)
{
    CH_EACH_NOTE_OF(other, &ch->notes, note->target)
    if (other != note)
        return true;
    return note->has_other_job;
}

/* Only a table that had nothing but this source's rows is dropped. */
static void follow_drop(struct ch_sink *ch, struct ch_note *note, bool was_own)
{
    struct ch_target *target = note->target;
    if (ch->job->sink.on_schema_change == SCHEMA_MIRROR && target->exists && was_own &&
        !ch_note_scope(note)->child && !is_written_by_others(ch, note)) {
        log_info("dropping the table %s", target->label);
        drop_with_commit(ch, target);
    }
    ch_note_remove(&ch->notes, note);
}

bool ch_apply_truncate(struct ch_sink *ch, const struct change *change, struct error *err)
{
    const struct origin *origin = change->origin;
    /* The job repairs a table whose sink leaves a dropped partition's rows. The notes have the
     * scopes of earlier routes. */
    if (origin->emptying == EMPTIED_IN_PART || origin->former_columns)
        return true;
    struct ch_note *note = ch_survey_adopt(ch, change->table, err);
    if (!note || !ch_target_check_engine(ch, note->target, err))
        return false;
    bool was_own = note->is_own;
    if (origin->begins_replacement)
        ch_copy_begin(ch, note,
                      origin->emptying == EMPTIED_TO_REPAIR ? CH_COPY_REPAIR : CH_COPY_RESNAPSHOT);
    else if (origin->emptying == EMPTIED_TO_RESTART && note->copy.version)
        ch_copy_begin(ch, note, note->copy.reason);
    else if (origin->emptying == EMPTIED_TO_RESTART && !was_own)
        delete_range(ch, note, note->first_version, ch_next_version(ch));
    else
        ch_empty(ch, note);
    if (origin->drops && !note->copy.version)
        follow_drop(ch, note, was_own);
    return true;
}

static bool is_in_use(const struct ch_sink *ch, const char *id)
{
    const struct ch_target *target = map_get(&ch->catalog.targets, id);
    MAP_EACH(entry, &ch->notes.by_key)
        if (target && ((const struct ch_note *)entry->value)->copy.staging == target)
            return true;
    return target && target->awaits_steps;
}

bool ch_drop_leftovers(struct ch_sink *ch, struct error *err)
{
    struct strings names = {0};
    char *prefix = ch_temporary_prefix(ch);
    bool ok =
        ch_fetch(&ch->client, 2, &names, err,
                 "SELECT database, name FROM system.tables WHERE startsWith(name, %T)", prefix);
    for (size_t i = 0; ok && i + 1 < names.count; i += 2) {
        char *id = ch_table_id(names.items[i], names.items[i + 1]);
        ok = is_in_use(ch, id) ||
             ch_run(&ch->client, err, "DROP TABLE IF EXISTS %s" CH_OF_ANY_SIZE, id) ||
             ch->client.code == CH_ACCESS_DENIED;
        free(id);
    }
    free(prefix);
    strings_free(&names);
    return ok;
}
