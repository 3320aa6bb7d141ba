/* changes.h: turns one committed rows event into the changes that the sink should get. */
#pragma once

#include "binlog/preview.h"

/* Adds the event's changes to the batch, and counts its rows in the source's resume offset; or on
 * failure neither. The first `delivered` rows of the transaction are only counted. If the batch has
 * room for only some, the resume offset says how many, and the next call goes on from there. The
 * rows are added to the impact too, unless that is NULL. */
bool changes_add(struct source *source, const struct spooled *rows_event,
                 const struct origin *origin, struct impact *impact,
                 struct rows_workspace *workspace, uint64_t delivered, struct batch *batch,
                 struct error *err);
