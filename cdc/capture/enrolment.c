#include "cdc/capture/enrolment.h"

#include "cdc/capture/parking.h"
#include "cdc/dirty/secrecy.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/records.h"

bool enrolment_restore(struct capture *capture, const struct map *records, struct batch *batch,
                       struct error *err)
{
    struct source *source = &capture->source;
    if (!roster_load(&source->roster, records, err) ||
        !secrecy_open_roster(&capture->job->transforms, &source->roster, err))
        return false;
    parking_restore(capture, records);
    /* Those that came from a table's own record would be lost when that is next saved. */
    MAP_EACH(entry, &source->roster.removed) {
        const struct table *table = entry->value;
        roster_note_removed(&source->roster, table->db, table->name, batch);
    }
    bool scan_was_cut_off = map_get(records, RECORD_SCANNING) != NULL;
    batch_put_record(batch, RECORD_SCANNING, "", NULL);
    MAP_EACH(entry, &source->roster.tables) {
        struct tracked *tracked = entry->value;

        if (scan_was_cut_off && !coverage_is_whole(&tracked->copied)) {
            tracked->copied.unplaced = true;
            tracked_save(tracked, batch);
        }
    }
    return true;
}

bool enrolment_check_pattern(const struct source *source, const char *pattern,
                             const struct map *listing, struct error *err)
{
    MAP_EACH(entry, listing) {
        const struct table *table = ((const struct listed *)entry->value)->table;
        if (pattern_matches(pattern, table->db, table->name, source->selection.fold_case))
            return true;
    }
    return error_set(err, ERROR_SETUP,
                     "the pattern '%s' matches no table%s. Check its spelling and case in "
                     "--tables (source.tables), and that the user can see the tables: "
                     "GRANT SELECT ON db.* TO %s;",
                     pattern, source->selection.exclude.count ? " that is not excluded" : "",
                     source->control->account);
}

/* Only of new patterns: the tables of an old one may well have been dropped. */
static bool check_patterns(const struct source *source, const struct map *listing,
                           const struct selection *earlier, struct error *err)
{
    const struct strings *patterns = &source->selection.include;
    for (size_t i = 0; i < patterns->count; i++) {
        size_t old = 0;
        while (old < earlier->include.count &&
               !text_equal(earlier->include.items[old], patterns->items[i]))
            old++;
        if (old == earlier->include.count &&
            !enrolment_check_pattern(source, patterns->items[i], listing, err))
            return false;
    }
    return true;
}

static bool check_logged(struct source *source, const struct map *listing, struct error *err)
{
    const char *checked = NULL;
    MAP_EACH(entry, listing) {
        const char *db = ((const struct listed *)entry->value)->table->db;
        if (!text_equal(db, checked) &&
            !server_check_logged(&source->server, source->control, db, err))
            return false;
        checked = db;
    }
    return true;
}

static void drop_unselected(struct source *source, struct batch *batch)
{
    const struct map *tables = &source->roster.tables;
    for (size_t i = tables->count; i--;) {
        struct tracked *tracked = tables->entries[i].value;
        if (selection_has(&source->selection, tracked->db, tracked->name))
            continue;
        log_info("%s.%s is no longer captured", tracked->db, tracked->name);
        if (!coverage_is_empty(&tracked->copied))
            roster_note_removed(&source->roster, tracked->db, tracked->name, batch);
        if (tracked->occupant == OCCUPANT_NONE)
            roster_remove(&source->roster, tracked, batch);
        else
            tracked_save(roster_add(&source->roster, tracked->db, tracked->name, false), batch);
    }
}

static bool enrol(struct capture *capture, const struct table *table,
                  const struct selection *earlier, struct batch *batch, struct error *err)
{
    struct source *source = &capture->source;
    bool created_since = false; /* then the tail will meet it, and every row that it ever had */
    if (selection_has(earlier, table->db, table->name) &&
        !history_touched(capture->history, table->db, table->name, &source->bookmark.transaction,
                         &created_since, err))
        return false;
    if (created_since)
        return true;
    struct tracked *tracked = roster_add(&source->roster, table->db, table->name, true);
    if (capture->job->mode == MODE_TAIL)
        coverage_set_whole(&tracked->copied);
    if (source->bookmark.transaction.file[0]) /* or else the first boundary saves it */
        tracked_save(tracked, batch);
    if (earlier->include.count)
        log_info("%s.%s is newly captured", table->db, table->name);
    return true;
}

static bool enrol_all(struct capture *capture, const struct map *listing,
                      const struct selection *earlier, struct batch *batch, struct error *err)
{
    MAP_EACH(entry, listing)
        if (!map_get(&capture->source.roster.tables, entry->key) &&
            !enrol(capture, ((const struct listed *)entry->value)->table, earlier, batch, err))
            return false;
    return true;
}

/* The sink has the rows that a table had when it left the job, and has missed its changes since.
 * A copy replaces those rows. Without one, in mode tail or since the table is gone, it is stale. */
static void take_back(struct source *source, const struct table *table, struct batch *batch)
{
    struct roster *roster = &source->roster;
    struct tracked *tracked = map_get(&roster->tables, table->id);
    if (tracked_is_unfinished(tracked)) {
        struct origin origin = source_emptying(source, EMPTIED_TO_RECOPY);
        tracked_add_truncate(tracked, &origin, batch);
        return;
    }
    if (!tracked) {
        bool exists = map_get(&roster->bystanders, table->id) != NULL;
        tracked = roster_add(roster, table->db, table->name, true);
        tracked->occupant = exists ? tracked->occupant : OCCUPANT_NONE;
        coverage_set_whole(&tracked->copied);
    }
    tracked_mark_stale(tracked, "it was out of the job for a time",
                       "its changes of that time are missing. To copy it, run: tailrace resnapshot",
                       batch);
}

static void take_back_removed(struct source *source, struct batch *batch)
{
    const struct map *removed = &source->roster.removed;
    for (size_t i = removed->count; i--;) {
        const struct table *table = removed->entries[i].value;
        if (!selection_has(&source->selection, table->db, table->name))
            continue;
        take_back(source, table, batch);
        roster_forget_removed(&source->roster, table->id, batch);
    }
}

bool enrolment_update(struct capture *capture, const struct map *listing, const cJSON *earlier,
                      struct batch *batch, struct error *err)
{
    struct source *source = &capture->source;
    const struct position *position = &source->bookmark.transaction;
    struct selection before = {.fold_case = source->selection.fold_case};
    json_get_strings(earlier, "tables", &before.include);
    json_get_strings(earlier, "exclude", &before.exclude);
    drop_unselected(source, batch);
    bool ok = check_patterns(source, listing, &before, err) &&
              (capture->job->mode == MODE_SNAPSHOT || check_logged(source, listing, err)) &&
              enrol_all(capture, listing, &before, batch, err);
    if (ok)
        take_back_removed(source, batch);
    ok = ok && (!position->file[0] || capture_survey(capture, batch, err));
    history_rest(capture->history);
    strings_free(&before.include);
    strings_free(&before.exclude);
    return ok;
}

bool enrolment_names(const struct source *source, const struct strings *patterns,
                     const struct tracked *tracked)
{
    return !patterns ||
           patterns_match(patterns, tracked->db, tracked->name, source->selection.fold_case);
}

/* A copy whose `t` is skipped cannot remove the rows that a stale table, or any table after a gap
 * in the binlog, has lost. */
static bool may_keep_lost_rows(const struct source *source, const struct tracked *tracked,
                               bool has_gap)
{
    return source->skips_truncates_unasked && (tracked->stale || has_gap) &&
           !coverage_is_empty(&tracked->copied);
}

/* Starts a table's copy again, or forgets a table that is gone. */
static void recopy(struct source *source, struct tracked *tracked, bool is_gone, bool has_gap,
                   struct batch *batch)
{
    struct origin origin = source_emptying(source, EMPTIED_TO_RECOPY);
    bool stays_stale = may_keep_lost_rows(source, tracked, has_gap);
    tracked_start_again(tracked, &origin, batch);
    if (is_gone && !stays_stale)
        return roster_remove(&source->roster, tracked, batch);
    if (is_gone) {
        tracked->occupant = tracked_is_table(tracked) ? OCCUPANT_NONE : tracked->occupant;
        tracked_define(tracked, NULL, batch);
        coverage_set_whole(&tracked->copied);
    }
    if (stays_stale)
        tracked_mark_stale(tracked, "the sink may keep rows that the source no longer has",
                           "set sink.onTruncate to emit, or to skip to accept that, and run: "
                           "tailrace resnapshot",
                           batch);
}

void enrolment_recopy(struct capture *capture, const struct strings *patterns,
                      const struct map *listing, struct batch *batch)
{
    struct source *source = &capture->source;
    for (size_t i = source->roster.tables.count; i--;) {
        struct tracked *tracked = source->roster.tables.entries[i].value;
        if (!enrolment_names(source, patterns, tracked))
            continue;
        bool is_gone = !tracked_is_table(tracked) || (!patterns && !map_get(listing, tracked->id));
        if (patterns && !is_gone)
            log_info("copying %s.%s again, as asked", tracked->db, tracked->name);
        recopy(source, tracked, is_gone, !patterns, batch);
    }
    capture->progress.rows = 0;
}
