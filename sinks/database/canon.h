/* canon.h: one spelling for a value in a slot, whether it is the source's or was read back. */
#pragma once

#include "sinks/database/driver.h"

/* Both append. The value must be present. */
void canon_of_value(struct buffer *out, const struct pairing *pairing, const struct value *value);
void canon_of_cell(struct buffer *out, const struct slot *slot, const struct cell *cell);
