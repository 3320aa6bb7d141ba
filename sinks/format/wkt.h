/* wkt.h: a spatial value as well-known text, spaced as Java's JTS does. */
#pragma once

#include "common/base/buffer.h"
#include "common/model/value.h"

/* Appends nothing, and gives false, if the bytes are no geometry or nest deeper than 64. */
bool wkt_add(struct buffer *out, const struct value *geometry);
