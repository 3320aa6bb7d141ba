/* json_diff.h: applies the steps of a partial JSON update to a document's text. No I/O. */
#pragma once

#include "binlog/decode/json_binary.h"
#include "common/base/cursor.h"

/* The document must be text from json_binary_print, and keeps that form. False if the steps are
 * damaged, or are not for this document. */
bool json_diff_apply(struct cursor steps, const struct json_style *style, struct buffer *document);
