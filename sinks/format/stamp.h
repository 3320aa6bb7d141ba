/* stamp.h: dates and times by a pattern of Java's SimpleDateFormat. */
#pragma once

#include "common/base/buffer.h"
#include "common/model/column.h"

/* Fails, naming the key, for letters other than y, M (up to two), d, H, h, m, s and S. */
bool stamp_check(const char *pattern, const char *key, struct error *err);
/* A DATE has the time 00:00, and a TIME the date 1970-01-01. */
void stamp_add(struct buffer *out, const char *pattern, enum value_form form,
               const struct value *value);
