/* print.h: lines of a report on standard output. */
#pragma once

#include <stdio.h>

#include "common/base/buffer.h"
#include "common/base/json.h"

/* Takes the tree over. */
void print_json(cJSON *json);
/* Blanks any control characters, since names come from users. */
void print_line(const char *format, ...) PRINTF_LIKE(1, 2);
