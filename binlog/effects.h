/* effects.h: applies the effects of a logged statement (common/ddl/statement.h) to the table
 * registry.
 *
 * It also decides what each effect means for the sink. A table that is emptied or dropped gets a
 * `t` event. A table whose rows have changed without rows events is marked stale (verdict.h),
 * and so is a name that a table with rows leaves or takes. An unfinished
 * copy is started again if its ranges no longer hold. schema.h is the caller. */
#pragma once

#include "binlog/logged_sql.h"

/* What has become of the rows of the partitions that a statement drops; see partition_loss.h. */
enum partition_loss {
    PARTITION_LOSS_UNTOLD,
    PARTITION_LOSS_JUDGED, /* the guards have let the loss pass, but the sink still has the rows */
    PARTITION_LOSS_DELETED,
};

/* One logged statement on its way to being applied. schema_prepare works out everything that can
 * fail, and fills in the last three members, so that no statement is half applied. */
struct ddl_context {
    struct source *source;
    const struct logged_sql *sql;
    const struct origin *origin;
    struct batch *batch; /* holds no changes yet, unless the statement only writes */
    enum partition_loss partition_loss;

    struct altered altered;            /* the definition that the statement creates or alters */
    const struct collation *of_server; /* the default for a new database */
    bool is_opaque;                    /* what the statement did to its tables is not known */
};

/* Whether the effect is that of DML whose rows the binlog does not hold. */
bool effect_hides_rows(const struct table_registry *registry, const struct effect *effect);

/* Whether the effect is a CREATE ... IF NOT EXISTS of a table that already exists. */
bool effect_is_void(const struct table_registry *registry, const struct effect *effect);

/* Whether the effect is a rename that the sink repeats, so that its rows go to the new name. Ask
 * before the statement is applied. */
bool effect_carries_rows(const struct ddl_context *ddl, const struct effect *effect);

void effects_apply(const struct ddl_context *ddl);
