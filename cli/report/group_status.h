/* group_status.h: a group's workers and their jobs, for a terminal. */
#pragma once

#include "common/base/buffer.h"

/* From a line of JSON for each worker. */
void group_status_draw(const struct strings *lines, struct buffer *out);
