#include "cdc/capture/parking.h"

#include "common/base/log.h"
#include "common/model/records.h"
#include "common/state/lookup.h"
#include "common/state/status.h"

bool parking_is_useful(const struct capture *capture)
{
    const struct roster *roster = &capture->source.roster;
    return !job_has_end(capture->job) && roster_count_unfinished(roster) < roster->tables.count;
}

void parking_add(struct capture *capture, struct tracked *tracked, struct batch *batch)
{
    struct source *source = &capture->source;
    if (!source->parking) {
        source->parking = PARKING_AHEAD;
        capture->parked_at = source->bookmark;
        batch_put_record(batch, RECORD_PARKED, "", bookmark_to_json(&source->bookmark, NULL));
    }
    tracked->is_parked = true;
    tracked_save(tracked, batch);
}

/* A batch has room for one bookmark, so none may span the change from one to the other. */
static void enter(struct source *source, enum parking parking, const struct bookmark *bookmark)
{
    queue_push(source->queue, queue_take(source->queue));
    source->parking = parking;
    source->bookmark = *bookmark;
}

bool parking_catch_up(struct capture *capture, struct error *err)
{
    struct source *source = &capture->source;
    if (!source->parking)
        return true;
    struct bookmark ahead = source->bookmark;
    enter(source, PARKING_CATCHING_UP, &capture->parked_at);
    if (!capture_follow(capture, &(struct tail_limit){.until = &ahead}, err))
        return false;
    enter(source, PARKING_NONE, &ahead);
    struct batch *batch = queue_take(source->queue);
    batch_put_record(batch, RECORD_PARKED, "", NULL);
    MAP_EACH(entry, &source->roster.tables) {
        struct tracked *tracked = entry->value;
        if (tracked->is_parked) {
            tracked->is_parked = false;
            tracked_save(tracked, batch);
        }
    }
    queue_push(source->queue, batch);
    return true;
}

void parking_restore(struct capture *capture, const struct map *records)
{
    capture->parked_at = records_bookmark(records, RECORD_PARKED, NULL);
    capture->source.parking = capture->parked_at.transaction.file[0] ? PARKING_AHEAD : PARKING_NONE;
}

void parking_abandon(struct capture *capture, struct batch *batch)
{
    struct source *source = &capture->source;
    struct origin origin = source_emptying(source, EMPTIED_TO_RESTART);
    MAP_EACH(entry, &source->roster.tables) {
        struct tracked *tracked = entry->value;
        /* Its own boundary, too, is a place in the binlog that is being left. */
        if (tracked->is_parked ||
            position_compare(&tracked->since, &source->bookmark.transaction) > 0) {
            log_warning("the copy of %s.%s cannot go on from here, and starts again", tracked->db,
                        tracked->name);
            tracked_start_again(tracked, &origin, batch);
        } else if (tracked->since.file[0]) {
            tracked->since = (struct position){0};
            tracked_save(tracked, batch);
        }
    }
    batch_put_record(batch, RECORD_PARKED, "", NULL);
    source->parking = PARKING_NONE;
}
