#include "binlog/rewind_point.h"

#include "common/base/text.h"

struct passed_gtid {
    const struct passed_gtid *earlier;
    const char *text; /* "" for a transaction without one */
};

/* What is needed to rebuild the resume offset, which is itself too large to copy for each event. */
struct rows_rewind_point {
    struct rewind_point rewind_point;
    const char *file;
    const struct passed_gtid *passed;
    uint64_t offset, ordinal, rows_before;
    uint64_t cascaded_before, cascade_digest, store_version;
    uint32_t first_row, file_time_s;
    bool is_cascaded;
};

static void rewind_gtids(struct batch *batch, const struct passed_gtid *passed, const char *open)
{
    struct gtids *gtids = &batch->gtids;
    gtids_copy(gtids, &batch->first_gtids);
    const char **texts = NULL;
    size_t count = 0;
    for (; passed; passed = passed->earlier)
        *APPEND(texts, count) = passed->text;
    while (count--) { /* oldest first, since a MariaDB domain keeps the last GTID added */
        gtids->is_known &= *texts[count] != '\0';
        gtids_add(gtids, texts[count]);
    }
    free(texts);
    gtids->is_known &= open != NULL;
    stpcpy(gtids->open, open ? open : "");
}

static void rewind_to(struct batch *batch, const struct change *next)
{
    const struct rows_rewind_point *at =
        (const struct rows_rewind_point *)next->origin->rewind_point;
    uint32_t done = next->row - at->first_row, rows = at->is_cascaded ? 0 : done;
    batch->resume_offset =
        (struct resume_offset){.events_done = at->ordinal - 1,
                               .file_time_s = at->file_time_s,
                               .event_rows_done = rows,
                               .rows_done = at->rows_before + rows,
                               .cascaded_done = at->cascaded_before + done - rows,
                               .cascade_digest = at->cascade_digest};
    batch->store_versions.of[WRITER_TAIL] = at->store_version;
    position_set(&batch->resume_offset.transaction, at->file, strlen(at->file), at->offset);
    batch->has_resume_offset = true;
    batch->source_time_ms = next->origin->time_ms;
    rewind_gtids(batch, at->passed, next->origin->gtid);
}

void rewind_point_mark(const struct source *source, const struct spooled *rows_event,
                       uint64_t rows_before, struct origin *origin, struct batch *batch)
{
    const struct position *start = &source->resume_offset.transaction;
    if (!batch->count) {
        gtids_copy(&batch->first_gtids, &source->gtids);
        batch->passed_gtids = NULL;
    }
    struct rows_rewind_point *at = arena_alloc(&batch->arena, sizeof *at);
    *at = (struct rows_rewind_point){.rewind_point = {rewind_to, batch->last_record},
                                     .file = text_equal(origin->file, start->file)
                                                 ? origin->file
                                                 : arena_string(&batch->arena, start->file),
                                     .passed = batch->passed_gtids,
                                     .offset = start->offset,
                                     .ordinal = rows_event->ordinal,
                                     .rows_before = rows_before,
                                     .cascaded_before = rows_event->cascaded_before,
                                     .cascade_digest = rows_event->cascade_digest,
                                     .store_version = source->cascades.version,
                                     .is_cascaded = rows_event->cascaded_rows > 0,
                                     .first_row = rewind_point_first_row(rows_event, rows_before),
                                     .file_time_s = source->resume_offset.file_time_s};
    origin->rewind_point = &at->rewind_point;
}

void rewind_point_note_gtid(const struct source *source, struct batch *batch)
{
    const struct gtids *gtids = &source->gtids;
    if (!batch->count || !batch->first_gtids.is_known || (gtids->is_known && !gtids->open[0]))
        return;
    struct passed_gtid passed = {batch->passed_gtids, arena_string(&batch->arena, gtids->open)};
    batch->passed_gtids = arena_copy(&batch->arena, &passed, sizeof passed);
}
