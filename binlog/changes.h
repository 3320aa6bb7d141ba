/* changes.h: turns one committed rows event into the changes that the sink should get. */
#pragma once

#include "binlog/preview.h"

/* Decodes a rows event into the batch, and counts its rows in the source's resume offset. On
 * failure, neither has changed.
 *
 * The first `delivered` rows of the transaction are counted but not added. If the batch has room
 * for only part of the event, the resume offset says how much, and the next call goes on from
 * there. The rows are also added to `impact`, unless that is NULL. */
bool changes_add(struct source *source, const struct spooled *rows_event,
                 const struct origin *origin, struct impact *impact,
                 struct rows_workspace *workspace, uint64_t delivered, struct batch *batch,
                 struct error *err);
/* Does that for an item of cascaded rows, which it counts in the resume offset's cascaded_done. */
bool changes_add_cascaded(struct source *source, const struct spooled *item,
                          const struct origin *origin, struct impact *impact, struct batch *batch,
                          struct error *err);
