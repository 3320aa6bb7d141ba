/* align.h: makes a table fit a definition, as far as sink.onSchemaChange allows.
 *
 * DDL runs at once, and so only while no rows are waiting for a commit. After a crash the same
 * change comes again, and every step here can tell whether it has been taken. A table only ever
 * becomes more tolerant: where its old values cannot be converted exactly, it gets a type or an
 * order that takes both the old and the new rows, and is copied again. That copy has the
 * definition's own layout. */
#pragma once

#include "sinks/clickhouse/clickhouse_sink.h"

/* The target must be described. `origin` is that of the schema change which has made the
 * definition, or NULL. A missing table is created, and left without a description. */
bool ch_align(struct ch_sink *ch, struct ch_target *target, struct ch_note *note,
              const struct table *table, const struct origin *origin, struct error *err);
/* Whether ch_align would alter a table that exists, without an origin. */
bool ch_align_is_needed(struct ch_sink *ch, struct ch_target *target, struct ch_note *note,
                        const struct table *table);

/* Whether DDL on the table may be half done, after a crash. */
bool ch_is_being_altered(const struct ch_sink *ch, const struct ch_target *target);
