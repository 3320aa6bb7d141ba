/* cascade_ddl.h: what a DDL statement means for foreign keys and for the cascade store.
 *
 * effects.h changes the tables that the statement names. Beyond those, the server also changes the
 * foreign keys that reference a renamed table or column. A table's stored rows follow it through a
 * rename, and through an ALTER that keeps its values; any other statement gives them up. */
#pragma once

#include "binlog/effects.h"

/* What is carried from before effects_apply to after it. All zeros is ready. */
struct cascade_ddl {
    struct map renamed; /* by each table's new id */
};

void cascade_ddl_begin(struct cascade_ddl *carried, const struct ddl_context *ddl);
void cascade_ddl_end(struct cascade_ddl *carried, const struct ddl_context *ddl);

/* Call it before an online schema change's working table, whose definition is `replacement`, takes
 * the original's place. `keeps_rows` says that it has the same rows and values. */
void cascade_ddl_follow_swap(const struct ddl_context *ddl, struct table_state *original,
                             struct table *replacement, bool keeps_rows);

/* Whether the statement could change what cascades into a deferred table. Those tables catch up
 * under the definitions of that later time, so it has to wait for them. */
bool cascade_ddl_concerns_deferred(const struct source *source, const struct statement *statement);
