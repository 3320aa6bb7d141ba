/* scalars.h: one value of a job file, as text. */
#pragma once

#include "cdc/base/buffer.h"
#include "cdc/base/error.h"
#include "cdc/base/json.h"

/* Appends it, so that 4 and "4" mean the same, with each ${NAME} replaced by that variable. */
bool scalar_text(const cJSON *value, struct buffer *out, struct error *err);

/* Both change the text. */
char *trim(char *text);
void split_list(char *text, struct strings *list);
