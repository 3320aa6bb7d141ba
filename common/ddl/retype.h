/* retype.h: the type that the server actually gives a column, and whether a change of type can
 * change its values. */
#pragma once

#include "common/ddl/dialect.h"
#include "common/model/column.h"

/* Gives a column as written its character set, and the type that follows from that. `conversion`
 * overrides any other, unless its charset is NULL. */
void retype_written(struct column *column, bool binary_collation, const struct collation *table,
                    const struct collation *conversion, const struct dialect *dialect);

/* What CONVERT TO CHARACTER SET does to an existing column. */
void retype_converted(struct column *column, const struct collation *conversion,
                      const struct dialect *dialect);

/* Whether some value could differ afterwards, other than by more zeros after the point. In strict
 * mode the server refuses to clip one, so a narrower type changes nothing either. */
bool retype_changes_values(const struct column *old, const struct column *new,
                           const struct dialect *dialect);
/* Whether a label has another number afterwards, which an expression can see. */
bool retype_renumbers_labels(const struct column *old, const struct column *new);
