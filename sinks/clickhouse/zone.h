/* zone.h: turns a DATETIME into the instant that a column with a time zone shows as that time.
 *
 * The offsets come from the server, whose copy of the time zones may differ from this machine's. */
#pragma once

#include "sinks/clickhouse/client.h"

/* A zone's offsets from 1970 to 2299, in the order of time. */
struct ch_zone {
    struct zone_period {
        int64_t start_s, offset_s;
    } * periods;
    size_t count;
};

/* Sets *zone to that of a DateTime type, or to NULL for UTC. `zones` keeps each by its name. */
bool ch_zone_find(struct ch_client *client, struct map *zones, const struct ch_type *type,
                  const struct ch_zone **zone, struct error *err);
void ch_zone_free(void *zone);

/* Changes seconds that count local time into those of its first instant. False if the zone skips
 * that time, or it is before 1970. */
bool ch_zone_to_utc(const struct ch_zone *zone, int64_t *seconds);
