/* charsets.h: asks the server how its character sets map to Unicode, and caches the answers.
 *
 * No mapping is built in, and iconv is not used: it disagrees with the server on some characters,
 * latin1's among them. */
#pragma once

#include "common/mysql/source.h"

/* The results live as long as the source, and are NULL on failure. */
const struct charset *charsets_get(struct source *source, const char *name, struct error *err);
const struct collation *charsets_collation(struct source *source, unsigned id, struct error *err);

/* Makes a definition ready for rows: gives each text column its converter. Fails if some column
 * cannot be decoded. */
bool charsets_bind(struct source *source, struct table *table, struct error *err);
