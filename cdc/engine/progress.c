#include "cdc/engine/progress.h"

#include <inttypes.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/number.h"
#include "common/base/terminal.h"

enum { DRAW_INTERVAL_MS = 100, SNAPSHOT_LINE_MS = 5000, STREAMING_LINE_MS = 60000, BAR_CELLS = 16 };

void progress_start(struct progress *progress, const struct status *status, bool events_to_stdout)
{
    *progress = (struct progress){
        .draws_bar = log_has_status_line() && !(events_to_stdout && isatty(STDOUT_FILENO)),
        .at_start = status->counts,
        .start_ms = clock_steady_ms(),
        .next_line_ms = clock_steady_ms() + SNAPSHOT_LINE_MS,
        .written_at_last_line = counts_written(&status->counts),
    };
}

/* Returns -1 if the server's estimate of the rows is missing, or has been overtaken. */
static int percent_of(const struct scan_progress *scan)
{
    return scan->tables >= scan->tables_expected ? 100
           : scan->rows < scan->rows_expected    ? (int)(scan->rows * 100 / scan->rows_expected)
                                                 : -1;
}

static void describe_scan(const struct progress *progress, const struct status *status,
                          struct buffer *out)
{
    const struct scan_progress *scan = &status->scan;
    uint64_t elapsed_ms = (uint64_t)(clock_steady_ms() - progress->scan_start_ms) + 1;
    uint64_t rate = (status->counts.snapshot - progress->at_start.snapshot) * 1000 / elapsed_ms;
    if (percent_of(scan) >= 0)
        buffer_printf(out, "%d%%, ", percent_of(scan));
    buffer_printf(out, "%s rows, %s rows/s", group_digits(scan->rows).text,
                  group_digits(rate).text);
    if (rate && scan->rows < scan->rows_expected) {
        buffer_add_text(out, ", ");
        add_duration(out, (int64_t)((scan->rows_expected - scan->rows) / rate + 1) * 1000);
        buffer_add_text(out, " left");
    }
    buffer_printf(out, ", %" PRIu64 "/%" PRIu64 " tables", scan->tables, scan->tables_expected);
}

static void draw_bar(const struct progress *progress, const struct status *status)
{
    struct buffer line = {0};
    int done = percent_of(&status->scan) * BAR_CELLS / 100;
    if (percent_of(&status->scan) >= 0)
        buffer_printf(&line, "[%.*s%.*s] ", done, "################", BAR_CELLS - done,
                      "................");
    describe_scan(progress, status, &line);
    unsigned columns = terminal_size(STDERR_FILENO).columns;
    if (columns && line.length >= columns) /* a line that wraps cannot be redrawn */
        line.length = columns - 1;
    log_status_line(buffer_text(&line));
    buffer_free(&line);
}

static void log_progress(struct progress *progress, const struct status *status,
                         const struct resume_offset *resume_offset, bool scanning)
{
    uint64_t written = counts_written(&status->counts);
    if (scanning && !progress->draws_bar) {
        struct buffer line = {0};
        describe_scan(progress, status, &line);
        log_info("copying: %s", buffer_text(&line));
        buffer_free(&line);
    } else if (!scanning && written != progress->written_at_last_line) {
        uint64_t dirty = counts_dirty(&status->counts);
        log_info("at %s, %s event%s in all, %s%s%" PRId64 " ms behind",
                 position_text(&resume_offset->transaction).text, group_digits(written).text,
                 written == 1 ? "" : "s", dirty ? group_digits(dirty).text : "",
                 dirty ? " dirty, " : "", status->lag_ms);
    }
    progress->written_at_last_line = written;
}

void progress_observe(void *observer, const struct status *status,
                      const struct resume_offset *resume_offset)
{
    struct progress *progress = observer;
    int64_t now_ms = clock_steady_ms();
    bool scanning = status->phase == PHASE_SNAPSHOT && status->scan.tables_expected;
    if (scanning && !progress->scan_start_ms)
        progress->scan_start_ms = now_ms;
    if (progress->draws_bar && now_ms >= progress->next_draw_ms &&
        (!scanning || status->counts.snapshot > progress->at_start.snapshot)) {
        progress->next_draw_ms = now_ms + DRAW_INTERVAL_MS;
        if (scanning)
            draw_bar(progress, status);
        else
            log_status_line("");
    }
    if (now_ms >= progress->next_line_ms && (scanning || status->lag_ms != LAG_UNKNOWN)) {
        progress->next_line_ms = now_ms + (scanning ? SNAPSHOT_LINE_MS : STREAMING_LINE_MS);
        log_progress(progress, status, resume_offset, scanning);
    }
}

void progress_summarise(const struct progress *progress, const struct status *status,
                        const struct resume_offset *resume_offset, uint64_t lock_us)
{
    const struct counts *all = &status->counts, *before = &progress->at_start;
    struct counts run = *all;
    for (const char *op = COUNTED_OPS; *op; op++)
        *counts_of_op(&run, (enum op) * op) -= counts_for_op(before, *op);
    run.filtered -= before->filtered;
    struct buffer line = {0};
    buffer_printf(&line, "%s after %.1f s: %s events read, %s written (",
                  phase_names[status->phase],
                  (double)(clock_steady_ms() - progress->start_ms) / 1e3,
                  group_digits(counts_read(all) - counts_read(before)).text,
                  group_digits(counts_written(&run)).text);
    counts_describe(&run, &line);
    buffer_add_char(&line, ')');
    if (run.filtered)
        buffer_printf(&line, ", %s filtered", group_digits(run.filtered).text);
    if (all->held)
        buffer_printf(&line, "; %s held", group_digits(all->held).text);
    if (counts_dirty(all))
        buffer_printf(&line, "; %s dirty outstanding", group_digits(counts_dirty(all)).text);
    if (counts_read(before))
        buffer_printf(&line, "; %s written in all runs", group_digits(counts_written(all)).text);
    if (lock_us)
        buffer_printf(&line, "; lock held %.1f ms", (double)lock_us / 1e3);
    else
        buffer_add_text(&line, "; no lock taken");
    if (resume_offset->transaction.file[0])
        buffer_printf(&line, "; position %s", position_text(&resume_offset->transaction).text);
    log_info("%s", buffer_text(&line));
    buffer_free(&line);
}
