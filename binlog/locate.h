/* locate.h: finds places in the server's binlog by GTID or by time, and the GTIDs before a place.
 */
#pragma once

#include "common/model/start_spec.h"
#include "common/mysql/source.h"

/* All zeros is ready for use. Free its GTIDs afterwards. */
struct location {
    struct resume_offset resume_offset;
    struct gtids gtids;
    struct failover_overlap overlap;
    bool is_purged, is_unmet; /* why GTIDs were not found: they are gone, or have yet to come */
};

bool locate_start_spec(struct source *source, const struct start_spec *spec, struct location *found,
                       struct error *err);
/* Finds where to go on with the location's GTIDs and its failover overlap's split transaction,
 * which must be set. Fails as transient while the server lacks any of them. */
bool locate_gtids(struct source *source, struct location *found, struct error *err);
/* Leaves the set unknown unless every transaction before the position has a GTID. */
bool locate_gtids_before(struct source *source, const struct position *position, struct gtids *set,
                         struct error *err);

/* takeover.c: moves a resume offset at the start of a transaction past what the offset has of that.
 */
bool locate_within(struct source *source, const struct start_spec *offset,
                   struct resume_offset *resume_offset, struct error *err);
