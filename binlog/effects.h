/* effects.h: applies a statement's effects to the table registry, and tells the sink of emptied
 * tables. */
#pragma once

#include "binlog/logged_sql.h"

/* Everything that can fail has been worked out beforehand, so that no statement is half applied. */
struct ddl_context {
    struct source *source;
    const struct logged_sql *sql;
    const struct origin *origin;
    struct batch *batch; /* holds no changes yet, unless the statement only writes */

    struct altered altered;            /* the table that it creates or alters */
    const struct collation *of_server; /* the default for a new database */
    bool is_opaque;                    /* what it did to its tables is not known */
};

/* Whether the effect is that of DML whose rows the binlog does not hold. */
bool effect_hides_rows(const struct table_registry *registry, const struct effect *effect);

/* Whether the effect is one that makes a table, and it is there already. */
bool effect_is_void(const struct table_registry *registry, const struct effect *effect);

/* Whether the effect is a rename that the sink repeats, so that its rows go to the new name. Ask
 * before the statement is applied. */
bool effect_carries_rows(const struct ddl_context *ddl, const struct effect *effect);

void effects_apply(const struct ddl_context *ddl);
