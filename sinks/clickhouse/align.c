#include "sinks/clickhouse/align.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "sinks/clickhouse/alignment.h"
#include "sinks/clickhouse/binding.h"
#include "sinks/clickhouse/sql.h"

char *ch_altering_key(const struct ch_target *target)
{
    return string_printf(CH_NOTE "altering:%s", target->id);
}

bool ch_is_being_altered(const struct ch_sink *ch, const struct ch_target *target)
{
    char *key = ch_altering_key(target);
    bool answer = map_get(&ch->other_notes, key) != NULL;
    free(key);
    return answer;
}

bool ch_begin_edit(struct ch_alignment *work, const char *action, const char *name,
                   struct error *err)
{
    struct ch_sink *ch = work->ch;
    bool is_first = !work->has_begun;
    work->has_begun = true;
    if (work->is_trial)
        return false;
    if (ch->job->sink.on_schema_change == SCHEMA_FAIL)
        return error_set(err, ERROR_FATAL,
                         "the source of %s has changed, which calls for %s%s, and "
                         "sink.onSchemaChange is fail. All before that is delivered; change the "
                         "target to match, or set it to apply or ignore",
                         work->note->target->label, action, name);
    log_info("%s: %s%s", work->target->label, action, name);
    if (!is_first)
        return true;
    char *key = ch_altering_key(work->target);
    if (work->origin && !map_get(&ch->other_notes, key))
        ch_put_note(ch, key, "{}");
    free(key);
    ch_expect(&ch->open.expectations, work->target);
    return ch_commit_now(ch, err);
}

bool ch_alter(struct ch_alignment *work, char *clauses, struct error *err)
{
    struct ch_sink *ch = work->ch;
    bool ok = ch_run_long(&ch->client, err,
                          "ALTER TABLE %s %s SETTINGS alter_sync = 1, mutations_sync = 1",
                          work->target->id, clauses);
    if (!ok && (err->kind == ERROR_FATAL || err->kind == ERROR_SETUP))
        error_wrap(err, "%s has refused %.200s. Change the table yourself, and run the job again",
                   work->target->label, clauses);
    free(clauses);
    return ok && ch_catalog_refresh(&ch->catalog, work->target, err);
}

bool ch_alter_by_rebuilding(struct ch_alignment *work, struct ch_layout *layout, bool *is_done,
                            struct error *err)
{
    bool has_kept_rows = false;
    bool ok =
        work->target->is_made_by_job
            ? ch_rebuild(work->ch, work->target, layout, &has_kept_rows, err)
            : error_set(err, ERROR_FATAL,
                        "the source of %s has changed its key, or a column by which the table "
                        "is ordered or partitioned. ClickHouse cannot alter those, and the "
                        "table is yours. All before that is delivered; make the table again "
                        "to match, or drop it and let the job make it",
                        work->target->label);
    ch_layout_free(layout);
    if (is_done)
        *is_done = has_kept_rows;
    return ok && (is_done || has_kept_rows ||
                  error_set(err, ERROR_FATAL,
                            "%s would lose rows if it were made again. Drop it, to have it copied "
                            "again",
                            work->target->label));
}

bool ch_alignment_repair(struct ch_alignment *work, const char *name, struct error *err)
{
    const struct ch_column *own = name ? ch_target_column(work->target, name) : NULL;
    const struct column *column = name ? table_find_column(work->table, name) : NULL;
    bool moves_rows = !column || (own && own->locates_row) ||
                      table_key_has(work->table, (size_t)(column - work->table->columns));
    /* A table that a staging table is to replace needs none. */
    return work->is_trial || work->target != ch_note_destination(work->note) ||
           ch_request_repair(work->ch, work->note, moves_rows, err);
}

static struct ch_type type_for(const struct ch_alignment *work, const struct table *table,
                               const struct column *column)
{
    return ch_type_for(work->ch->job, &work->ch->client.features, table, column);
}

static bool is_spelt_as_is(const struct column *column)
{
    return column->form >= FORM_TEXT && column->form != FORM_VECTOR;
}

static bool is_plain_integer(const struct column *column)
{
    return column->form <= FORM_UNSIGNED && !column->is_zerofill &&
           column->type->storage != STORAGE_YEAR && column->type->storage != STORAGE_BIT;
}

/* Whether a value that the source has kept is still written as the same text. The job judges for
 * every sink whether the source has kept it. */
static bool keeps_text(const struct column *was, const struct column *is)
{
    if (!was->type || !is->type || (is_spelt_as_is(was) && is_spelt_as_is(is)))
        return true;
    if (is_plain_integer(was))
        return is_plain_integer(is) || is->form == FORM_TEXT;
    return was->form == is->form && was->scale == is->scale;
}

/* A type that the user has chosen stays, unless the source outgrows one that held all its values.
 */
static bool is_outgrown(const struct ch_alignment *work, const struct ch_column *own,
                        const struct column *column, struct ch_type *wider)
{
    const struct column *was = ch_ancestor(work, column);
    struct ch_type wanted = type_for(work, work->table, column),
                   former = was ? type_for(work, work->old, was) : (struct ch_type){0};
    bool is_own = work->target->is_made_by_job;
    bool widens = !ch_type_holds(&own->type, &wanted) &&
                  (is_own || (was && ch_type_holds(&own->type, &former))),
         relaxes = wanted.nullable && !own->type.nullable && own->type.kind != CH_VECTOR &&
                   (is_own || (was && !former.nullable));
    *wider = widens ? ch_type_common(&own->type, &wanted) : ch_type_copy(&own->type);
    wider->nullable = (own->type.nullable || relaxes) && wider->kind != CH_VECTOR;
    ch_type_free(&wanted);
    ch_type_free(&former);
    return !own->is_computed && (widens || relaxes);
}

/* The server prints a date or a fraction otherwise than the job does. */
static bool repair_after_cast(struct ch_alignment *work, const struct ch_column *own,
                              const struct ch_type *to, struct error *err)
{
    const struct ch_type *from = &own->type;
    if (to->kind != CH_STRING || from->kind == CH_STRING || from->kind == CH_INTEGER ||
        from->kind == CH_ENUM)
        return true;
    MAP_EACH(entry, &work->ch->notes.by_key)
        if (ch_note_destination(entry->value) == work->target &&
            !ch_request_repair(work->ch, entry->value, own->locates_row, err))
            return false;
    return true;
}

static bool retype(struct ch_alignment *work, const struct ch_column *own,
                   const struct ch_type *type, struct error *err)
{
    if (!ch_begin_edit(work, "changing the type of the column ", own->name, err) ||
        !repair_after_cast(work, own, type, err))
        return false;
    if (own->locates_row) {
        struct ch_layout layout = ch_layout_of(work->target);
        struct ch_type *slot = &ch_layout_column(&layout, own->name)->type;
        ch_type_free(slot);
        *slot = ch_type_copy(type);
        return ch_alter_by_rebuilding(work, &layout, NULL, err);
    }
    char *name = ch_type_name(type), *clause = ch_sql("MODIFY COLUMN %N %s", own->name, name);
    free(name);
    return ch_alter(work, clause, err);
}

static bool widen(struct ch_alignment *work, const struct column *column, struct error *err)
{
    const struct ch_column *own = ch_target_column(work->target, column->name);
    const struct column *was = ch_ancestor(work, column);
    if (!own || ch_column_is_internal(work->target, own))
        return true;
    struct ch_type wider;
    bool is_needed = is_outgrown(work, own, column, &wider);
    bool ok = (wider.kind != CH_STRING || !was || keeps_text(was, column) ||
               ch_alignment_repair(work, column->name, err)) &&
              (!is_needed || retype(work, own, &wider, err));
    ch_type_free(&wider);
    return ok;
}

static bool was_dropped(const struct ch_alignment *work, const struct ch_column *own)
{
    return work->old && !table_find_column(work->table, own->name) &&
           (table_find_column(work->old, own->name) ||
            (work->target->is_made_by_job && strstr(own->name, "_dropped_")));
}

static bool mirrors_drops(const struct ch_alignment *work)
{
    return work->ch->job->sink.on_schema_change == SCHEMA_MIRROR && work->is_alone &&
           work->note->is_own;
}

/* A table whose rows have numbers needs no column to find them, unless that is to be dropped. */
static bool has_lost_locating_column(const struct ch_alignment *work)
{
    const struct ch_target *target = work->target;
    for (size_t i = 0; i < target->column_count; i++)
        if (target->columns[i].locates_row && was_dropped(work, &target->columns[i]))
            return !target->row_number || mirrors_drops(work);
    return false;
}

static bool has_new_key(const struct ch_alignment *work)
{
    const struct table *table = work->table, *old = work->old;
    for (size_t i = 0; old && old->key_count == table->key_count && i < table->key_count; i++)
        if (ch_ancestor(work, &table->columns[table->key[i]]) != &old->columns[old->key[i]])
            return true;
    return old && old->key_count != table->key_count;
}

/* The old rows may not have their values of a new key yet, and would then be taken for one. */
static bool rekey(struct ch_alignment *work, struct error *err)
{
    struct ch_target *target = work->target;
    const struct table *table = work->table;
    bool is_done = false;
    if (work->is_alone && target->is_made_by_job && ch_order_is_outdated(target, table) &&
        (has_new_key(work) || has_lost_locating_column(work) ||
         !ch_target_keeps_rows_apart(target, table))) {
        if (!ch_begin_edit(work, "changing the key", "", err))
            return false;
        struct ch_layout layout = ch_layout_of(target);
        ch_layout_reorder(&layout, table);
        if (!ch_alter_by_rebuilding(work, &layout, &is_done, err) ||
            (!is_done && !ch_alignment_repair(work, NULL, err)))
            return false;
    }
    if (has_lost_locating_column(work) && !target->row_number &&
        !ch_alignment_repair(work, NULL, err))
        return false;
    if (ch_target_keeps_rows_apart(target, table))
        return true;
    if (!ch_begin_edit(work, "adding to the key", "", err))
        return false;
    struct ch_layout layout = ch_layout_of(target);
    ch_layout_extend_order(&layout, table);
    return ch_alter_by_rebuilding(work, &layout, NULL, err);
}

/* A column that the definition lacks gets no more values from it, and so allows NULL. */
static bool release(struct ch_alignment *work, const struct ch_column *own, struct error *err)
{
    const struct ch_target *target = work->target;
    bool is_dropped = was_dropped(work, own);
    if (table_find_column(work->table, own->name) || ch_column_is_internal(target, own) ||
        own->is_computed || own->locates_row || (!is_dropped && work->is_alone))
        return true;
    if (is_dropped && (mirrors_drops(work) || work->ch->job->sink.on_schema_change == SCHEMA_FAIL))
        return ch_begin_edit(work, "dropping the column ", own->name, err) &&
               ch_alter(work, ch_sql("DROP COLUMN %N", own->name), err);
    struct ch_type relaxed = own->type;
    relaxed.nullable = true;
    return own->type.nullable || own->has_default || own->type.kind == CH_VECTOR ||
           own->type.kind == CH_OTHER || !target->is_made_by_job ||
           retype(work, own, &relaxed, err);
}

static bool has_other_columns(const struct ch_target *target, const struct table *table)
{
    for (size_t i = 0; i < target->column_count; i++)
        if (!ch_column_is_internal(target, &target->columns[i]) &&
            !table_find_column(table, target->columns[i].name))
            return true;
    return false;
}

/* An empty table has no values to convert. One that the source has dropped and made again keeps
 * nothing of its old columns either. */
static bool renew_if_empty(struct ch_alignment *work, struct error *err)
{
    struct ch_target *target = work->target;
    bool is_remade = work->origin && !work->old && has_other_columns(target, work->table);
    if (target->is_filled || !target->is_made_by_job || !work->is_alone || work->old ||
        work->ch->job->sink.on_schema_change == SCHEMA_FAIL ||
        !(is_remade || ch_layout_is_outdated(work->ch, target, work->table)))
        return true;
    if (!ch_begin_edit(work, "making the empty table again", "", err))
        return false;
    struct ch_layout layout =
        is_remade ? ch_layout_for(work->ch, work->table) : ch_layout_of(target);
    ch_layout_renew(&layout, work->ch, work->table);
    return ch_alter_by_rebuilding(work, &layout, NULL, err);
}

static bool align(struct ch_alignment *work, struct error *err)
{
    work->is_alone = !work->table->is_shared && !work->note->has_other_job;
    if (work->ch->job->sink.on_schema_change == SCHEMA_IGNORE)
        return true;
    bool ok = ch_target_check_engine(work->ch, work->target, err) && renew_if_empty(work, err) &&
              ch_rename_columns(work, err) && ch_add_columns(work, err);
    for (size_t i = 0; ok && i < work->table->column_count; i++)
        ok = widen(work, &work->table->columns[i], err);
    ok = ok && rekey(work, err);
    for (size_t i = work->target->column_count; ok && i--;) /* a drop moves only the later ones */
        ok = release(work, &work->target->columns[i], err);
    return ok;
}

static bool create(struct ch_sink *ch, struct ch_target *target, const struct table *table,
                   struct error *err)
{
    log_info("creating the table %s", target->label);
    struct ch_layout layout = ch_layout_for(ch, table);
    bool ok = ch_layout_create(ch, &layout, target, NULL, err);
    ch_layout_free(&layout);
    return ok;
}

bool ch_align(struct ch_sink *ch, struct ch_target *target, struct ch_note *note,
              const struct table *table, const struct origin *origin, struct error *err)
{
    if (!target->exists)
        return create(ch, target, table, err);
    const struct table *old = origin && origin->old_table->column_count ? origin->old_table : NULL;
    if (!align(&(struct ch_alignment){ch, target, note, table, origin, .old = old}, err))
        return false;
    char *key = ch_altering_key(target);
    if (origin && map_get(&ch->other_notes, key))
        strings_include(&ch->settled_notes, key);
    free(key);
    return true;
}

bool ch_align_is_needed(struct ch_sink *ch, struct ch_target *target, struct ch_note *note,
                        const struct table *table)
{
    struct ch_alignment work = {ch, target, note, table, .is_trial = true};
    if (target->exists)
        align(&work, &(struct error){0});
    return work.has_begun;
}
