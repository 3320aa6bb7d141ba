#include "cdc/capture/census.h"

#include "common/base/log.h"
#include "common/base/number.h"
#include "common/mysql/catalog.h"
#include "snapshot/reader.h"

/* Of the rows, and of those in which the column, which may be NULL, is not. A table or a column
 * that is not there has none. */
static bool count(struct census *census, const struct table *table, const char *column,
                  struct reading *nulls, struct error *err)
{
    if (!census->reader && !(census->reader = reader_connect(&census->capture->source, err)))
        return false;
    struct buffer counted = {0};
    if (column)
        add_quoted_name(&counted, column);
    else
        buffer_add_text(&counted, "*");
    log_info("counting the rows of %s.%s for its guards", table->db, table->name);
    MYSQL_RES *rows = connection_query(census->reader, err, "SELECT COUNT(*), COUNT(%s) FROM %s",
                                       buffer_text(&counted), table->id);
    buffer_free(&counted);
    *nulls = (struct reading){0};
    if (!rows)
        return connection_found_nothing(census->reader) ||
               connection_needs(census->reader, "SELECT", table->id, err);
    MYSQL_ROW row = mysql_fetch_row(rows);
    uint64_t present = 0;
    if (row && parse_unsigned(row[0], &nulls->among) && parse_unsigned(row[1], &present))
        nulls->amount = nulls->among - present;
    mysql_free_result(rows);
    return true;
}

static bool judge_table(struct census *census, const struct watch *watch, struct error *err)
{
    bool has_baseline = census->has_baseline && watch->is_on_record && !watch->uncounted;
    for (size_t i = 0; i < watch->check_count; i++) {
        struct trip trip = {.watch = watch, .check = &watch->checks[i]};
        const struct rule *rule = trip.check->rule;
        if (rule->kind != RULE_NULLS && (rule->kind != RULE_SWING || !has_baseline))
            continue;
        if (!count(census, watch->table, rule->column, &trip.reading, err))
            return false;
        if (rule->kind == RULE_SWING)
            trip.reading = (struct reading){trip.reading.among - watch->rows, watch->rows};
        if (check_is_exceeded(trip.check, trip.reading))
            trip_report(&trip, &census->reports);
    }
    return true;
}

/* One that was never copied under its guard is counted as it is now, which may be a little later
 * than the job's position. */
static bool find_rows(struct census *census, struct watch *watch, struct error *err)
{
    const struct tracked *tracked =
        map_get(&census->capture->source.roster.tables, watch->table->id);
    if (!watch->is_on_record)
        watch->uncounted = tracked && !coverage_is_empty(&tracked->copied);
    if (!watch->uncounted || !watch_has(watch, RULE_SWING) || !tracked ||
        !coverage_is_whole(&tracked->copied))
        return true;
    struct reading reading;
    if (!count(census, watch->table, NULL, &reading, err))
        return false;
    watch->rows = reading.among;
    watch->uncounted = 0;
    return true;
}

static bool is_excused(const struct census *census, const struct table *table)
{
    for (size_t i = 0; census->excusing && i < census->excusing->count; i++) {
        const struct pool *pool = census->excusing->items[i];
        if (pool->stage == POOL_THAWING && map_get(&pool->tables, table->id))
            return true;
    }
    return false;
}

static bool take_table(struct census *census, const struct table *table, struct error *err)
{
    struct source *source = &census->capture->source;
    struct watch *watch = sentry_watch(census->sentry, table->db, table->name);
    bool is_frozen = source_is_frozen(source, table->db, table->name);
    for (size_t i = 0; i < watch->check_count; i++)
        if (watch->checks[i].meter && (is_frozen || census->begins_copy))
            *watch->checks[i].meter = (struct meter){0};
    if (!census->begins_copy)
        return find_rows(census, watch, err);
    if (!is_frozen && !is_excused(census, table) && !judge_table(census, watch, err))
        return false;
    watch->rows = watch->uncounted = 0;
    return true;
}

bool census_take(struct census *census, struct error *err)
{
    if (!census->sentry->guards->count)
        return true;
    bool ok = true;
    MAP_EACH(entry, census->listing)
        ok = ok && take_table(census, ((const struct listed *)entry->value)->table, err);
    connection_close(census->reader);
    census->reader = NULL;
    return ok;
}
