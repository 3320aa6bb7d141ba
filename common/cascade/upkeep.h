/* upkeep.h: keeps the cascade store to the tables that need it. Call these between transactions. */
#pragma once

#include "common/mysql/source.h"

/* Gives up the stored rows of each table that no cascade can reach, or that do not serve it. */
void cascade_store_drop_needless(struct source *source, struct batch *batch);
/* Has the rows deleted that no table's state describes any longer. */
bool cascade_store_collect_garbage(struct source *source, struct error *err);
