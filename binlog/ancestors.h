/* ancestors.h: loads the definitions of the tables whose changes can cascade into a captured table.
 *
 * Such a table may be in any database, and need not be captured. One that exists but cannot be read
 * gets an entry without a definition, so that the cascade graph knows of the doubt. */
#pragma once

#include "binlog/catalog_load.h"

bool ancestors_load(const struct catalog_load *load, struct error *err);
