#include "binlog/locate.h"

#include "binlog/decode/control.h"
#include "binlog/stream.h"
#include "common/base/clock.h"

#include <stdlib.h>

/* An iterator over the binlog's transactions, from the start of a file. */
struct walk {
    struct source *source;
    struct stream stream;
    struct position end;
    struct gtids before; /* the GTIDs in earlier files */

    /* The current transaction. At the end of the walk, only `place` is set. */
    bool is_at_end;
    struct position place;
    struct gtid_event gtid_event;
    int64_t time_ms;
};

static void walk_close(struct walk *walk)
{
    stream_close(&walk->stream);
    gtids_free(&walk->before);
}

/* Every file begins by listing the GTIDs before it. */
static bool walk_open(struct walk *walk, const struct position *in_file, struct error *err)
{
    struct position start = *in_file;
    start.offset = FIRST_EVENT_OFFSET;
    walk_close(walk);
    if (!stream_open(&walk->stream, walk->source, &start, 0, err))
        return false;
    struct event event;
    do {
        if (!stream_next(&walk->stream, &event, err))
            return false;
    } while (!event_lists_gtids(&event) && !event_is_gtid(&event));
    if (!gtid_list_read(&walk->before, &event, err))
        return stream_blame(&walk->stream, event.offset, err);
    const struct source *source = walk->source;
    return server_add_unlogged_gtids(&source->server, source->control, &walk->before, err);
}

static bool walk_next(struct walk *walk, struct error *err)
{
    struct stream *stream = &walk->stream;
    for (struct event event; !stream_has_reached(stream, &walk->end);) {
        if (!stream_next(stream, &event, err))
            return false;
        if (!event_is_gtid(&event))
            continue;
        walk->place = stream_place(stream, &event);
        if (!gtid_event_read(&walk->gtid_event, &event, err))
            return stream_blame(stream, event.offset, err);
        /* A time in whole seconds counts as the last instant that it could be. */
        walk->time_ms = walk->gtid_event.commit_us ? walk->gtid_event.commit_us / 1000
                                                   : event.time_s * INT64_C(1000) + 999;
        return true;
    }
    walk->is_at_end = true;
    walk->place = walk->end;
    return true;
}

bool locate_gtids_before(struct source *source, const struct position *position, struct gtids *set,
                         struct error *err)
{
    gtids_free(set);
    if (!source->server.has_gtids)
        return true;
    struct walk walk = {.source = source, .end = *position};
    bool ok = walk_open(&walk, position, err);
    gtids_copy(set, &walk.before);
    while (ok && (ok = walk_next(&walk, err)) && !walk.is_at_end) {
        set->is_known &= walk.gtid_event.gtid[0] != '\0';
        gtids_add(set, walk.gtid_event.gtid);
    }
    walk_close(&walk);
    return ok;
}

typedef bool file_test(const struct walk *walk, const void *wanted);

/* Opens the newest file that passes the test, or else the oldest. */
static bool walk_open_newest(struct walk *walk, file_test *test, const void *wanted,
                             struct error *err)
{
    struct source *source = walk->source;
    struct position *ends = NULL;
    size_t count = 0;
    bool ok = server_binlog_end(&source->server, source->control, &walk->end, err) &&
              server_binlog_files(source->control, &ends, &count, err);
    while (ok && count--) {
        struct position start = ends[count];
        start.offset = FIRST_EVENT_OFFSET;
        if (position_compare(&start, &walk->end) < 0 && (ok = walk_open(walk, &start, err)) &&
            test(walk, wanted))
            break;
    }
    free(ends);
    return ok;
}

static bool follows_only_known(const struct walk *walk, const void *known)
{
    return gtids_contain(known, &walk->before);
}

static bool report_purged(const struct walk *walk, struct location *found, struct error *err)
{
    char *ours = gtids_text(&found->gtids), *gone = gtids_text(&walk->before);
    found->is_purged = true;
    error_set(err, ERROR_FATAL,
              "the server's binlog begins with %s, after the GTIDs %.300s, and the position is "
              "after only %.300s",
              walk->stream.framing.next.file, gone, ours);
    free(ours);
    free(gone);
    return false;
}

static bool report_missing(const struct gtids *wanted, const struct gtids *held, struct error *err)
{
    char *ours = gtids_text(wanted), *theirs = gtids_text(held);
    error_set(err, ERROR_TRANSIENT,
              "the server lacks transactions: the position is after the GTIDs %.300s, of which it "
              "has %.300s. "
              "Let it catch up. If they are lost, move the job with 'tailrace position --to now', "
              "and copy its tables again with 'tailrace resnapshot'",
              ours, theirs);
    free(ours);
    free(theirs);
    return false;
}

/* Walks until every wanted GTID has been passed. The job resumes at the first transaction that it
 * has not delivered. Servers can log the same transactions in different orders, so delivered ones
 * may follow that; the stretch that holds them is the failover overlap. */
static bool walk_past_known(struct walk *walk, const struct gtids *wanted, struct location *found,
                            struct error *err)
{
    struct position *start = &found->resume_offset.transaction;
    while (walk_next(walk, err)) {
        const char *gtid = walk->gtid_event.gtid;
        bool has_all = gtids_contain(&walk->before, wanted);
        if (!start->file[0] && (has_all || !gtids_has(&found->gtids, gtid)))
            *start = walk->place;
        if (has_all) {
            found->overlap.settled = walk->place;
            return true;
        }
        if ((found->is_unmet = walk->is_at_end))
            return report_missing(wanted, &walk->before, err);
        if (gtids_has(wanted, gtid))
            gtids_add(&walk->before, gtid);
    }
    return false;
}

bool locate_gtids(struct source *source, struct location *found, struct error *err)
{
    struct walk walk = {.source = source};
    struct gtids wanted = {0};
    gtids_copy(&wanted, &found->gtids);
    gtids_add(&wanted, found->overlap.gtid);
    found->resume_offset = (struct resume_offset){0};
    bool ok = walk_open_newest(&walk, follows_only_known, &found->gtids, err) &&
              (follows_only_known(&walk, &found->gtids) || report_purged(&walk, found, err)) &&
              walk_past_known(&walk, &wanted, found, err);
    walk_close(&walk);
    gtids_free(&wanted);
    return ok && stream_probe(source, &found->resume_offset, err);
}

static bool was_begun_before(const struct walk *walk, const void *time_ms)
{
    return (walk->stream.framing.file_time_s + INT64_C(1)) * 1000 <= *(const int64_t *)time_ms;
}

static bool locate_time(struct source *source, int64_t time_ms, struct position *position,
                        struct error *err)
{
    enum { CLOCK_SKEW_MS = 60000 };
    if (time_ms > clock_wall_ms() + CLOCK_SKEW_MS)
        return error_set(err, ERROR_FATAL, "that time is still to come; without a zone it is UTC");
    struct walk walk = {.source = source};
    bool ok = walk_open_newest(&walk, was_begun_before, &time_ms, err);
    const struct framing *framing = &walk.stream.framing;
    if (ok && framing->file_time_s * INT64_C(1000) > time_ms && framing->next.file_number > 1)
        ok = error_set(err, ERROR_FATAL, "the server's binlog begins later than that, with %s",
                       framing->next.file);
    while (ok && (ok = walk_next(&walk, err)) && !walk.is_at_end && walk.time_ms < time_ms)
        continue;
    *position = walk.place;
    walk_close(&walk);
    return ok;
}

/* Moves the position back to the start of its transaction. Within a transaction, Debezium's offset
 * names the event after the GTID event. */
static bool locate_start(struct source *source, struct position *position, struct error *err)
{
    struct walk walk = {.source = source, .end = *position};
    bool ok =
        server_check_position(source->control, position, err) && walk_open(&walk, position, err);
    while (ok && (ok = walk_next(&walk, err)) && !walk.is_at_end)
        if (!position_compare(&walk.stream.framing.next, &walk.end))
            *position = walk.place;
    walk_close(&walk);
    return ok;
}

static bool locate_position(struct source *source, const struct start_spec *spec,
                            struct position *position, struct error *err)
{
    switch (spec->kind) {
    case START_SPEC_EARLIEST:
        return server_binlog_start(source->control, position, err);
    case START_SPEC_POSITION:
        *position = spec->position;
        return server_check_position(source->control, position, err);
    case START_SPEC_OFFSET:
        *position = spec->position;
        return locate_start(source, position, err);
    case START_SPEC_TIME:
        return locate_time(source, spec->time_ms, position, err);
    default:
        return server_binlog_end(&source->server, source->control, position, err);
    }
}

bool locate_start_spec(struct source *source, const struct start_spec *spec, struct location *found,
                       struct error *err)
{
    struct position *position = &found->resume_offset.transaction;
    bool is_offset = spec->kind == START_SPEC_OFFSET;
    if (spec->kind == START_SPEC_GTIDS && !source->server.has_gtids)
        return error_set(err, ERROR_FATAL, "the server's gtid_mode is not ON");
    found->gtids.is_known =
        (spec->kind == START_SPEC_GTIDS || (is_offset && source->server.has_gtids)) &&
        start_spec_add_gtids(spec, &found->gtids);
    bool ok = found->gtids.is_known ? locate_gtids(source, found, err)
                                    : locate_position(source, spec, position, err) &&
                                          stream_probe(source, &found->resume_offset, err) &&
                                          locate_gtids_before(source, position, &found->gtids, err);
    return ok && (!is_offset || locate_within(source, spec, &found->resume_offset, err));
}
