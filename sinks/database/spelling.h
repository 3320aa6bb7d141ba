/* spelling.h: asks the target how it prints values of a type that the job knows nothing of.
 *
 * A uuid, an inet or an array is written as the source's text, and read back in the server's own
 * spelling. To compare the two, the source's text is cast to the type by the same server. */
#pragma once

#include "sinks/database/driver.h"

/* For one column. All zeros is empty. */
struct spellings {
    struct map printed; /* by the source's text; NULL if the type has no such value */
    struct buffer text;
};

void spellings_free(struct spellings *spellings);

/* Adds a value to those that spellings_fetch asks about, unless it is NULL or absent. */
void spellings_want(struct spellings *spellings, const struct column *column,
                    const struct value *value);
bool spellings_fetch(struct spellings *spellings, struct target_connection *conn,
                     const struct target_column *target_column, struct error *err);
/* NULL if the value was not asked about, or if the server has refused it. */
const char *spellings_find(struct spellings *spellings, const struct column *column,
                           const struct value *value);
