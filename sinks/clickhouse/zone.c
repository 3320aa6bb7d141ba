#include "sinks/clickhouse/zone.h"

#include "common/base/text.h"
#include "sinks/clickhouse/sql.h"
#include "sinks/clickhouse/wire.h"

#define YEAR_2300_S INT64_C(10413792000)

static bool take_period(void *context, const struct ch_cell *cells, struct error *err)
{
    (void)err;
    struct ch_zone *zone = context;
    *APPEND(zone->periods, zone->count) = (struct zone_period){
        (int64_t)wire_number(cells[0].bytes, 8), (int64_t)wire_number(cells[1].bytes, 8)};
    return true;
}

/* The server finds the days on which the offset changes, and then the minute in each. */
static bool fetch(struct ch_client *client, const char *name, struct ch_zone *zone,
                  struct error *err)
{
    static const struct ch_type types[] = {{CH_INTEGER, .width = 8}, {CH_INTEGER, .width = 8}};
    return ch_select(
               client, &(struct ch_rows){2, types, take_period, zone, .is_long = false}, err,
               "WITH (s -> toInt64(timeZoneOffset(toDateTime64(s, 0, %T)))) AS offset_at"
               " SELECT at, offset_at(at) FROM (SELECT toInt64(arrayJoin(range(number * 86400,"
               " number * 86400 + 86460, 60))) AS at FROM numbers(%U) WHERE number = 0 OR"
               " offset_at(number * 86400) != offset_at(number * 86400 + 86400))"
               " WHERE at = 0 OR offset_at(at) != offset_at(at - 60) ORDER BY at",
               name, (uint64_t)(YEAR_2300_S / 86400 - 2)) &&
           (zone->count || error_set(err, ERROR_FATAL, "ClickHouse has no offsets for %s", name));
}

bool ch_zone_find(struct ch_client *client, struct map *zones, const struct ch_type *type,
                  const struct ch_zone **zone, struct error *err)
{
    const char *quote = strchr(type->base, '\'');
    char *name = quote ? ch_take_word(&quote) : NULL;
    name = name ? name : string_copy(client->features.zone);
    bool ok = true;
    *zone = map_get(zones, name);
    if (!*zone && !text_equal(name, "UTC") && !text_equal(name, "Etc/UTC")) {
        struct ch_zone *fetched = memory_zeroed(1, sizeof *fetched);
        if ((ok = fetch(client, name, fetched, err)))
            map_put(zones, name, fetched);
        else
            ch_zone_free(fetched);
        *zone = ok ? fetched : NULL;
    }
    free(name);
    return ok;
}

void ch_zone_free(void *zone)
{
    free(((struct ch_zone *)zone)->periods);
    free(zone);
}

static int64_t end_s(const struct ch_zone *zone, size_t period)
{
    return period + 1 < zone->count ? zone->periods[period + 1].start_s : YEAR_2300_S;
}

bool ch_zone_to_utc(const struct ch_zone *zone, int64_t *seconds)
{
    size_t low = 0, high = zone->count; /* for the first period that ends after that local time */
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (*seconds < end_s(zone, middle) + zone->periods[middle].offset_s)
            high = middle;
        else
            low = middle + 1;
    }
    if (low == zone->count)
        return false;
    *seconds -= zone->periods[low].offset_s;
    return *seconds >= zone->periods[low].start_s;
}
