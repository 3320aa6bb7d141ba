/* json_schema.h: the members that the event of a schema change adds. */
#pragma once

#include "common/model/batch.h"

/* Appends ,"ddl":...,"oldColumns":...,"newColumns":...,"key":... */
void json_add_schema_change(struct buffer *out, const struct change *change);
