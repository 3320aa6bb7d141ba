#include "sinks/clickhouse/survey.h"

#include "common/base/long_step.h"
#include "common/base/text.h"
#include "sinks/clickhouse/align.h"
#include "sinks/clickhouse/sql.h"
#include "sinks/tables/added_columns.h"

enum { PROBES_IN_A_QUERY = 50 };

bool ch_survey_tables(struct ch_sink *ch, const struct table_plan *table_plan, struct error *err)
{
    if (!ch_sender_await(&ch->sender, err))
        return false;
    for (size_t i = 0; i < table_plan->count; i++)
        ch_catalog_find(&ch->catalog, table_plan->items[i].table->db,
                        table_plan->items[i].table->name);
    MAP_EACH(entry, &ch->catalog.targets) {
        ((struct ch_target *)entry->value)->awaits_steps = false;
        ch_catalog_forget(&ch->catalog, entry->value);
    }
    return ch_catalog_describe(&ch->catalog, err);
}

/* Only the rows from the last noted version on are read, and an index finds those. */
static void add_probe(struct buffer *sql, const struct ch_note *note, size_t number)
{
    const struct ch_target *target = ch_note_destination(note);
    const char *version = target->version->name;
    struct buffer scope = {0};
    ch_add_scope(&scope, target, ch_note_scope(note));
    ch_add_sql(sql,
               "%sSELECT '%U', toString(max(%N)), toString(max(if(%s, %N, 0))),"
               " toString(countIf(%s AND %N = 0) > 0) FROM %s WHERE %N >= %U",
               sql->length ? " UNION ALL " : "", (uint64_t)number, version, buffer_text(&scope),
               version, buffer_text(&scope), target->deleted->name, target->id, version,
               note->last_version);
    buffer_free(&scope);
}

static bool take_probes(struct ch_sink *ch, struct ch_note *const *notes,
                        const struct strings *values, struct error *err)
{
    for (size_t i = 0; i + 3 < values->count; i += 4) {
        struct ch_note *note = notes[strtoul(values->items[i], NULL, 10)];
        uint64_t highest = strtoull(values->items[i + 1], NULL, 10);
        if (highest > UINT64_MAX - (UINT64_C(1) << 56))
            return error_set(err, ERROR_SETUP,
                             "%s has a row whose version leaves no room for higher ones, so no "
                             "change could replace it. Empty the table",
                             note->target->label);
        ch->version = highest > ch->version ? highest : ch->version;
        note->top_version = strtoull(values->items[i + 2], NULL, 10);
        /* The probe has not read the rows before the last noted version. */
        note->has_rows = note->last_version || text_equal(values->items[i + 3], "1");
    }
    return true;
}

static bool probe(struct ch_sink *ch, struct ch_note *const *notes, size_t count, struct error *err)
{
    bool ok = true;
    struct long_step step = long_step_begin("looking at the target's rows", count);
    for (size_t next = 0; ok && next < count;) {
        struct buffer sql = {0};
        struct strings values = {0};
        for (size_t probes = 0; probes < PROBES_IN_A_QUERY && next < count; next++) {
            long_step_next(&step);
            const struct ch_target *target = ch_note_destination(notes[next]);
            notes[next]->has_rows = false;
            notes[next]->top_version = 0;
            if (!target->is_filled || !target->version)
                continue;
            add_probe(&sql, notes[next], next);
            probes++;
        }
        ok = !sql.length ||
             (ch_fetch(&ch->client, 4, &values, err, "SELECT * FROM (%s)", buffer_text(&sql)) &&
              take_probes(ch, notes, &values, err));
        strings_free(&values);
        buffer_free(&sql);
    }
    return ok || error_wrap(err, "looking at the target's rows");
}

static void meet_other_job(struct ch_sink *ch, const cJSON *theirs)
{
    const char *db = json_get_string(theirs, "db"), *name = json_get_string(theirs, "name");
    if (!db || !name || json_get_bool(theirs, "reset"))
        return;
    char *id = ch_table_id(db, name);
    const struct ch_target *target = map_get(&ch->catalog.targets, id);
    free(id);
    if (!target)
        return;
    CH_EACH_NOTE_OF(note, &ch->notes, target)
    {
        note->has_other_job = true;
        note->has_rival |=
            scopes_overlap(ch_note_scope(note), cJSON_GetArrayItem(json_get(theirs, "scopes"), 0));
    }
}

bool ch_survey_rivals(struct ch_sink *ch, struct error *err)
{
    struct strings values = {0};
    bool ok = ch_store_read_others(&ch->store, &ch->client, CH_TABLE_NOTE, &values, err);
    MAP_EACH(entry, &ch->notes.by_key) {
        struct ch_note *note = entry->value;
        note->has_other_job = note->has_rival = false;
    }
    for (size_t i = 0; ok && i < values.count; i++) {
        cJSON *theirs = cJSON_Parse(values.items[i]);
        meet_other_job(ch, theirs);
        cJSON_Delete(theirs);
    }
    strings_free(&values);
    MAP_EACH(other, &ch->notes.by_key) {
        const struct ch_note *left = other->value;
        if (left->is_planned || left->was_reset)
            continue;
        CH_EACH_NOTE_OF(note, &ch->notes, left->target)
        note->has_rival |= note != left && scopes_overlap(ch_note_scope(note), ch_note_scope(left));
    }
    return ok;
}

bool ch_survey_rows(struct ch_sink *ch, const struct table_plan *table_plan, struct error *err)
{
    MAP_EACH(entry, &ch->notes.by_key)
        ((struct ch_note *)entry->value)->is_planned = false;
    struct ch_note **notes = memory_zeroed(table_plan->count, sizeof(struct ch_note *));
    for (size_t i = 0; i < table_plan->count; i++) {
        const struct planned_table *planned = &table_plan->items[i];
        notes[i] = ch_note_include(&ch->notes, planned->routed, planned->source->id);
        notes[i]->is_planned = true;
    }
    bool ok = ch_catalog_describe(&ch->catalog, err) && probe(ch, notes, table_plan->count, err) &&
              ch_survey_rivals(ch, err);
    free(notes);
    return ok;
}

static bool lacks_column(const struct ch_sink *ch, const struct ch_note *note,
                         const struct planned_table *planned)
{
    if (planned->is_frozen || planned->is_replacing || !note->has_rows ||
        ch->job->sink.on_schema_change == SCHEMA_IGNORE || ch_is_being_altered(ch, note->target))
        return false;
    for (size_t i = 0; table_has_own_columns(planned->routed) && i < planned->routed->column_count;
         i++)
        if (!ch_target_column(note->target, planned->routed->columns[i].name))
            return true;
    return false;
}

/* `committed` is the highest version that the job's state knows of. */
static enum ch_loss find_loss(const struct ch_sink *ch, const struct ch_note *note,
                              const struct planned_table *planned, uint64_t committed)
{
    const struct ch_target *target = note->target, *destination = ch_note_destination(note);
    bool is_behind = note->top_version < note->last_version && !destination->expires_rows;
    if (note->copy.staging)
        return is_behind || !destination->exists ? CH_LOSS_COPY : CH_LOSS_NONE;
    if (!target->exists || note->is_new)
        return !target->exists ? CH_LOSS_TABLE : CH_LOSS_LATEST;
    if (is_behind || (note->uuids.count && !strings_have(&note->uuids, target->uuid)))
        return target->is_filled ? CH_LOSS_LATEST : CH_LOSS_ROWS;
    if (note->top_version > committed && note->is_own && !note->has_rival)
        return CH_LOSS_AHEAD;
    return lacks_column(ch, note, planned) ? CH_LOSS_COLUMN : CH_LOSS_NONE;
}

static void report(struct planned_table *planned, const struct ch_note *note)
{
    static const char *const causes[CH_LOSSES] = {
        [CH_LOSS_TABLE] = "its table is missing from the target",
        [CH_LOSS_ROWS] = "its table has been emptied in the target",
        [CH_LOSS_COLUMN] = "its table in the target lacks a column",
        [CH_LOSS_VALUES] = "the target cannot convert its values as the source's DDL has",
        [CH_LOSS_LATEST] = "its table has been replaced or restored in the target",
        [CH_LOSS_AHEAD] = "its table has rows that the job's state does not know of",
        [CH_LOSS_COPY] = "the target has lost its staging table's rows",
        [CH_LOSS_ALTERED] = "the target cannot convert its rows as the source's DDL has",
        [CH_LOSS_SHARED] = "another job has begun to write its table during its copy"};
    enum ch_loss loss = note->loss;
    planned->loss = causes[loss];
    /* A copy under way has lost its rows along with the table's. */
    planned->has_lost_copy = loss && planned->is_replacing;
    planned->has_lost_column = loss == CH_LOSS_COLUMN || loss == CH_LOSS_VALUES;
    planned->has_other_rows = loss > CH_LOSS_VALUES;
}

void ch_survey_losses(struct ch_sink *ch, struct table_plan *table_plan)
{
    const char *text = map_get(&ch->other_notes, CH_VERSION_NOTE);
    uint64_t committed = text ? strtoull(text, NULL, 10) : 0;
    for (size_t i = 0; i < table_plan->count; i++) {
        struct planned_table *planned = &table_plan->items[i];
        struct ch_note *note = ch_note_find(&ch->notes, planned->routed, planned->source->id);
        enum ch_loss found =
            planned->is_delivered && !planned->has_moved && !table_plan->begins_load
                ? find_loss(ch, note, planned, committed)
                : CH_LOSS_NONE;
        note->loss = found ? found : note->loss;
        note->is_loss_reported = note->loss != CH_LOSS_NONE;
        report(planned, note);
        /* Another program may have written those rows. */
        note->is_own &= found != CH_LOSS_AHEAD;
        if (note->top_version < note->last_version || found) {
            note->last_version = note->top_version;
            note->is_changed = !note->is_new;
        }
    }
}

static bool has_own_sibling(const struct ch_sink *ch, const struct ch_note *note)
{
    CH_EACH_NOTE_OF(other, &ch->notes, note->target)
    if (other->is_own && cJSON_Compare(ch_note_scope(other), ch_note_scope(note), true))
        return true;
    return false;
}

/* `source` is NULL for a table that has appeared since the start. */
static void settle_owner(struct ch_sink *ch, struct ch_note *note, const struct table *source)
{
    const struct endpoint *endpoint = &ch->job->source.endpoint;
    char *server = string_printf("%s:%u", endpoint->host, endpoint->port);
    bool was_own = note->is_own;
    if (note->is_new) {
        note->first_version = ch_next_version(ch);
        note->is_own = !note->has_rows || has_own_sibling(ch, note);
    }
    /* Another server may be the same source after a failover, or a second one with the same tables.
     */
    if (note->was_reset && note->is_own &&
        (!text_equal(server, note->server) ||
         (source && earlier_rows_are_guarded(ch->job, source, ch->folds_source_names)))) {
        note->is_own = false;
        note->is_disputed = true;
    }
    if (!note->target->is_filled && !note->copy.staging) {
        note->is_own = true;
        note->is_disputed = false;
    }
    note->is_own &= !note->has_rival;
    note->is_changed |= note->is_new || note->was_reset || note->is_own != was_own ||
                        !text_equal(server, note->server);
    note->is_new = note->was_reset = false;
    free(note->server);
    note->server = server;
    ch_note_take_uuid(note);
}

void ch_survey_owners(struct ch_sink *ch, const struct table_plan *table_plan)
{
    for (size_t i = 0; i < table_plan->count; i++) {
        struct planned_table *planned = &table_plan->items[i];
        struct ch_note *note = ch_note_find(&ch->notes, planned->routed, planned->source->id);
        settle_owner(ch, note, planned->source);
        note->is_frozen = planned->is_frozen;
        planned->has_foreign_rows |= !note->is_own;
        planned->has_disputed_rows = note->is_disputed;
    }
}

struct ch_note *ch_survey_adopt(struct ch_sink *ch, const struct table *table, struct error *err)
{
    struct ch_note *note = ch_note_include(&ch->notes, table, table_source_id(table));
    if (!ch_describe(ch, note->target, err) || !ch_describe(ch, ch_note_destination(note), err))
        return NULL;
    if (note->is_planned)
        return note;
    note->is_planned = true;
    if (!ch_sender_await(&ch->sender, err) || !probe(ch, &note, 1, err) ||
        (note->target->exists && !ch_survey_rivals(ch, err)))
        return NULL;
    settle_owner(ch, note, NULL);
    return note;
}

void ch_survey_reset(struct ch_sink *ch)
{
    for (size_t i = ch->notes.by_key.count; i--;) {
        struct ch_note *note = ch->notes.by_key.entries[i].value;
        if (!(note->is_own || note->is_disputed) || map_get(&ch->kept.histories, note->source)) {
            ch_note_remove(&ch->notes, note);
            continue;
        }
        note->is_disputed |= map_get(&ch->kept.undecided, note->source) != NULL;
        note->is_own &= !note->is_disputed;
        note->was_reset = note->is_changed = true;
        note->last_version = 0;
        note->loss = CH_LOSS_NONE;
        memset(&note->copy, 0, sizeof note->copy);
    }
    for (size_t i = ch->other_notes.count; i--;) {
        char *key = string_copy(ch->other_notes.entries[i].key);
        if (!text_equal(key, CH_VERSION_NOTE))
            ch_put_note(ch, key, NULL);
        free(key);
    }
}
