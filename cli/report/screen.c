#include "cli/report/screen.h"

#include <inttypes.h>

#include "cdc/monitor/balance.h"
#include "cdc/monitor/diagnosis.h"
#include "cli/report/pool_text.h"
#include "common/base/number.h"
#include "common/base/terminal.h"
#include "common/base/text.h"

enum { PLOT_CELLS = 40, MOST_TABLES = 20 };

struct screen {
    const struct report *report;
    bool has_colour;
    struct buffer *out;
    struct buffer text; /* of the next line */
};

/* `colour` may be NULL. */
static void end_line(struct screen *screen, const char *label, const char *colour)
{
    bool is_coloured = colour && screen->has_colour;
    text_make_printable(buffer_text(&screen->text));
    buffer_printf(screen->out, "%-*s%s%s%s\n", label ? 12 : 0, label ? label : "",
                  is_coloured ? colour : "", screen->text.data, is_coloured ? COLOUR_OFF : "");
    screen->text.length = 0;
}

static void add_field(struct screen *screen, const char *label, const char *text,
                      const char *colour)
{
    buffer_add_text(&screen->text, text);
    end_line(screen, label, colour);
}

static void add_fields(struct screen *screen, const char *label, const struct strings *texts,
                       const char *colour)
{
    for (size_t i = 0; i < texts->count; i++)
        add_field(screen, i && label ? "" : label, texts->items[i], colour);
}

static int64_t figure_of(const struct sample *sample, bool is_lag)
{
    return is_lag ? sample->lag_ms : sample->events_per_s;
}

static void add_plot(struct buffer *out, const struct live_stats *live_stats, bool is_lag)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const struct sample *end = live_stats->samples + live_stats->sample_count,
                        *first = live_stats->sample_count > PLOT_CELLS ? end - PLOT_CELLS
                                                                       : live_stats->samples;
    int64_t most = 0, top = COUNT_OF(bars) - 1;
    for (const struct sample *sample = first; sample < end; sample++)
        most = figure_of(sample, is_lag) > most ? figure_of(sample, is_lag) : most;
    buffer_add_text(out, most ? "  " : "");
    for (const struct sample *sample = first; most && sample < end; sample++)
        buffer_add_text(out, figure_of(sample, is_lag) < 0
                                 ? " "
                                 : bars[(figure_of(sample, is_lag) * top + most - 1) / most]);
}

static void draw_position(struct screen *screen)
{
    static const char *const colours[] = {[PHASE_SNAPSHOT] = COLOUR_GREEN,
                                          [PHASE_STREAMING] = COLOUR_GREEN,
                                          [PHASE_RETRYING] = COLOUR_YELLOW,
                                          [PHASE_FINISHED_DIRTY] = COLOUR_YELLOW,
                                          [PHASE_FAILED] = COLOUR_RED};
    const struct report *report = screen->report;
    int64_t lag_ms = report->status.lag_ms;
    add_field(screen, "job", report->name, COLOUR_BOLD);
    add_field(screen, "phase", phase_names[report->status.phase], colours[report->status.phase]);
    if (report->status.last_error.message[0])
        add_field(screen, "last error", report->status.last_error.message, COLOUR_RED);
    add_field(screen, "position",
              report->position.file[0] ? position_text(&report->position).text : "none", NULL);
    if (report->gtids)
        add_field(screen, "GTIDs", report->gtids, NULL);
    if (report->position.file[0])
        end_line(screen, "retention",
                 diagnose_retention(report, &screen->text) ? NULL : COLOUR_RED);
    if (lag_ms > 0)
        add_duration(&screen->text, lag_ms);
    else
        buffer_add_text(&screen->text, lag_ms ? "unknown" : "caught up");
    add_plot(&screen->text, &report->live_stats, true);
    end_line(screen, "lag", NULL);
}

static void draw_throughput(struct screen *screen)
{
    const struct live_stats *live_stats = &screen->report->live_stats;
    bool is_little = live_stats->bytes_per_s < 1000000;
    buffer_printf(&screen->text, "%s events/s, %.1f %s/s",
                  group_digits((uint64_t)live_stats->events_per_s).text,
                  (double)live_stats->bytes_per_s / (is_little ? 1e3 : 1e6),
                  is_little ? "kB" : "MB");
    add_plot(&screen->text, live_stats, false);
    end_line(screen, "throughput", NULL);
    diagnose_bottleneck(screen->report, &screen->text);
    end_line(screen, "bottleneck", NULL);
    if (live_stats->retries)
        add_field(screen, "retries", group_digits((uint64_t)live_stats->retries).text, NULL);
}

static void draw_counts(struct screen *screen)
{
    const struct counts *counts = &screen->report->status.counts;
    const struct scan_progress *scan = &screen->report->status.scan;
    struct buffer *text = &screen->text;
    struct strings lines = {0};
    buffer_printf(text, "%s read, %s written (", group_digits(counts_read(counts)).text,
                  group_digits(counts_written(counts)).text);
    counts_describe(counts, text);
    buffer_printf(text, "), %s filtered", group_digits(counts->filtered).text);
    end_line(screen, "events", NULL);
    balance_describe(&screen->report->accounts, &lines);
    add_fields(screen, "balance", &lines, NULL);
    strings_free(&lines);
    if (!scan->tables_expected)
        return;
    buffer_printf(text, "%" PRIu64 " of %" PRIu64 " tables, %s rows", scan->tables,
                  scan->tables_expected, group_digits(scan->rows).text);
    if (scan->tables < scan->tables_expected && scan->rows < scan->rows_expected)
        buffer_printf(text, " of about %s", group_digits(scan->rows_expected).text);
    if (scan->lock_us)
        buffer_printf(text, "; lock held %.1f ms", (double)scan->lock_us / 1e3);
    end_line(screen, "snapshot", NULL);
}

/* Tables that are being copied come first, and then the busiest. */
static int by_interest(const void *a, const void *b, void *report)
{
    const struct account *left = ((const struct map_entry *)a)->value,
                         *right = ((const struct map_entry *)b)->value;
    int order = (report_copy_of(report, right).stage == COPY_UNDER_WAY) -
                (report_copy_of(report, left).stage == COPY_UNDER_WAY);
    uint64_t left_read = counts_read(&left->counts), right_read = counts_read(&right->counts);
    order = order ? order : (right_read > left_read) - (right_read < left_read);
    return order ? order : strcmp(left->id, right->id);
}

static void draw_table(struct screen *screen, const struct account *account)
{
    struct buffer *text = &screen->text;
    const struct counts *counts = &account->counts;
    struct copy_progress copy = report_copy_of(screen->report, account);
    if (copy.stage == COPY_UNDER_WAY && copy.rows < copy.rows_expected)
        buffer_printf(text, "%6" PRIu64 "%%", copy.rows * 100 / copy.rows_expected);
    else
        buffer_printf(text, "%7s", copy.stage ? copy_stage_names[copy.stage] : "");
    uint64_t figures[] = {counts->snapshot, counts->inserts, counts->updates, counts->deletes};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        buffer_printf(text, " %11s", group_digits(figures[i]).text);
    buffer_printf(text, " %7s %9s  ", group_digits(counts_dirty(counts)).text,
                  group_digits(counts->held).text);
    if (account->dropped_tables)
        buffer_printf(text, "(%s dropped)", group_digits(account->dropped_tables).text);
    else
        buffer_printf(text, "%s.%s", account->db, account->name);
    end_line(screen, NULL, NULL);
}

/* The name comes last, so that its width does not matter. */
static void draw_tables(struct screen *screen)
{
    const struct map *accounts = &screen->report->accounts;
    struct map_entry *sorted = memory_zeroed(accounts->count, sizeof *sorted);
    memcpy(sorted, accounts->entries, accounts->count * sizeof *sorted);
    qsort_r(sorted, accounts->count, sizeof *sorted, by_interest, (void *)screen->report);
    end_line(screen, NULL, NULL);
    buffer_printf(&screen->text, "%7s %11s %11s %11s %11s %7s %9s  table", "copy", "copied",
                  "inserted", "updated", "deleted", "dirty", "held");
    end_line(screen, NULL, COLOUR_DIM);
    for (size_t i = 0; i < accounts->count && i < MOST_TABLES; i++)
        draw_table(screen, sorted[i].value);
    free(sorted);
    if (accounts->count <= MOST_TABLES)
        return;
    buffer_printf(&screen->text, "and %s more, which --json lists",
                  group_digits(accounts->count - MOST_TABLES).text);
    end_line(screen, NULL, COLOUR_DIM);
}

static void draw_pools(struct screen *screen)
{
    const struct pool_view *view = &screen->report->view;
    for (size_t i = 0; i < view->pools.count; i++) {
        struct strings lines = {0};
        if (view->pools.items[i]->stage == POOL_CLOSED)
            continue;
        end_line(screen, NULL, NULL);
        pool_describe(view, view->pools.items[i], true, &lines);
        add_fields(screen, NULL, &lines, NULL);
        strings_free(&lines);
    }
}

static void draw_stale(struct screen *screen)
{
    struct strings lines = {0};
    MAP_EACH(entry, &screen->report->view.registry.tables) {
        const struct table_state *table_state = entry->value;
        if (!table_state->stale)
            continue;
        char *remedy = repair_remedy(&table_state->repair);
        strings_printf(&lines, "%s.%s, because %s", table_state->db, table_state->name,
                       table_state->stale);
        strings_printf(&lines, "  %s", remedy);
        free(remedy);
    }
    add_fields(screen, "stale", &lines, COLOUR_YELLOW);
    strings_free(&lines);
}

void screen_draw(const struct report *report, bool has_colour, struct buffer *out)
{
    struct screen screen = {report, has_colour, out, {0}};
    draw_position(&screen);
    if (report->worker)
        add_field(&screen, "worker", report->worker, NULL);
    if (report->live_stats.time_ms)
        draw_throughput(&screen);
    draw_counts(&screen);
    add_fields(&screen, "frozen", &report->frozen, COLOUR_YELLOW);
    draw_stale(&screen);
    add_fields(&screen, "dirty", &report->dirty_lines, NULL);
    if (report->omission.message[0])
        add_field(&screen, "not shown", report->omission.message, COLOUR_YELLOW);
    draw_pools(&screen);
    if (report->accounts.count)
        draw_tables(&screen);
    buffer_free(&screen.text);
}
