/* charsets.h: has the server say how its character sets map to Unicode.
 *
 * No table is built in: iconv and the server disagree on some characters, latin1's among them. */
#pragma once

#include "cdc/mysql/source.h"

/* Gives each text column its converter, or leaves it NULL if there is none. */
bool charsets_bind(struct source *source, struct table *table, struct error *err);

/* Appends text that is in the character set of this collation, as UTF-8. */
bool charsets_convert(struct source *source, unsigned collation_id, const void *text, size_t length,
                      struct buffer *out, struct error *err);
