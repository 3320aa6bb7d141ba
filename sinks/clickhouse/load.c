#include "sinks/clickhouse/load.h"

#include "common/base/log.h"
#include "common/base/long_step.h"
#include "common/base/text.h"
#include "sinks/clickhouse/align.h"
#include "sinks/clickhouse/replace.h"
#include "sinks/clickhouse/sql.h"
#include "sinks/clickhouse/survey.h"
#include "sinks/tables/added_columns.h"
#include "sinks/tables/user_sql.h"

char *ch_fill_statement(const char *statement, const struct ch_target *target)
{
    return user_sql_fill(statement,
                         !target ? NULL
                                 : &(struct user_sql_table){target->db, target->name, target->id,
                                                            target->name, ch_add_name, true});
}

static void note_load(struct ch_sink *ch, uint64_t statements_done)
{
    cJSON *note = cJSON_CreateObject();
    json_put_u64(note, "statements", statements_done);
    char *text = json_finish(note);
    ch_put_note(ch, CH_LOAD_NOTE, text);
    free(text);
}

static bool run_statement(struct ch_sink *ch, const char *statement, const struct ch_target *target,
                          struct error *err)
{
    char *sql = ch_fill_statement(statement, target);
    bool ok = ch_run_long(&ch->client, err, "%s", sql);
    free(sql);
    return ok || (target && error_wrap(err, "for %s", target->label));
}

static bool run_for_each(struct ch_sink *ch, const char *statement, struct error *err)
{
    if (!user_sql_is_for_each(statement))
        return run_statement(ch, statement, NULL, err);
    MAP_EACH(entry, &ch->loaded)
        if (!run_statement(ch, statement, entry->value, err))
            return false;
    return true;
}

static struct ch_note *note_of(const struct ch_sink *ch, const struct planned_table *planned)
{
    return ch_note_find(&ch->notes, planned->routed, planned->source->id);
}

/* A table that has been dropped from the target comes back even if no row is to come for it. */
static bool create_missing(struct ch_sink *ch, const struct table_plan *table_plan,
                           struct error *err)
{
    struct long_step step =
        long_step_begin("creating the target's missing tables", table_plan->count);
    for (size_t i = 0; i < table_plan->count; i++) {
        long_step_next(&step);
        const struct planned_table *planned = &table_plan->items[i];
        struct ch_note *note = note_of(ch, planned);
        if (note->target->is_described && !note->target->exists && !note->copy.staging &&
            table_has_own_columns(planned->routed) &&
            !ch_align(ch, note->target, note, planned->routed, NULL, err))
            return false;
    }
    return ch_catalog_describe(&ch->catalog, err);
}

static bool run_pre_sql(struct ch_sink *ch, const struct table_plan *table_plan, struct error *err)
{
    const struct strings *statements = &ch->job->sink.pre_sql;
    if (!table_plan->begins_load || !statements->count)
        return true;
    if (ch->keeps_state && !ch_commit_now(ch, err))
        return false;
    for (size_t i = 0; i < statements->count; i++)
        if (!run_for_each(ch, statements->items[i], err))
            return error_wrap(err, "sink.preSql[%zu]", i);
    MAP_EACH(entry, &ch->notes.by_key)
        ((struct ch_note *)entry->value)->last_version = 0;
    return ch_survey_tables(ch, table_plan, err) &&
           (!ch->keeps_state ||
            (create_missing(ch, table_plan, err) && ch_survey_rows(ch, table_plan, err)));
}

static void abandon_ended_copies(struct ch_sink *ch, const struct table_plan *table_plan)
{
    struct map lasting = {0};
    for (size_t i = 0; i < table_plan->count; i++)
        if (table_plan->items[i].is_replacing)
            map_put(&lasting, note_of(ch, &table_plan->items[i])->key, ch);
    MAP_EACH(entry, &ch->notes.by_key) {
        struct ch_note *note = entry->value;
        bool lasts = note->copy.reason == CH_COPY_LOAD
                         ? note->is_planned
                         : map_get(&lasting, note->key) ||
                               (!note->is_planned && table_plan->omits_replacement);
        if (table_plan->begins_load || !lasts || note->loss == CH_LOSS_COPY)
            ch_copy_abandon(ch, note);
    }
    map_free(&lasting, NULL);
}

static bool has_frozen_sibling(const struct table_plan *table_plan,
                               const struct planned_table *planned)
{
    for (size_t i = 0; planned->is_merged && i < table_plan->count; i++)
        if (table_plan->items[i].is_frozen &&
            text_equal(table_plan->items[i].table->id, planned->table->id))
            return true;
    return false;
}

static void remove_gone(struct ch_sink *ch, const struct table_plan *table_plan,
                        struct planned_table *planned, struct ch_note *note)
{
    if (ch->job->sink.on_truncate == TRUNCATE_SKIP || planned->keeps_history)
        return;
    if (earlier_rows_have_heir(table_plan, planned))
        return ch_note_remove(&ch->notes, note);
    const char *protection =
        earlier_rows_protection_if_gone(ch->job, planned, ch->folds_source_names);
    planned->keeps_earlier_load = protection != NULL;
    if (protection)
        return log_warning("%s keeps the rows of %s.%s, which is gone, since %s",
                           note->target->label, planned->source->db, planned->source->name,
                           protection);
    log_info("%s: deleting the rows of %s.%s, which is gone", note->target->label,
             planned->source->db, planned->source->name);
    ch_empty(ch, note);
}

/* Decides what becomes of the rows that a table has before its load. */
static bool meet_rows(struct ch_sink *ch, const struct table_plan *table_plan,
                      struct planned_table *planned, struct error *err)
{
    struct ch_note *note = note_of(ch, planned);
    if (!note || !note->has_rows)
        return true;
    if (!ch_describe(ch, note->target, err))
        return false;
    if (planned->is_gone) {
        remove_gone(ch, table_plan, planned, note);
        return true;
    }
    const char *protection =
        has_frozen_sibling(table_plan, planned)
            ? "a table that is merged there is frozen"
            : earlier_rows_protection(ch->job, planned, ch->folds_source_names);
    bool has_key = planned->table->key_count;
    if (!has_key && planned->has_foreign_rows)
        return error_set(
            err, ERROR_SETUP,
            "%s has rows, and without a key nothing tells which of them the copy would "
            "repeat. Empty it, as with TRUNCATE TABLE @table in sink.preSql",
            note->target->label);
    if (has_key && ((planned->is_new && planned->has_foreign_rows && !planned->has_disputed_rows) ||
                    ch->job->sink.on_truncate == TRUNCATE_SKIP || planned->keeps_history))
        return true;
    if (!has_key || !protection) {
        ch_copy_begin(ch, note, CH_COPY_LOAD);
        return true;
    }
    log_warning("%s keeps any rows that its source no longer has, since %s", note->target->label,
                protection);
    planned->keeps_earlier_load = !planned->is_frozen;
    return true;
}

/* A table that is added to a job is copied as in a load, and so must not repeat rows either. */
static bool is_loaded(const struct ch_sink *ch, const struct table_plan *table_plan,
                      const struct planned_table *planned)
{
    if (table_plan->begins_load)
        return planned->is_gone || planned->table->column_count;
    return planned->is_new && planned->table->column_count && !planned->table->key_count &&
           planned->has_foreign_rows && !planned->is_replacing && ch->job->mode != MODE_TAIL;
}

static bool prepare_tables(struct ch_sink *ch, const struct table_plan *table_plan,
                           struct error *err)
{
    ch_survey_owners(ch, table_plan);
    abandon_ended_copies(ch, table_plan);
    struct long_step step = long_step_begin("looking for rows of earlier loads", table_plan->count);
    for (size_t i = 0; i < table_plan->count; i++) {
        long_step_next(&step);
        if (is_loaded(ch, table_plan, &table_plan->items[i]) &&
            !meet_rows(ch, table_plan, &table_plan->items[i], err))
            return false;
    }
    step = long_step_begin("preparing the target", table_plan->count);
    for (size_t i = 0; i < table_plan->count; i++) {
        long_step_next(&step);
        const struct planned_table *planned = &table_plan->items[i];
        struct ch_note *note = note_of(ch, planned);
        /* A copy that is to replace the rows may get a table of its own. */
        if (note && (planned->table->column_count || planned->has_lost_column) &&
            !note->copy.version && !planned->is_replacing &&
            !(ch_describe(ch, note->target, err) &&
              ch_align(ch, note->target, note, planned->routed, NULL, err)))
            return false;
    }
    return ch_drop_leftovers(ch, err);
}

bool ch_prepare(struct ch_sink *ch, const struct table_plan *table_plan, struct error *err)
{
    map_free(&ch->loaded, NULL);
    for (size_t i = 0; i < table_plan->count; i++) {
        const struct table *table = table_plan->items[i].table;
        struct ch_target *target = ch_catalog_find(&ch->catalog, table->db, table->name);
        if (!table_plan->items[i].is_gone)
            map_put(&ch->loaded, target->id, target);
    }
    if ((ch->keeps_state && !create_missing(ch, table_plan, err)) ||
        !run_pre_sql(ch, table_plan, err) ||
        (ch->keeps_state && !prepare_tables(ch, table_plan, err)))
        return false;
    if (table_plan->begins_load)
        note_load(ch, 0);
    ch->sink.is_loading = map_get(&ch->other_notes, CH_LOAD_NOTE) != NULL;
    return true;
}

static bool end_copies(struct ch_sink *ch, bool spares_frozen, struct error *err)
{
    struct strings keys = {0}; /* ending a copy can remove other notes */
    MAP_EACH(entry, &ch->notes.by_key) {
        const struct ch_note *note = entry->value;
        if (note->copy.version && note->copy.reason == CH_COPY_LOAD &&
            !(spares_frozen && note->is_frozen))
            strings_printf(&keys, "%s", note->key);
    }
    bool ok = !keys.count || ch_survey_rivals(ch, err);
    for (size_t i = 0; ok && i < keys.count; i++)
        ok = ch_copy_end(ch, map_get(&ch->notes.by_key, keys.items[i]), err);
    ok = ok && (!keys.count || ch_commit_now(ch, err));
    strings_free(&keys);
    return ok;
}

bool ch_load_end_copies(struct ch_sink *ch, struct error *err)
{
    return end_copies(ch, true, err);
}

/* The user's statements can do anything to a table, so the notes take it as they have left it. */
static bool follow_statement(struct ch_sink *ch, uint64_t statements_done, struct error *err)
{
    if (!ch->keeps_state)
        return true;
    if (!ch_survey_tables(ch, &(struct table_plan){0}, err))
        return false;
    MAP_EACH(entry, &ch->notes.by_key)
        if (((struct ch_note *)entry->value)->is_planned)
            ch_note_take_uuid(entry->value);
    note_load(ch, statements_done);
    return ch_commit_now(ch, err);
}

bool ch_load_end(struct ch_sink *ch, struct error *err)
{
    const struct strings *statements = &ch->job->sink.post_sql;
    cJSON *note = cJSON_Parse(map_get(&ch->other_notes, CH_LOAD_NOTE));
    uint64_t done = json_get_u64(note, "statements");
    cJSON_Delete(note);
    if (!end_copies(ch, false, err) || (done < statements->count && !ch_commit_now(ch, err)))
        return false;
    for (; done < statements->count; done++) {
        if (!run_for_each(ch, statements->items[done], err))
            return error_wrap(err, "sink.postSql[%zu]", (size_t)done);
        if (!follow_statement(ch, done + 1, err))
            return false;
    }
    ch_put_note(ch, CH_LOAD_NOTE, NULL);
    ch->sink.is_loading = false;
    return true;
}
