#include "cdc/capture/deferral.h"

#include "common/base/log.h"
#include "common/model/records.h"
#include "common/state/lookup.h"

bool deferral_is_useful(const struct capture *capture)
{
    const struct table_registry *registry = &capture->source.registry;
    return !job_has_end(capture->job) &&
           registry_count_unfinished(registry) < registry->tables.count;
}

void deferral_add(struct capture *capture, struct table_state *table_state, struct batch *batch)
{
    struct source *source = &capture->source;
    if (!source->deferral) {
        source->deferral = DEFERRAL_AHEAD;
        capture->deferred_at = source->resume_offset;
        batch_put_record(batch, RECORD_DEFERRED, "",
                         resume_offset_to_json(&source->resume_offset, NULL));
    }
    table_state->is_deferred = true;
    table_state_save(table_state, batch);
}

/* A batch carries one resume offset, so the open batch is ended before the source switches between
 * the job's offset and that of the deferred tables. */
static void enter(struct source *source, enum deferral deferral,
                  const struct resume_offset *resume_offset)
{
    queue_push(source->queue, queue_take(source->queue));
    source->deferral = deferral;
    source->resume_offset = *resume_offset;
}

bool deferral_catch_up(struct capture *capture, struct error *err)
{
    struct source *source = &capture->source;
    if (!source->deferral)
        return true;
    struct resume_offset ahead = source->resume_offset;
    enter(source, DEFERRAL_CATCHING_UP, &capture->deferred_at);
    if (!capture_follow(capture, &(struct tail_limit){.until = &ahead}, err))
        return false;
    enter(source, DEFERRAL_NONE, &ahead);
    struct batch *batch = queue_take(source->queue);
    batch_put_record(batch, RECORD_DEFERRED, "", NULL);
    MAP_EACH(entry, &source->registry.tables) {
        struct table_state *table_state = entry->value;
        if (table_state->is_deferred) {
            table_state->is_deferred = false;
            table_state_save(table_state, batch);
        }
    }
    queue_push(source->queue, batch);
    return true;
}

void deferral_restore(struct capture *capture, const struct map *records)
{
    capture->deferred_at = records_resume_offset(records, RECORD_DEFERRED, NULL);
    capture->source.deferral =
        capture->deferred_at.transaction.file[0] ? DEFERRAL_AHEAD : DEFERRAL_NONE;
}

void deferral_abandon(struct capture *capture, struct batch *batch)
{
    struct source *source = &capture->source;
    struct origin origin = source_emptying(source, EMPTIED_TO_RESTART);
    MAP_EACH(entry, &source->registry.tables) {
        struct table_state *table_state = entry->value;
        /* A table that was copied under its own lock has a boundary in the old binlog too. */
        if (table_state->is_deferred ||
            position_compare(&table_state->since, &source->resume_offset.transaction) > 0) {
            log_warning("the copy of %s.%s cannot go on from here, and starts again",
                        table_state->db, table_state->name);
            /* A copy that deletes nothing cannot make up for the deletes that it has missed. */
            if (table_state->repair.method == REPAIR_OVERLAY)
                table_state->repair.pending |= STALE_ROWS;
            table_state_start_again(table_state, &origin, batch);
        } else if (table_state->since.file[0]) {
            table_state->since = (struct position){0};
            table_state_save(table_state, batch);
        }
    }
    batch_put_record(batch, RECORD_DEFERRED, "", NULL);
    source->deferral = DEFERRAL_NONE;
}
