/* clickhouse.c: a ReplacingMergeTree for each captured table, exactly once. store.h says how a
 * checkpoint commits without a transaction. */
#include "sinks/clickhouse/clickhouse.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/mysql/source.h"
#include "common/state/lookup.h"
#include "sinks/clickhouse/changes.h"
#include "sinks/clickhouse/insert.h"
#include "sinks/clickhouse/load.h"
#include "sinks/clickhouse/replace.h"
#include "sinks/clickhouse/survey.h"
#include "sinks/clickhouse/validate.h"

#define IDENTITY "ClickHouse"

/* Each insert makes a part, and the server merges about one a second for a table. */
enum { COMMIT_INTERVAL_MS = 1000, LOOK_INTERVAL_MS = 2000, TABLES_IN_A_LOOK = 500 };

/* Moves the sink's own notes out of the records. */
static void take_notes(struct ch_sink *ch, struct map *records)
{
    ch_notes_load(&ch->notes, records);
    map_free(&ch->other_notes, free);
    for (size_t i = records->count; i--;) {
        char *key = string_copy(records->entries[i].key);
        if (text_after(key, CH_TABLE_NOTE))
            free(map_remove(records, key));
        else if (text_after(key, CH_NOTE))
            map_put(&ch->other_notes, key, map_remove(records, key));
        free(key);
    }
    const char *version = map_get(&ch->other_notes, CH_VERSION_NOTE);
    ch->version = version ? strtoull(version, NULL, 10) : 0;
}

static bool ch_recall(struct sink *sink, struct map *records, struct error *err)
{
    struct ch_sink *ch = (struct ch_sink *)sink;
    if (!ch_store_read(&ch->store, &ch->client, ch->ownership, records, err))
        return false;
    take_notes(ch, records);
    return true;
}

static bool ch_claim(struct sink *sink, struct map *records, struct error *err)
{
    struct ch_sink *ch = (struct ch_sink *)sink;
    if (!ch_store_claim(&ch->store, &ch->client, ch->ownership, ch->is_reset, records, err))
        return false;
    take_notes(ch, records);
    string_replace(&ch->position, map_get(records, RECORD_POSITION));
    kept_tables_find(&ch->kept, records);
    uint64_t sequence = records_sequence(records);
    if (sequence && sequence < ch->mirrored)
        log_warning("the target is at checkpoint %" PRIu64 ", but had committed %" PRIu64
                    ". Writing again what it has lost; repeat any command, such as resnapshot, "
                    "that was applied in between",
                    sequence, ch->mirrored);
    return true;
}

static bool check_restart(struct ch_sink *ch, struct error *err)
{
    return ch->restart != CH_RESTART_DUE ||
           (ch_sender_await(&ch->sender, err) &&
            error_set(err, ERROR_TRANSIENT, "a table has to be copied again after its DDL"));
}

static bool ch_commit(struct sink *sink, const struct map *records, struct error *err)
{
    struct ch_sink *ch = (struct ch_sink *)sink;
    MAP_EACH(record, records)
        if (!record->value && text_equal(record->key, RECORD_JOB))
            ch_survey_reset(ch);
    /* A run must not end before a table that has to be copied again is marked as stale. */
    bool is_last = ch->open.is_last;
    return ch_send(ch, records, err) && (!is_last || check_restart(ch, err));
}

static void validate(struct sink *sink, const struct table_plan *table_plan, struct source *source,
                     bool is_thorough, struct findings *findings)
{
    struct ch_sink *ch = (struct ch_sink *)sink;
    ch->folds_source_names = source->server.fold_names;
    ch_validate(ch, table_plan, is_thorough, findings);
}

/* The claim has finished the last commit, and may have come after the tables were described. */
static bool find_lost(struct sink *sink, struct table_plan *table_plan, struct error *err)
{
    struct ch_sink *ch = (struct ch_sink *)sink;
    if (!ch_survey_tables(ch, table_plan, err) ||
        (ch->keeps_state && !ch_survey_rows(ch, table_plan, err)))
        return false;
    if (ch->keeps_state)
        ch_survey_losses(ch, table_plan);
    ch->restart = CH_RESTART_NONE;
    return true;
}

static bool prepare(struct sink *sink, const struct table_plan *table_plan, struct error *err)
{
    struct ch_sink *ch = (struct ch_sink *)sink;
    ch->has_unsaved_changes = false;
    return ch_prepare(ch, table_plan, err);
}

static bool before_write(struct sink *sink, const struct batch *batch, bool would_split,
                         bool *needs_checkpoint, struct error *err)
{
    (void)would_split; /* DDL cannot wait, since the rows that follow need it */
    struct ch_sink *ch = (struct ch_sink *)sink;
    return check_restart(ch, err) && ch_before_write(ch, batch, needs_checkpoint, err);
}

static bool write_batch(struct sink *sink, const struct batch *batch, struct write_result *result,
                        struct error *err)
{
    return ch_write((struct ch_sink *)sink, batch, result, err);
}

static bool flush(struct sink *sink, struct flush *flush, struct error *err)
{
    struct ch_sink *ch = (struct ch_sink *)sink;
    sink_save_identity(flush->checkpoint, IDENTITY);
    ch->open.is_last = json_get_bool(flush->checkpoint, CHECKPOINT_CLOSED);
    ch->looked_ms = clock_steady_ms();
    return check_restart(ch, err) && (ch->keeps_state || ch_send(ch, &(struct map){0}, err));
}

static bool sync_commit(struct sink *sink, struct error *err)
{
    return ch_sender_await(&((struct ch_sink *)sink)->sender, err);
}

/* An idle job notices that it is fenced, or that a table is gone, without a commit. */
static bool idle(struct sink *sink, enum commit_hint *commit_hint, struct error *err)
{
    (void)commit_hint;
    struct ch_sink *ch = (struct ch_sink *)sink;
    const struct map *notes = &ch->notes.by_key;
    if (!check_restart(ch, err))
        return false;
    if (!ch->keeps_state || ch->has_unsaved_changes || ch->open.steps.count ||
        clock_steady_ms() - ch->looked_ms < LOOK_INTERVAL_MS)
        return true;
    ch->looked_ms = clock_steady_ms();
    struct ch_expectations expectations = {0};
    bool ok = ch_sender_await(&ch->sender, err);
    for (size_t i = 0; ok && i < notes->count && i < TABLES_IN_A_LOOK; i++) {
        const struct ch_note *note = notes->entries[ch->next_to_look_at++ % notes->count].value;
        struct ch_target *target = ch_note_destination(note);
        if (note->is_planned && (ok = ch_describe(ch, target, err)) && target->exists)
            ch_expect(&expectations, target);
    }
    ok = ok && ch_store_check(&ch->store, &ch->client, err) &&
         ch_expectations_check(&expectations, &ch->client, err);
    ch_expectations_free(&expectations);
    return ok;
}

static bool end_load(struct sink *sink, struct error *err)
{
    return ch_load_end((struct ch_sink *)sink, err);
}

static bool end_copy(struct sink *sink, const struct table *table, struct error *err)
{
    struct ch_sink *ch = (struct ch_sink *)sink;
    if (!table)
        return ch_load_end_copies(ch, err);
    struct ch_note *note = ch_note_find(&ch->notes, table, table_source_id(table));
    return !note || !note->copy.version ||
           (ch_survey_rivals(ch, err) && ch_copy_end(ch, note, err));
}

static void close_sink(struct sink *sink)
{
    struct ch_sink *ch = (struct ch_sink *)sink;
    ch_sender_free(&ch->sender);
    ch_forget_unaligned(ch);
    ch_inserts_free(ch);
    ch_commit_free(&ch->open);
    ch_notes_free(&ch->notes);
    kept_tables_free(&ch->kept);
    map_free(&ch->other_notes, free);
    map_free(&ch->loaded, NULL);
    map_free(&ch->zones, ch_zone_free);
    strings_free(&ch->settled_notes);
    buffer_free(&ch->scratch);
    free(ch->position);
    ch_catalog_free(&ch->catalog);
    ch_store_free(&ch->store);
    ch_client_free(&ch->client);
    free(ch);
}

struct sink *ch_sink_open(const struct sink_request *request, struct error *err)
{
    static const struct sink_state_store state_store = {ch_recall, ch_claim, ch_commit};
    static const struct sink_ops ops = {.write = write_batch,
                                        .flush = flush,
                                        .close = close_sink,
                                        .state_store = &state_store,
                                        .validate = validate,
                                        .find_lost = find_lost,
                                        .prepare = prepare,
                                        .before_write = before_write,
                                        .idle = idle,
                                        .sync = sync_commit,
                                        .end_load = end_load,
                                        .end_copy = end_copy};
    struct ch_client client = {0};
    if (!sink_check_identity(request, IDENTITY, err) ||
        !ch_client_open(&client, request->job, request->cancel, err)) {
        ch_client_free(&client);
        return NULL;
    }
    bool keeps_state = sink_holds_state(request->job);
    struct ch_sink *ch = memory_zeroed(1, sizeof *ch);
    *ch = (struct ch_sink){.sink = {.ops = &ops,
                                    .has_state_store = keeps_state,
                                    .exactly_once = keeps_state,
                                    .commit_interval_ms = COMMIT_INTERVAL_MS},
                           .job = request->job,
                           .ownership = request->ownership,
                           .keeps_state = keeps_state,
                           .is_reset = request->is_reset,
                           .mirrored = json_get_u64(request->checkpoint, CHECKPOINT_SEQUENCE),
                           .most_rows = setting_given(request->job, "sink.batchSize")
                                            ? (size_t)request->job->sink.batch_rows
                                            : SIZE_MAX,
                           .most_bytes = (size_t)request->job->sink.batch_bytes,
                           .client = client,
                           .catalog.client = &ch->client,
                           .notes.catalog = &ch->catalog};
    ch_store_init(&ch->store, request->job);
    ch_sender_init(&ch->sender, &ch->client, keeps_state ? &ch->store : NULL, request->is_away);
    return &ch->sink;
}
