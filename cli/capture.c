#include "cli/capture.h"

#include "binlog/survey.h"
#include "binlog/tail.h"
#include "cdc/base/log.h"
#include "cli/rounds.h"

void capture_init(struct capture *capture, const struct job *job, struct queue *queue,
                  struct cancel *cancel)
{
    *capture = (struct capture){
        .job = job,
        .source = {.endpoint = &job->source.endpoint,
                   .cancel = cancel,
                   .queue = queue,
                   .selection = {.include = job->source.tables, .exclude = job->source.exclude},
                   .go_past = job->source.go_past,
                   .reports_schema_changes = job->sink.schema_changes,
                   .only_follows = job->mode == MODE_TAIL},
    };
    capture->history = history_new(&capture->source);
}

void capture_free(struct capture *capture)
{
    history_free(capture->history);
    source_close(&capture->source);
}

bool capture_has_copying(const struct capture *capture)
{
    return roster_count_unfinished(&capture->source.roster) > 0;
}

bool capture_survey(struct capture *capture, struct batch *batch, struct error *err)
{
    struct source *source = &capture->source;
    struct survey survey = {source, capture->history, &source->bookmark.transaction, batch};
    return survey_captured(&survey, err) &&
           (capture->job->mode == MODE_SNAPSHOT || survey_surroundings(&survey, err));
}

bool capture_follow(struct capture *capture, const struct position *until, struct error *err)
{
    struct tail_settings settings = {.reader_id = (uint32_t)capture->job->source.server_id,
                                     .spool_directory = capture->job->state};
    return tail_run(&capture->source, capture->history, &settings, until, err);
}

bool capture_follow_to_now(struct capture *capture, struct error *err)
{
    struct source *source = &capture->source;
    struct position now;
    return source_revive(source, err) &&
           server_binlog_end(&source->server, source->control, &now, err) &&
           capture_follow(capture, &now, err);
}

bool capture_run(struct capture *capture, struct error *err)
{
    struct source *source = &capture->source;
    source->is_copying = true;
    if (!rounds_run(capture, err))
        return false;
    source->is_copying = false;
    if (capture->job->mode == MODE_SNAPSHOT)
        return true;
    struct batch *batch = queue_take(source->queue);
    batch->activity = ACTIVITY_STREAMING;
    batch->commit_at_once = true;
    queue_push(source->queue, batch);
    size_t count = source->roster.tables.count;
    log_info("following %zu table%s in the binlog of %s from %s", count, count == 1 ? "" : "s",
             source->server.version_text, position_text(&source->bookmark.transaction).text);
    return capture->job->until_caught_up ? capture_follow_to_now(capture, err)
                                         : capture_follow(capture, NULL, err);
}
