/* variables.h: a server's global variables, of which each product and version has its own. */
#pragma once

#include "common/base/map.h"
#include "common/mysql/connection.h"

/* Adds those whose whole names match a regular expression. Unlike a SELECT, it does not fail for
 * one that the server lacks. Release the map with map_free(variables, free), even after a failure.
 */
bool variables_read(struct connection *connection, const char *names, struct map *variables,
                    struct error *err);

/* "" for one that the server lacks. */
const char *variables_text(const struct map *variables, const char *name);
/* 0 for one that the server lacks. */
double variables_number(const struct map *variables, const char *name);
bool variables_have_prefix(const struct map *variables, const char *prefix);

/* Whether wsrep_on and wsrep_provider say that the server is a node of a Galera cluster. */
bool variables_show_galera(const struct map *variables);
