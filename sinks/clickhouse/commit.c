/* commit.c: gathers the next commit, and hands it to the sender. */
#include <inttypes.h>

#include "common/base/text.h"
#include "common/model/records.h"
#include "sinks/clickhouse/clickhouse_sink.h"
#include "sinks/clickhouse/insert.h"
#include "sinks/clickhouse/sql.h"

void ch_put_note(struct ch_sink *ch, const char *key, const char *value)
{
    free(value ? map_put(&ch->other_notes, key, string_copy(value))
               : map_remove(&ch->other_notes, key));
    free(map_put(&ch->open.records, key, string_copy(value)));
}

void ch_add_step(struct ch_sink *ch, struct ch_target *target, struct ch_step step)
{
    if (target->exists && !target->awaits_steps && !target->is_expected)
        ch_expect(&ch->open.expectations, target);
    target->is_expected = true;
    ch_steps_add(&ch->open.steps, step);
}

/* The checkpoint has the job's record of each loss that a start has reported. */
static void settle_notes(struct ch_sink *ch)
{
    MAP_EACH(entry, &ch->notes.by_key) {
        struct ch_note *note = entry->value;
        if (!note->is_loss_reported)
            continue;
        note->loss = CH_LOSS_NONE;
        note->is_loss_reported = false;
        note->is_changed = true;
    }
    for (size_t i = 0; i < ch->settled_notes.count; i++)
        ch_put_note(ch, ch->settled_notes.items[i], NULL);
    strings_free(&ch->settled_notes);
    ch->has_unsaved_changes = false;
    ch->restart = ch->restart ? CH_RESTART_DUE : CH_RESTART_NONE;
}

static void note_position(struct ch_sink *ch, const char *position)
{
    const char *applied = ch->open.steps.count ? ch->position : NULL;
    if (applied || map_get(&ch->other_notes, CH_APPLIED_NOTE))
        ch_put_note(ch, CH_APPLIED_NOTE, applied);
    if (position)
        string_replace(&ch->position, position);
}

bool ch_send(struct ch_sink *ch, const struct map *records, struct error *err)
{
    ch_inserts_finish(ch);
    if (records) {
        settle_notes(ch);
        note_position(ch, map_get(records, RECORD_POSITION));
        MAP_EACH(record, records)
            free(map_put(&ch->open.records, record->key, string_copy(record->value)));
    }
    char *version = string_printf("%" PRIu64, ch->version);
    if (!text_equal(version, map_get(&ch->other_notes, CH_VERSION_NOTE)))
        ch_put_note(ch, CH_VERSION_NOTE, version);
    free(version);
    ch_notes_save(&ch->notes, &ch->open.records);
    MAP_EACH(entry, &ch->catalog.targets)
        ((struct ch_target *)entry->value)->is_expected = false;
    ch->commits++;
    return ch_sender_send(&ch->sender, &ch->open, err);
}

static bool await_steps(struct ch_sink *ch, struct error *err)
{
    if (!ch_sender_await(&ch->sender, err))
        return false;
    MAP_EACH(entry, &ch->catalog.targets) {
        struct ch_target *target = entry->value;
        if (!target->awaits_steps)
            continue;
        target->awaits_steps = false;
        ch_catalog_forget(&ch->catalog, target);
    }
    return true;
}

bool ch_commit_now(struct ch_sink *ch, struct error *err)
{
    return ch_send(ch, NULL, err) && await_steps(ch, err);
}

bool ch_describe(struct ch_sink *ch, struct ch_target *target, struct error *err)
{
    if (target->is_described && !target->awaits_steps)
        return true;
    /* Steps are added only for changes that are no rows, and commit before the next rows come. */
    bool ok = ch->open.steps.count ? ch_commit_now(ch, err) : await_steps(ch, err);
    return ok && ch_catalog_describe(&ch->catalog, err);
}

char *ch_temporary_prefix(const struct ch_sink *ch)
{
    uint64_t hash = hash_bytes(HASH_START, ch->store.id, strlen(ch->store.id) + 1);
    return string_printf(OWN_TABLE_PREFIX "copy_%016" PRIx64 "_",
                         hash_bytes(hash, ch->job->name, strlen(ch->job->name)));
}

/* The claim is part of the name, since a statement of an earlier process may still be running. */
char *ch_temporary_name(struct ch_sink *ch)
{
    char *prefix = ch_temporary_prefix(ch),
         *name =
             string_printf("%s%" PRIx64 "_%" PRIx64, prefix, ch->store.claim, ch_next_version(ch));
    free(prefix);
    return name;
}

bool ch_request_repair(struct ch_sink *ch, struct ch_note *note, bool moves_rows, struct error *err)
{
    enum ch_loss loss = moves_rows ? CH_LOSS_ALTERED : CH_LOSS_VALUES;
    bool has_lasting_rows =
        note->copy.version ? note->last_version > note->copy.version : note->has_rows;
    if (!has_lasting_rows || (note->loss && (note->is_loss_reported || note->loss >= loss)))
        return true;
    note->loss = loss;
    note->is_changed = true;
    ch->restart = ch->restart ? ch->restart : CH_RESTART_WANTED;
    return ch_commit_now(ch, err);
}
