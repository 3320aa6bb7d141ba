/* scalars.h: one value of a job file, as text. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/json.h"

/* Appends the value as text, so that 4 and "4" mean the same, with each ${NAME} replaced by that
 * variable. */
bool scalar_text(const cJSON *value, struct buffer *out, struct error *err);

#define FRACTION_WHOLE INT64_C(1000000000000)

bool scalar_number(const char *text, int64_t least, int64_t most, int64_t *number,
                   struct error *err);
/* From 0 to 1, as so many parts of FRACTION_WHOLE, so that 0.29 of 100 is exactly 29. */
bool scalar_fraction(const char *text, int64_t *parts, struct error *err);
/* The choices end with NULL. */
bool scalar_choice(const char *text, const char *const *choices, int *choice, struct error *err);

/* Both modify the text in place. */
char *trim(char *text);
void split_list(char *text, struct strings *list);
